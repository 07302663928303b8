"""Dask's results against those of the same sampler in memory."""

import gc
import pickle
import weakref
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import upwell
from upwell import Oversampler, PCAOversampler
from upwell.samplers.base import NothingToAddWarning

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def numbers(rows=600, width=5):
    y = np.zeros(rows, int)
    y[200:225] = 1
    return np.random.default_rng(1).normal(size=(rows, width)) + y[:, None], y


def cut(frame, edges, change=lambda part: part):
    """A Dask frame with unknown divisions, whose columns keep their types."""
    parts = [change(frame.iloc[a:b]) for a, b in pairwise([0, *edges, len(frame)])]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed([dask.delayed(part) for part in parts], parts[0].iloc[:0])


def features_and_label(frame):
    return frame.drop(columns="label"), frame["label"]


def resample(X, y, **settings):
    return Oversampler(random_state=0, **settings).fit_resample(X, y)


@pytest.mark.parametrize(
    "name",
    [
        "Oversampler",
        "PCAOversampler",
        "SWIM",
        "KernelPCAOversampler",
        "LocalPCAOversampler",
        "DAEOversampler",
        "ManifoldOversampler",
    ],
)
def test_every_sampler_gives_the_local_rows(name):
    X, y = numbers()
    sampler = getattr(upwell, name)(random_state=3)
    expected = sampler.fit_resample(X, y)
    lazy = sampler.fit_resample(da.from_array(X, (130, 2)), da.from_array(y, 130))
    for result, wanted in zip(lazy, expected, strict=True):
        assert isinstance(result, da.Array) and result.shape == wanted.shape
        assert_array_equal(result.compute(), wanted, strict=True)


def test_spectra_keep_their_background_and_live_times():
    rng = np.random.default_rng(0)
    y = np.repeat(["quiet", "busy", "source"], [120, 200, 6])
    seconds = rng.uniform(1, 2, len(y))
    peaks = {"quiet": 0, "busy": 10, "source": 40}
    rates = 20 + 80 * np.array([np.abs(np.arange(64) - peaks[name]) < 2 for name in y])
    X = rng.poisson(rates * seconds[:, None])
    sampler = upwell.SpectraOversampler(background="quiet", random_state=0)
    expected, _ = sampler.fit_resample(X, y, live_time=seconds)
    lazy, _ = sampler.fit_resample(da.from_array(X, 50), y, live_time=da.from_array(seconds, 50))
    assert isinstance(lazy, da.Array)
    assert_array_equal(lazy.compute(), expected)


@settings(max_examples=12)
@given(*[st.lists(st.sampled_from([0, 1, 200, 210, 225, 599, 600]), max_size=7).map(sorted)] * 2)
def test_any_partitions_of_x_and_y_give_the_local_rows(x_edges, y_edges):
    X, y = numbers()
    x_chunks, y_chunks = (tuple(np.diff([0, *edges, 600]).tolist()) for edges in (x_edges, y_edges))
    lazy = resample(da.from_array(X, (x_chunks, -1)), da.from_array(y, (y_chunks,)))
    assert lazy[0].chunks[0] == lazy[1].chunks[0]
    for result, wanted in zip(dask.compute(*lazy), resample(X, y), strict=True):
        assert_array_equal(result, wanted)


def test_chunks_of_unknown_length_and_a_sample_smaller_than_the_class():
    X, y = numbers(rows=150_000, width=3)
    y[::40] = 2
    lazy_X, lazy_y = da.from_array(X, (9000, -1)), da.from_array(y, 9000)
    keep = lazy_X[:, 0] > -1
    lazy, _ = resample(lazy_X[keep], lazy_y[keep])
    assert_array_equal(lazy.compute(), resample(X[X[:, 0] > -1], y[X[:, 0] > -1])[0])


def test_pictures_float32_sparse_blocks_and_one_hot_labels_keep_their_form():
    X, y = numbers(width=12)
    pictures, hot = X.astype(np.float32).reshape(-1, 3, 4), np.eye(2, dtype=np.uint8)[y]
    lazy = resample(da.from_array(pictures, (100, 2, 2)), da.from_array(hot, (100, 1)))
    for result, wanted in zip(dask.compute(*lazy), resample(pictures, hot), strict=True):
        assert_array_equal(result, wanted, strict=True)
    X[X < 0.5] = 0
    lazy, _ = resample(da.from_array(X, (100, -1)).map_blocks(sp.csr_matrix), y)
    assert_array_equal(lazy.compute().toarray(), resample(sp.csr_matrix(X), y)[0].toarray())


