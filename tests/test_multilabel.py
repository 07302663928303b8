"""Several labels to a row, through the samplers, the classifiers and the files."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier

import upwell
from upwell import SWIM, Oversampler, PCAOversampler, RareClassifier, ResampledClassifier

LABELS = ["heat", "noise", "leak"]


def simulated(rows, seed=0):
    """Each label is on where one hidden factor is high: in 40%, 20% and 2% of the rows."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(rows, 3))
    X = factors.repeat(3, axis=1) + rng.normal(0, 0.7, (rows, 9))
    Y = factors > [0.25, 0.84, 2.05]
    return pd.DataFrame(X.round(3)).add_prefix("x"), pd.DataFrame(Y.astype(int), columns=LABELS)


def mean_count(Y):
    return (Y.sum().sum() + (Y.sum(axis=1) == 0).sum()) // 4


@pytest.fixture(scope="module")
def table():
    return simulated(400)


@pytest.mark.parametrize("sampler", [Oversampler, SWIM, PCAOversampler])
def test_the_rare_label_grows_to_the_mean_count(table, sampler):
    X, Y = table
    X_new, Y_new = sampler(random_state=0).fit_resample(X, Y)
    assert Y_new.leak.sum() == mean_count(Y)
    assert X_new[:400].equals(X) and Y_new[:400].equals(Y)
    assert X_new.x6[400:].mean() > 1


@pytest.mark.parametrize(
    "container", [np.asarray, sp.csr_array, sp.csc_matrix, lambda Y: Y.to_numpy().tolist()]
)
def test_labels_come_back_in_their_container(table, container):
    X, Y = table
    expected = Oversampler(random_state=0).fit_resample(X, Y.to_numpy())[1]
    found = Oversampler(random_state=0).fit_resample(X, container(Y))[1]
    assert type(found) is type(container(Y))
    assert np.array_equal(found.toarray() if sp.issparse(found) else found, expected)


@pytest.mark.parametrize(("strategy", "count"), [({"leak": 50}, 50), ("minority", None)])
def test_a_strategy_speaks_of_labels(table, strategy, count):
    Y_new = Oversampler(sampling_strategy=strategy).fit_resample(*table)[1]
    assert Y_new.leak.sum() == (count or (table[1].sum(axis=1) == 0).sum())


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.lists(st.sampled_from([0, 0.03, 0.3, 0.9]), min_size=2, max_size=6))
@pytest.mark.filterwarnings("ignore:No rows were added")
def test_new_rows_have_their_parents_labels(seed, shares):
    rng = np.random.default_rng(seed)
    X, Y = rng.normal(size=(80, 3)), rng.random((80, len(shares))) < shares
    assume(len(np.unique(Y, axis=0)) > 2)
    sampler = Oversampler(random_state=0)
    assert np.array_equal(sampler.fit_resample(X, Y)[1], Y[sampler.seed_indices_])


def test_a_strategy_names_labels_where_each_row_has_one(table):
    X, Y = table
    Y = Y.assign(fine=1 - Y.leak)[["fine", "leak"]]
    assert Oversampler(sampling_strategy={"leak": 50}).fit_resample(X, Y)[1].leak.sum() == 50


def test_a_label_that_always_comes_with_a_rarer_one_grows_when_asked(table):
    X, Y = table
    Y = Y.assign(fault=Y.noise | Y.leak)
    Y_new = Oversampler(sampling_strategy={"fault": 200}).fit_resample(X, Y)[1]
    assert abs(Y_new.fault.sum() - 200) <= 1
    assert Y_new.leak.sum() / Y.leak.sum() == pytest.approx(200 / Y.fault.sum(), rel=0.15)


@pytest.mark.parametrize("row", [list, tuple, set, frozenset, np.array])
@pytest.mark.parametrize("container", [list, pd.Series])
def test_lists_of_labels_are_refused_with_the_remedy(table, container, row):
    X, Y = table
    y = container([row(np.flatnonzero(marks).tolist()) for marks in Y.to_numpy()])
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        Oversampler().fit(X, y)


