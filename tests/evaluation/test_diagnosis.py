import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.datasets import load_wine

import upwell
from upwell import ManifoldOversampler, Oversampler, conformance, diagnose
from upwell.dimension import comparison_data
from upwell.dimension.analysis import METHODS
from upwell.evaluation.advice import measure_imbalance, recommend
from upwell.evaluation.diagnose import diagnosis


@pytest.fixture(autouse=True)
def small_comparison_data(monkeypatch):
    """CD is checked against R elsewhere, and at full size would be most of these tests' time."""
    monkeypatch.setattr(comparison_data, "POPULATION", 300)
    monkeypatch.setattr(comparison_data, "SAMPLES", 10)


def simulate(rows=120, columns=6, rare=8):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 2))[:, np.arange(columns) % 2]
    return X + 0.5 * rng.standard_normal(X.shape), (np.arange(rows) < rare).astype(int)


def mixed_frame():
    X, y = simulate()
    frame = pd.DataFrame(X).add_prefix("x")
    frame["patient_id"] = np.arange(len(X))
    frame["ward"] = np.where(X[:, 0] > 0, "east", "west")
    frame["site"] = 7
    frame.loc[::5, "x1"] = None
    return frame, np.where(y, "ill", "well")


def test_wine_gives_rs_counts_and_both_scores():
    X, y = load_wine(return_X_y=True)
    found = diagnose(X, y, max_factors=8)
    assert found.class_counts == {0: 59, 1: 71, 2: 48}
    assert list(found.estimates) == list(METHODS)
    assert [found.estimates[m].count for m in ("comp", "map", "bic", "abic")] == [3, 3, 4, 6]
    assert found.conformance == 3 / 13
    assert found.rare[2].score == conformance(X[y == 2])
    assert found.scree["eigenvalues"][:2] == pytest.approx([4.70585025299, 2.49697373341])


@pytest.mark.parametrize(
    ("common", "rare", "extreme"),
    [(1401, 14, True), (1400, 14, False), (9000, 15, False), (50, 50, False)],
)
def test_extreme_takes_both_a_steep_ratio_and_few_rows(common, rare, extreme):
    imbalance = measure_imbalance({"a": common, "b": rare})
    assert imbalance.extreme is extreme
    assert ("is extreme" in imbalance.text) is extreme


@pytest.mark.parametrize(
    ("counts", "action"),
    [
        ((500, 1), "oversample"),
        ((500, 400, 10), "oversample"),
        ((500, 40), "compare"),
        ((284_315, 492), "leave"),
        ((12, 10), "leave"),
    ],
)
def test_oversampling_is_advised_only_where_rare_rows_are_few(counts, action):
    assert recommend(dict(enumerate(counts)), "", "Oversampler", "").action == action


INPUTS = {
    "frame": mixed_frame,
    "sparse": lambda: (sparse.csr_matrix(np.maximum(simulate()[0], 0)), simulate()[1]),
    "pictures": lambda: (simulate(columns=9)[0].reshape(-1, 3, 3), simulate()[1]),
    "one rare row": lambda: simulate(rare=1),
    "three classes": lambda: (simulate()[0], np.repeat([5, -1, 2], [100, 12, 8])),
    "lists": lambda: (simulate()[0].tolist(), simulate()[1].astype(bool).tolist()),
    "one column": lambda: simulate(columns=1),
}


@pytest.mark.parametrize("kind", INPUTS)
def test_takes_what_samplers_take_and_its_code_runs(kind):
    X, y = INPUTS[kind]()
    found = diagnose(X, y)
    assert json.loads(found.to_json()) == found.to_dict()
    assert found.columns == Oversampler(random_state=0).fit(X, y).columns_
    assert str(found).startswith("Recommendation: Use RareClassifier.")
    namespace = {"X": X, "y": y}
    exec(found.code, namespace)
    assert np.mean(namespace["predict"](X) == np.asarray(y)) > 0.3
    assert isinstance(namespace["model"], upwell.RareClassifier)


def test_reports_the_choice_that_the_sampler_makes():
    X, y = simulate(rows=400, columns=14)
    assert diagnose(X, y).choice == ManifoldOversampler(random_state=0).fit(X, y).choices_[1]