@pytest.mark.parametrize("edges", [[], [0, 0, 400, 400, 600, 1200], [100, 510, 520, 521, 900]])
def test_mixed_columns_come_back_as_they_do_locally(mixed, edges):
    local, sampler = Oversampler(random_state=0), Oversampler(random_state=0)
    X, y = local.fit_resample(*features_and_label(mixed))
    lazy_X, lazy_y = sampler.fit_resample(*features_and_label(cut(mixed, edges)))
    assert sampler.columns_ == local.columns_
    assert_series_equal(lazy_X.dtypes, X.dtypes)
    assert_frame_equal(lazy_X.compute(), X, check_exact=True)
    assert_series_equal(lazy_y.compute(), y)


def test_categories_that_differ_between_partitions_stay_categories():
    X, y = numbers()
    frame = pd.DataFrame(X).assign(ward=np.arange(600) // 15 * 7, label=y)
    lazy = cut(frame, [100, 210, 400]).astype({"ward": "category", "label": "category"})
    sampler = Oversampler(random_state=0)
    result = sampler.fit_resample(*features_and_label(lazy))
    expected = resample(*features_and_label(lazy.compute()))
    assert sampler.columns_["ward"] == "category"
    assert_frame_equal(result[0].compute(), expected[0], check_categorical=False)
    assert_series_equal(result[1].compute(), expected[1], check_categorical=False)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 610, name="row"),
        pd.Index(np.arange(600) // 3, name="patient"),
        pd.date_range("2024-01-01", periods=600, name="day"),
    ],
)
def test_the_index_is_extended_as_it_is_locally(index):
    X, y = numbers()
    X, y = pd.DataFrame(X, index), pd.Series(y, index)
    lazy_X, lazy_y = resample(dd.from_pandas(X, 4), dd.from_pandas(y, 3))
    expected_X, expected_y = resample(X, y)
    assert_frame_equal(lazy_X.compute(), expected_X, check_freq=False)
    assert_series_equal(lazy_y.compute(), expected_y, check_freq=False)
    assert lazy_X.known_divisions == (index.name == "row")
    if lazy_X.known_divisions:
        assert_frame_equal(lazy_X.loc[605:615].compute(), expected_X.loc[605:615])


def test_files_go_in_and_out_with_labels_and_provenance_on_the_right_rows(tmp_path):
    X, y = numbers()
    frame = pd.DataFrame(X.round(3), columns=list("abcd0")).assign(label=y)
    for number in range(3):
        frame[200 * number : 200 * number + 200].to_csv(tmp_path / f"{number}.csv", index=False)
    sampler, local = Oversampler(random_state=0), Oversampler(random_state=0)
    lazy_X, lazy_y = sampler.fit_resample(*features_and_label(dd.read_csv(tmp_path / "*.csv")))
    marked = lazy_X.assign(label=lazy_y, new=sampler.synthetic_mask_, seed=sampler.seed_indices_)
    marked.to_parquet(tmp_path / "out", write_index=False)
    X, y = local.fit_resample(*features_and_label(frame))
    expected = X.assign(label=y, new=local.synthetic_mask_, seed=local.seed_indices_)
    assert_frame_equal(pd.read_parquet(tmp_path / "out"), expected)


def test_partitions_whose_types_differ_from_the_declared_ones():
    X, y = numbers()
    frame = pd.DataFrame(X).assign(note=pd.Series(["a", "b"] * 300, dtype=object), label=y)
    parts = [frame[:300], frame[300:].assign(note=np.nan)]
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_map(lambda n: parts[n], [0, 1], meta=frame[:0], enforce_metadata=False)
    result, _ = resample(*features_and_label(lazy))
    assert_frame_equal(result.compute(), resample(*features_and_label(pd.concat(parts)))[0])


def test_labels_stay_with_their_rows_after_a_shuffle():
    X, y = numbers()
    frame = pd.DataFrame(X, columns=list("abcde")).assign(label=y, a=X[:, 0] + 100 * y)
    shuffled = dd.from_pandas(frame, 5).shuffle("b", ignore_index=True)
    X, y = dask.compute(*resample(*features_and_label(shuffled)))
    assert_array_equal(X["a"][:600] > 50, y[:600] == 1)
    assert y.value_counts().tolist() == [575, 575]


