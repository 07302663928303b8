"""Simulated long tails, with the minority among the small values."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.stats import norm, rankdata
from sklearn.metrics import average_precision_score

from upwell import RareClassifier, load_model
from upwell.models.rare.normal_scores import learn_knots, normal_scores

N = 1500
Y = np.arange(N) % 50 == 0
COLUMNS = {
    "overdraft": lambda rng: np.where(Y, -rng.lognormal(3, 1, N), rng.lognormal(7, 2, N)).round(2),
    "p_value": lambda rng: 10 ** np.where(Y, rng.uniform(-70, -50, N), -rng.exponential(4, N)),
}


@pytest.mark.parametrize(
    "container", [pd.DataFrame.to_numpy, lambda X: X.assign(ward=["a", "b"] * 750)]
)
@pytest.mark.parametrize("name", COLUMNS)
def test_small_values_are_told_apart(name, container, tmp_path):
    def table(seed):
        rng = np.random.default_rng(seed)
        return container(pd.DataFrame({"noise": rng.normal(size=N), name: COLUMNS[name](rng)}))

    model = RareClassifier(random_state=0).fit(table(0), Y)
    model.save(tmp_path / "model.upwell")
    scores = load_model(tmp_path / "model.upwell").predict_proba(table(1))[:, 1]
    assert average_precision_score(Y, scores) > 0.9
    assert (scores == model.predict_proba(table(1))[:, 1]).all()


def test_sparse_rows_are_scored_by_a_model_of_a_mixed_frame():
    amounts = COLUMNS["overdraft"](np.random.default_rng(0))
    X = pd.DataFrame({"amount": amounts, "count": np.arange(N) % 7})
    model, rows = RareClassifier(random_state=0).fit(X, Y), X.to_numpy()[:5]
    assert (model.predict_proba(sp.coo_array(rows)) == model.predict_proba(X[:5])).all()


def test_only_long_tails_get_scores_and_they_are_van_der_waerdens():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=N), rng.lognormal(0, 2, N), rng.poisson(3, N)]
    knots = learn_knots(X, [4, 5, 6])
    assert list(knots) == [5]
    expected, found = (
        norm.ppf((rankdata(X[:, 1]) - 0.5) / N),
        normal_scores(X[:, 1:2], knots.values()),
    )
    np.testing.assert_allclose(found[abs(expected) < 2, 0], expected[abs(expected) < 2], atol=0.05)
    assert normal_scores(np.array([[np.nan]]), knots.values()) == 0
