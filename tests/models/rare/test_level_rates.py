"""Levels beyond a category's commonest, and a minority's exact values, on simulated tables."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from upwell import RareClassifier, load_model, predict_file
from upwell.models.rare.level_rates import LevelRates, _hash


def codes_table(seed, rows=1500):
    rng = np.random.default_rng(seed)
    code = rng.integers(0, 200, rows)
    y = rng.random(rows) < np.where(code < 4, 0.8, 0.002)
    return pd.DataFrame({"a": rng.normal(size=rows), "diagnosis": [f"K{k}" for k in code]}), y


@pytest.fixture(scope="module")
def model():
    return RareClassifier(random_state=0).fit(*codes_table(0))


def test_uncommon_levels_that_mark_the_minority_are_learned(model):
    X, y = codes_table(1)
    assert average_precision_score(y, model.predict_proba(X)[:, 1]) > 0.55
    assert next(iter(model.explain(X[X.diagnosis == "K2"][:1])[0])) == "diagnosis"


def test_a_saved_model_knows_them_in_any_spelling(model, tmp_path):
    X, _ = codes_table(1, 300)
    model.save(tmp_path / "model.upwell")
    expected = model.predict_proba(X)[:, 1]
    assert (load_model(tmp_path / "model.upwell").predict_proba(X)[:, 1] == expected).all()
    X.assign(diagnosis=X.diagnosis.str.lower() + " ").to_csv(tmp_path / "new.csv", index=False)
    predict_file(tmp_path / "model.upwell", tmp_path / "new.csv", tmp_path / "out.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv").probability, expected, rtol=1e-4)


def test_levels_that_mean_nothing_raise_no_held_out_score():
    scores = []
    for seed in range(4):
        X, _ = codes_table(seed, 600)
        held_out = RareClassifier(random_state=0).fit(X, np.arange(600) % 10 == 0).held_out_
        scores.append(roc_auc_score(held_out.codes, held_out.logits[:, 1]))
    assert np.mean(scores) < 0.57


def test_a_fixed_amount_is_learned():
    def table(seed):
        rng, y = np.random.default_rng(seed), np.arange(1500) % 60 == 0
        fixed = y & (rng.random(1500) < 0.7)
        amount = np.where(fixed, 520, rng.lognormal(6, 1.5, 1500).round())
        return np.c_[rng.normal(size=1500), amount], y

    X, y = table(1)
    scores = RareClassifier(random_state=0).fit(*table(0)).predict_proba(X)[:, 1]
    assert average_precision_score(y, scores) > 0.5


def test_the_rates_follow_their_formula():
    keys, targets = np.array([5, 5, 5, 5, 7, 7, 7, 9]), np.array([[1.0, 1, 0, 0, 0, 0, 0, 0]]).T
    rates = LevelRates.learn(keys, targets, np.ones(8))
    expected = [np.log(3 / (2 * 4 / 8 + 1)), np.log(1 / (2 * 3 / 8 + 1)), 0, 0]
    np.testing.assert_allclose(rates.of(np.array([5, 7, 9, 11]))[:, 0], expected, rtol=1e-6)


def test_the_hashes_in_model_files_never_change():
    assert _hash("00501") == _hash(501.0) == 5536359524843526588
    assert _hash(" K17") == _hash("k17") == -2182795286883438528


def test_a_fixed_amount_is_known_in_either_precision():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=1000), rng.lognormal(4, 1, 1000).round(2)]
    X[:20, 1] = 79.99
    model = RareClassifier(random_state=0).fit(X.astype(np.float32), np.arange(1000) < 40)
    assert model.predict(X[:20]).all()


def test_many_small_levels_of_an_unknown_name_get_no_rates():
    X, y = codes_table(0, 800)
    assert RareClassifier().fit(X, y).features_.rates
    assert not RareClassifier().fit(X.rename(columns={"diagnosis": "driver"}), y).features_.rates