def test_sample_provenance_and_weights_are_lazy(mixed):
    local = Oversampler(random_state=0).fit(*features_and_label(mixed))
    sampler = Oversampler(random_state=0).fit(*features_and_label(cut(mixed, [300, 300, 700])))
    sampler = pickle.loads(pickle.dumps(sampler))
    assert_frame_equal(sampler.sample(9000).compute(), local.sample(9000))
    assert_frame_equal(sampler.sample(5, random_state=1).compute(), local.sample(5, random_state=1))
    assert_array_equal(sampler.synthetic_mask_.compute(), local.synthetic_mask_, strict=True)
    assert_array_equal(sampler.seed_indices_.compute(), local.seed_indices_, strict=True)
    weights = np.arange(1200.0)
    lazy = sampler.follow_seeds(da.from_array(weights, 77))
    assert lazy.chunks == sampler.seed_indices_.chunks
    assert_array_equal(lazy.compute(), local.seed_indices_)
    assert_array_equal(sampler.follow_seeds(weights), local.seed_indices_)
    for fitted in (sampler, local):
        groups = fitted.follow_seeds(cut(mixed, [515])["town"])
        assert_series_equal(groups.compute(), local.follow_seeds(mixed["town"]))
    with pytest.raises(ValueError, match="one value per real row, 1200, not 7"):
        sampler.follow_seeds(da.ones(7))


INDEXES = {
    "restarting in each file": lambda part: part.reset_index(drop=True),
    "numbering the rows": lambda part: part,
    "all the same": lambda part: part.set_axis([7] * len(part)),
    "text that repeats": lambda part: part.set_axis((part.index % 9).astype(str)),
    "backwards": lambda part: part.set_axis(600 - part.index),
}
EDGES = st.lists(st.sampled_from([0, 1, 200, 210, 225, 599, 600]), max_size=4).map(sorted)


def weighted():
    """Column w is copied from the parent, so it is each resampled row's true weight."""
    X, y = numbers(width=2)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(w=np.arange(600) * 7 % 601 / 8, label=y)
    return frame, Oversampler(random_state=0, column_kinds={"w": "id"})


@settings(max_examples=15, phases=[Phase.generate])
@given(EDGES, EDGES, *[st.sampled_from(list(INDEXES))] * 2)
def test_weights_stay_with_their_rows_under_any_index_and_partitions(edges, other, index, theirs):
    frame, sampler = weighted()
    X, y = sampler.fit_resample(*features_and_label(cut(frame, edges, INDEXES[index])))
    values = cut(frame, other, INDEXES[theirs])
    weights, pairs = sampler.follow_seeds(values["w"]), sampler.follow_seeds(values[["w", "label"]])
    got = X.assign(y=y, weight=weights, twice=X["w"] + pairs["w"], label=pairs["label"]).compute()
    assert_array_equal(got["w"][:600], frame["w"])
    assert_array_equal(got["weight"], got["w"])
    assert_array_equal(got["twice"], 2 * got["w"])
    assert_array_equal(got["label"], got["y"])
    assert_array_equal(weights[y == 1].compute(), got["w"][got["y"] == 1])


@pytest.mark.parametrize(
    "reorder",
    [
        lambda table: table.shuffle("k"),
        lambda table: table.set_index("k"),
        lambda table: table.drop_duplicates(split_out=3, shuffle_method="disk"),
        lambda table: table.shuffle("k", shuffle_method="p2p").assign(b=lambda t: t["a"] * t["b"]),
        lambda table: table.merge(dd.from_dict({"k": range(9)}, 5), on="k", broadcast=False),
    ],
)
def test_weights_stay_with_their_rows_after_a_shuffle(reorder):
    frame, sampler = weighted()
    with dask.config.set(scheduler="threads"):
        table = reorder(dd.from_pandas(frame.assign(k=np.arange(600) % 9), 8))
        X, _ = sampler.fit_resample(*features_and_label(table))
        weights = sampler.follow_seeds(table["w"])
        assert_array_equal(weights.compute(), X["w"].compute())
        assert_array_equal(
            X["w"].compute().iloc[sampler.seed_indices_.compute()], weights.compute()
        )
    assert dask.config.get("dataframe.shuffle.method") is None


def resampled_with_weights(index):
    frame, sampler = weighted()
    table = cut(frame, [0, 200, 400], INDEXES[index])
    X, _ = sampler.fit_resample(*features_and_label(table))
    return X, sampler.follow_seeds(table["w"])