def test_a_column_of_lists_is_refused_with_the_remedy(table, tmp_path):
    X, Y = table
    tags = [list(Y.columns[marks == 1]) for marks in Y.to_numpy()]
    X.assign(tags=tags).to_parquet(tmp_path / "in.parquet")
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        upwell.resample_file(tmp_path / "in.parquet", tmp_path / "out.parquet", target="tags")
    for model in (RareClassifier(), ResampledClassifier(LogisticRegression())):
        for y in (tags, pl.Series(tags)):
            with pytest.raises(ValueError, match="MultiLabelBinarizer"):
                model.fit(X, y)


def test_labels_grow_where_all_are_rare():
    X, Y = np.random.default_rng(0).normal(size=(400, 3)), np.eye(400, 3, dtype=int)
    assert Oversampler().fit_resample(X, Y)[1].sum(axis=0).tolist() == [100, 100, 100]


def test_batches_have_every_label(table):
    _, Y_batch = next(upwell.iter_batches(*table, batch_size=500, random_state=0))
    assert list(Y_batch) == LABELS and Y_batch.leak.mean() > 0.1


@pytest.mark.parametrize("model", [RareClassifier(), ResampledClassifier(LogisticRegression())])
def test_the_false_alarms_of_a_frequent_label_are_its_wrong_presences(model):
    (X, Y), (X_test, Y_test) = simulated(400), simulated(2000, 1)
    model.set_params(false_alarm_rate=0.03, random_state=0)
    model.fit(X, Y.assign(heat=1 - Y.heat, noise=0))
    assert model.predict(X_test)[Y_test.heat == 1, 0].mean() < 0.07
    assert np.isfinite(model.decision_function(X_test)).all()


def test_costs_name_labels(table):
    model = ResampledClassifier(LogisticRegression(), costs={"leak": 50}).fit(*table)
    assert [round(each.threshold_, 2) for each in model.per_label_.values()] == [0.5, 0.5, 0.02]


def test_trees_rank_the_rare_label_better():
    X_test, Y_test = simulated(3000, 99)

    def score(X, Y):
        model = ExtraTreesClassifier(30, random_state=0).fit(X, Y)
        return average_precision_score(Y_test.leak, model.predict_proba(X_test)[2][:, 1])

    tables = [simulated(300, seed) for seed in range(5)]
    gains = [score(*Oversampler(random_state=0).fit_resample(*t)) - score(*t) for t in tables]
    assert np.mean(gains) > 0.02


def test_resampled_classifier_agrees_with_one_against_the_rest(table):
    X, Y = table
    model = ResampledClassifier(LogisticRegression(), random_state=0)
    expected = OneVsRestClassifier(model).fit(X, Y)
    assert np.allclose(model.fit(X, Y).predict_proba(X), expected.predict_proba(X))
    assert np.array_equal(model.predict(X), expected.predict(X))
    assert model.fit(X, Y.leak).predict(X).shape == (400,)


def test_rare_classifier_saves_all_labels_and_moves_their_thresholds(table, tmp_path):
    X, Y = table[0], table[1].assign(unseen=0)
    X_test, Y_test = simulated(2000, 1)
    RareClassifier(random_state=0).fit(X, Y).save(tmp_path / "model.upwell")
    model = upwell.load_model(tmp_path / "model.upwell")
    scores = model.predict_proba(X_test)
    assert model.labels_ == [*LABELS, "unseen"] and not scores[:, 3].any()
    assert roc_auc_score(Y_test, scores[:, :3], average=None).min() > 0.88
    alarms = model.set_params(false_alarm_rate=0.02).predict(X_test)[:, :3]
    assert ((alarms * (1 - Y_test)).sum() / (1 - Y_test).sum()).max() < 0.04


@pytest.mark.parametrize("spelling", [("0", "1"), ("no", "Yes"), ("", "x")])
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_file_is_resampled_as_its_frames_are(table, tmp_path, spelling, suffix):
    X, Y = table
    X.join(Y.map(spelling.__getitem__)).to_csv(tmp_path / "in.csv", index=False)
    output, sampler = tmp_path / f"out{suffix}", Oversampler(random_state=0)
    upwell.resample_file(tmp_path / "in.csv", output, "heat, noise,leak", sampler)
    written = pd.read_csv(output) if suffix == ".csv" else pd.read_parquet(output)
    X_new, Y_new = sampler.fit_resample(X, Y)
    assert list(written) == [*X, *Y]
    assert np.allclose(written[list(X)], X_new)
    assert np.array_equal(written[LABELS].astype(str) == spelling[1], Y_new)