def test_ids_and_constants_are_left_out_and_kinds_can_be_overridden():
    X, y = mixed_frame()
    assert diagnose(X, y).whole.columns == 7
    assert diagnose(X, y, column_kinds={"x0": "id"}).whole.columns == 6


def test_one_rare_row_has_no_score_and_says_why():
    rare = diagnose(*simulate(rare=1)).rare[1]
    assert rare.score is None
    assert "3 rows" in rare.note


def test_free_text_alone_gets_advice_whose_code_runs():
    rng, y = np.random.default_rng(0), np.arange(100) < 10
    words = [f"w{number}x" for number in range(80)]
    X = pd.DataFrame({"note": [" ".join(rng.choice(words, 12)) + " fire" * int(v) for v in y]})
    found = diagnose(X.assign(id=np.arange(100), empty=None), y)
    assert found.columns["note"] == "text" and found.conformance is None
    assert "no sampler can add rows" in str(found) and "Use RareClassifier" in found.to_html()
    namespace = {"X": X.assign(id=np.arange(100)), "y": y}
    exec(found.code, namespace)
    assert namespace["predict"](X)[:10].all()
    with pytest.raises(ValueError, match="Every column is an id"):
        diagnose(X, y, column_kinds={"note": "id"})


def test_costly_estimators_run_on_request():
    X, y = simulate(rows=10, columns=110, rare=3)
    skipped = {m for m, each in diagnose(X, y).estimates.items() if each.status == "skipped"}
    assert skipped == {"vss", "cd"}
    asked = diagnose(X, y, estimators=["vss"])
    assert asked.estimates["vss"].count == upwell.intrinsic_dimension(X, "vss")
    assert asked.estimates["cd"].status == "skipped"
    assert diagnose(X, y, estimators="all", max_factors=1).estimates["cd"].status == "capped"
    assert "BIC, ABIC: undefined" in str(asked)


def test_wide_table_needs_no_square_matrix():
    X, y = simulate(rows=30, columns=23_028)
    diagnose(*simulate())
    tracemalloc.start()
    found = diagnose(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.estimates["comp"].count == 2
    assert peak < 20 * X.nbytes


def test_a_table_large_on_both_sides_is_sampled_and_says_so(monkeypatch):
    monkeypatch.setattr(diagnosis, "MAX_SIDE", 12)
    found = diagnose(*simulate(columns=14))
    assert (found.whole.rows, found.whole.note) == (12, "sampled from 120 rows")
    assert found.class_counts == {0: 112, 1: 8}


def test_users_text_stays_text():
    X, y = simulate()
    names = ["<script>a</script>", "[bold]b[/nope]", "\x1b[2Jc", "d", "e", "f"]
    found = diagnose(pd.DataFrame(X, columns=names), np.where(y, "<b>", "ok"))
    page, text = found._repr_html_(), str(found)
    assert "<script" not in page
    assert "<b>" not in page
    assert "&lt;script&gt;a" in page
    assert "data:image/png" in page
    assert "[bold]b[/nope]" in text
    assert "\x1b" not in text


def test_many_classes_keep_the_largest_and_rarest_in_view():
    y = np.repeat(np.arange(100, 115), np.arange(3, 18))
    classes = str(diagnose(simulate(len(y))[0], y)).split("Columns")[0]
    assert all(part in classes for part in ("114", "(4 more)", "100"))


def test_plot_draws_the_eigenvalues_and_references():
    X, y = simulate()
    lines = diagnose(X, y).plot(Figure().subplots()).get_lines()
    assert lines[0].get_ydata() == pytest.approx(np.linalg.eigvalsh(np.corrcoef(X.T))[::-1])
    assert sum("Chance" in line.get_label() for line in lines) == 3
    with pytest.raises(ValueError, match="no scree"):
        diagnose(*simulate(columns=1)).plot()


def test_bad_input_is_named():
    X, y = simulate()
    with pytest.raises(ValueError, match="only one class"):
        diagnose(X, np.zeros_like(y))
    with pytest.raises(ValueError, match="119 labels"):
        diagnose(X, y[1:])
    with pytest.raises(ValueError, match="unknown method 'svd'"):
        diagnose(X, y, estimators=["svd"])
    X[4, 2] = np.inf
    with pytest.raises(ValueError, match="infinity in row 4"):
        diagnose(X, y)