@pytest.mark.parametrize("index", ["restarting in each file", "numbering the rows"])
def test_numbered_rows_keep_their_weights_however_they_are_moved(index):
    X, weights = resampled_with_weights(index)
    for frame, values in [
        (X.persist(), weights / 1),
        (X, weights.persist()),
        dask.persist(X, weights),
        (X.repartition(npartitions=2), weights),
    ]:
        got = frame.assign(weight=values).compute()
        assert_array_equal(got.index, np.arange(1150))
        assert_array_equal(got["weight"], got["w"])


def test_rows_whose_labels_repeat_keep_their_weights_after_persist_or_are_refused():
    X, weights = resampled_with_weights("text that repeats")
    for frame, values in [(X.persist(), weights), (X, weights.persist())]:
        assert_array_equal(frame.assign(weight=values).compute()["weight"], X["w"].compute())
    for frame in (X.repartition(npartitions=2), X[X["a"] > 0].persist()):
        with pytest.raises(ValueError, match="would pair these rows by index label"):
            frame.assign(weight=weights).compute()
    with pytest.raises(ValueError, match="would pair these rows by index label"):
        (X["a"].persist() * weights).compute()


def test_an_array_whose_order_does_not_repeat_is_refused_until_the_table_is_persisted():
    frame, sampler = weighted()
    table = dd.from_pandas(frame, 4).shuffle("a")
    with pytest.raises(ValueError, match="orders its rows anew in each run"):
        sampler.fit(*features_and_label(table)).follow_seeds(table["w"].to_dask_array())
    table = table.persist()
    X, _ = sampler.fit_resample(*features_and_label(table))
    assert_array_equal(sampler.follow_seeds(table["w"].to_dask_array()), X["w"].compute())


def test_a_fitted_sampler_keeps_no_partition_alive():
    frame, sampler = weighted()
    part = frame.copy()
    alive = weakref.ref(part)
    table = dd.from_delayed([dask.delayed(part, traverse=False)], frame[:0])
    result = sampler.fit_resample(*features_and_label(table))
    del part, table, result
    gc.collect()
    assert alive() is None and sampler.columns_["w"] == "id"


@pytest.mark.parametrize("mark", ["upwell_synthetic", "upwell_seed_row"])
def test_a_table_that_was_resampled_is_refused(mark):
    table = dd.from_pandas(weighted()[0].assign(**{mark: 0}), 2)
    with pytest.raises(ValueError, match=f"'{mark}' shows that this table was resampled"):
        resample(*features_and_label(table))


def test_labels_in_memory_stay_in_memory():
    X, y = numbers()
    lazy, labels = resample(da.from_array(X, 100), y.tolist())
    assert labels == resample(X, y)[1].tolist()
    assert_array_equal(lazy.compute(), resample(X, y)[0])


def test_nothing_is_generated_until_asked_and_unseeded_rows_repeat():
    X, y = numbers()
    sampler = PCAOversampler(sampling_strategy={1: 3_000_000})
    read = []
    counted = da.from_array(X, 300).map_blocks(lambda b: read.append(len(b)) or b, meta=X[:0])
    lazy, _ = sampler.fit_resample(counted, da.from_array(y, 300))
    assert read == [300, 300] and lazy.shape == (3_000_575, 5)
    assert_array_equal(lazy[-10:].compute(), lazy[-10:].compute())
    assert read == [300, 300]


def test_a_balanced_table_comes_back_with_a_warning():
    frame = pd.DataFrame(numbers()[0]).assign(label=np.arange(600) % 2)
    with pytest.warns(NothingToAddWarning):
        X, _ = resample(*features_and_label(dd.from_pandas(frame, 3)))
    assert_frame_equal(X.compute(), frame.drop(columns="label"), check_column_type=False)


def test_bad_input_is_named_with_its_row_in_the_whole_table():
    X, y = numbers()
    lazy, infinite, unlabelled = da.from_array(X, 100), X.copy(), y.astype(float)
    infinite[450, 2], unlabelled[333] = np.inf, np.nan
    for features, labels, message in [
        (da.from_array(infinite, 100), y, "Column 2 holds an infinity in row 450"),
        (lazy, da.from_array(unlabelled, 100), "label of row 333"),
        (lazy, da.from_array(y[1:], 100), "600 rows, but y has 599"),
        (lazy, None, "y is None"),
        (lazy, da.zeros(600, dtype=int), "only one class"),
        (lazy, lazy[:, 0], "looks continuous"),
        (lazy[lazy[:, 0] > 99], y[:0], "X is empty"),
        (lazy[:, 0], y, "rows and columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            resample(features, labels)