def test_an_npz_keeps_its_array_of_labels(table, tmp_path):
    np.savez(tmp_path / "in.npz", X=table[0], Y=table[1])
    upwell.resample_file(tmp_path / "in.npz", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as arrays:
        assert arrays["Y"][:, 2].sum() == mean_count(table[1])
    assert np.array_equal(upwell.load_dataset(tmp_path / "in.npz").y, table[1])


def test_a_libsvm_file_keeps_its_lists_of_labels(table, tmp_path):
    X, Y = (each.to_numpy() for each in table)
    given, output, model = (tmp_path / name for name in ("in.svm", "out.svm", "model.upwell"))
    dump_svmlight_file(X, Y, str(given), multilabel=True)
    upwell.resample_file(given, output)
    X_new, sets = load_svmlight_file(output, multilabel=True)
    Y_new = np.array([[label in each for label in range(3)] for each in sets])
    assert np.allclose(X_new[:400].toarray(), X) and np.array_equal(Y_new[:400], Y)
    assert Y_new[:, 2].sum() == mean_count(table[1]) and Y_new[400:, 2].any()
    upwell.train_file(given, model)
    upwell.predict_file(model, given, tmp_path / "out.csv")
    assert roc_auc_score(Y[:, 2], pd.read_csv(tmp_path / "out.csv").probability_y_2) > 0.9


def test_train_and_predict_give_a_probability_for_each_label(table, tmp_path):
    X, Y = table
    X.join(Y).to_csv(tmp_path / "in.csv", index=False)
    X.to_csv(tmp_path / "new.csv", index=False)
    model, output = tmp_path / "model.upwell", tmp_path / "out.csv"
    found = upwell.train_file(tmp_path / "in.csv", model, ",".join(LABELS))
    assert list(found) == LABELS and "leak" in str(found)
    counts = upwell.predict_file(model, tmp_path / "new.csv", output, explain=True)
    written, model = pd.read_csv(output), upwell.load_model(model)
    assert np.allclose(written.filter(like="probability_"), model.predict_proba(X))
    assert np.array_equal(written.prediction.str.contains("leak"), model.predict(X)[:, 2])
    assert written.explanation_leak.dropna().str.contains("x[678]").mean() > 0.9
    assert sum(counts.values()) == 400


@pytest.mark.parametrize(("cell", "cause"), [("2", "'2'"), ("", "a blank cell")])
def test_a_label_that_is_neither_on_nor_off_is_refused(tmp_path, cell, cause):
    (tmp_path / "in.csv").write_text(f"x,a,b\n1.5,0,1\n2.5,1,0\n3.5,1,{cell}\n")
    with pytest.raises(ValueError, match=f"Column 'b' has {cause}"):
        upwell.load_dataset(tmp_path / "in.csv", "a,b")


def test_compare_says_that_it_takes_one_label(table):
    with pytest.raises(ValueError, match="one label at a time"):
        upwell.compare(*table)


@pytest.mark.parametrize("model", [RareClassifier(), ResampledClassifier(LogisticRegression())])
def test_an_assigned_threshold_holds_for_every_label(table, model):
    X, Y = table
    model.set_params(random_state=0).fit(X, Y).threshold_ = 0.3
    assert np.array_equal(model.predict(X), model.predict_proba(X) > 0.3)


def test_a_refit_on_classes_forgets_the_labels(table, tmp_path):
    X, Y = table
    model = RareClassifier(random_state=0).fit(X, Y).fit(X, Y.heat + Y.noise)
    X.to_csv(tmp_path / "new.csv", index=False)
    upwell.predict_file(model, tmp_path / "new.csv", tmp_path / "out.csv")
    assert list(pd.read_csv(tmp_path / "out.csv"))[-3:] == [f"probability_{k}" for k in range(3)]
