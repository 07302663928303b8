"""What every sampler promises, on every kind of input."""

import datetime as dt
import inspect
import pickle
import subprocess
import sys
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import skops.io
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.pipeline import make_pipeline
from imblearn.utils.estimator_checks import estimator_checks_generator
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

import upwell
from upwell.samplers.base import NothingToAddWarning

SAMPLERS = {
    "default": upwell.Oversampler(),
    "mahalanobis": upwell.SWIM(),
    "gmm": upwell.SWIM("gmm"),
    "rbf": upwell.SWIM("rbf"),
    "pca": upwell.PCAOversampler(),
    "dae": upwell.DAEOversampler(),
    "kernel_pca": upwell.KernelPCAOversampler(),
    "local_pca": upwell.LocalPCAOversampler(),
    "manifold": upwell.ManifoldOversampler(),
}


@pytest.fixture(params=SAMPLERS)
def sampler(request):
    return clone(SAMPLERS[request.param]).set_params(random_state=0)


@pytest.fixture(params=[*SAMPLERS, "spectra"])
def any_sampler(request):
    """For the promises that can be checked on counts."""
    chosen = SAMPLERS.get(request.param, upwell.SpectraOversampler())
    return clone(chosen).set_params(random_state=0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def labels(common=100, rare=10):
    return np.repeat([0, 1], [common, rare])


def mixed_frame(rng, rows=150):
    def holes(values):
        return pd.Series(values).mask(np.arange(rows) % 5 == 0)

    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 400, rows), "D")
    return pd.DataFrame(
        {
            "patient_id": rng.integers(0, 10**6, rows),
            "note": [f"note {number}" for number in range(rows)],
            "weight": holes(rng.normal(70, 9, rows).round(1)),
            "single": rng.normal(size=rows).astype(np.float32),
            "visits": holes(pd.array(rng.integers(0, 90, rows), "Int64")),
            "huge": 2**60 + rng.integers(0, 10**6, rows),
            "small": rng.integers(-128, 128, rows).astype(np.int8),
            "smoker": rng.random(rows) < 0.4,
            "ward": holes(pd.array(rng.choice(["a", "b", "c"], rows), "string")),
            "grade": pd.Categorical(rng.choice(["lo", "hi"], rows), ["lo", "mid", "hi"], True),
            "seen": days.tz_localize("Europe/Paris"),
            "stay": pd.to_timedelta(rng.integers(1, 500, rows), "h"),
            "born": [
                dt.date(1970, 1, 1) + dt.timedelta(int(d)) for d in rng.integers(0, 9999, rows)
            ],
            "fee": [Decimal(int(cents)).scaleb(-2) for cents in rng.integers(0, 9999, rows)],
        }
    )


@pytest.mark.filterwarnings("ignore::upwell.samplers.base.NothingToAddWarning")
def test_imbalanced_learns_checks_pass(sampler):
    checks = list(estimator_checks_generator(sampler))
    assert len(checks) >= 15
    for estimator, check in checks:
        if check.func.__name__ == "check_target_type":
            # Its second half wants a multi-label target refused, and upwell takes those.
            with pytest.raises(AssertionError, match="Multilabel"):
                check(estimator)
        else:
            check(estimator)


@pytest.mark.parametrize("rare", [1, 2, 4, "identical"])
@pytest.mark.parametrize("width", [1, 6, 300])
def test_tiny_classes_get_the_exact_count_of_varied_rows(sampler, rng, rare, width):
    y = labels(60, 4 if rare == "identical" else rare)
    X = rng.normal(size=(len(y), width))
    X[60:] *= 0.5
    if rare == "identical":
        X[60:] = X[60]
    X_all, y_all = sampler.fit_resample(X, y)
    assert Counter(y_all) == {0: 60, 1: 60}
    assert np.array_equal(X_all[: len(X)], X) and np.isfinite(X_all).all()
    if width > 1:  # in one column a contour is two points
        assert len(np.unique(X_all[len(X) :], axis=0)) > 45


def test_constant_and_collinear_columns(sampler, rng):
    base = rng.normal(size=(110, 3))
    X = np.column_stack([base, np.full(110, 0.3), 2 * base[:, 0]])
    new = sampler.fit_resample(X, labels())[0][110:]
    assert (new[:, 3] == 0.3).all()
    assert np.corrcoef(new[:, 0], new[:, 4])[0, 1] > 0.5


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_mixed_frames_keep_their_types_and_get_valid_rows(sampler, rng, library):
    frame, y = mixed_frame(rng), labels(130, 20)
    convert = {"pandas": pd.DataFrame, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}
    X = convert[library](frame)
    X_all, _ = sampler.fit_resample(X, y)
    assert type(X_all) is type(X) and X_all[:150].equals(X)
    assert X_all.dtypes.equals(X.dtypes) if library == "pandas" else X_all.schema == X.schema

    table = X_all if library == "pandas" else X_all.to_pandas()
    new, seeds = table[150:], table.iloc[sampler.seed_indices_[150:]]
    assert (y[sampler.seed_indices_[150:]] == 1).all()
    assert np.array_equal(new.isna(), seeds.isna())
    assert np.array_equal(new[["patient_id", "note"]], seeds[["patient_id", "note"]])
    assert set(new.ward.dropna()) <= {"a", "b", "c"} and set(new.grade) <= {"lo", "hi"}
    assert new.weight.dropna().equals(new.weight.dropna().round(1))
    assert (new.seen.dt.hour == 0).all() and (new.stay.dt.seconds % 3600 == 0).all()
    for name in ("weight", "visits", "huge", "small", "seen", "stay", "born", "fee"):
        real = table[name][:150].dropna()
        assert new[name].dropna().between(real.min(), real.max()).all()
        assert new[name].nunique() > 20


def test_categories_stay_in_step_with_numbers(sampler, rng):
    warm = rng.random(450) < 0.5
    X = pd.DataFrame({"heat": rng.normal(warm * 8.0), "other": rng.normal(size=450)})
    X["feel"] = np.where(warm, "hot", "cold")
    new = sampler.fit_resample(X, labels(400, 50))[0][450:]
    assert ((new.heat > 4) == (new.feel == "hot")).mean() > 0.85


@pytest.mark.parametrize("form", ["float", "int", "bool", "scaled", "dropped"])
def test_one_hot_blocks_keep_one_level(sampler, rng, form):
    blocks = [np.eye(size)[rng.integers(size, size=220)] for size in (4, 3)]
    blocks = [block[:, 1:] for block in blocks] if form == "dropped" else blocks
    X = np.hstack(blocks).astype({"int": int, "bool": bool}.get(form, float))
    if form == "scaled":
        X = StandardScaler().fit_transform(np.column_stack([X, rng.normal(size=220)]))
    X_all, _ = sampler.fit_resample(X, labels(200, 20))
    assert X_all.dtype == X.dtype
    first = blocks[0].shape[1]
    for block in (slice(0, first), slice(first, first + blocks[1].shape[1])):
        assert set(map(tuple, X_all[:, block])) == set(map(tuple, X[:, block]))


def test_few_valued_columns_take_seen_values_without_bias(sampler, rng):
    y = labels(3000, 300)
    columns = rng.integers(1, 6, 3300), rng.random(3300) < 0.4, rng.poisson(1, 3300)
    X = np.column_stack([*columns, rng.normal(size=3300)])
    new = sampler.fit(X, y).sample(20_000)
    assert all(np.isin(new[:, j], X[:, j]).all() for j in range(3))
    assert np.allclose(new[:, :3].mean(axis=0), X[3000:, :3].mean(axis=0), rtol=0.1)


@pytest.mark.parametrize(
    "dtype", ["u1", "i2", "u8", "f2", "f4", ">f8", "g", "c16", "M8[D]", "m8[s]", "U3", "S3", "O"]
)
def test_arrays_of_any_dtype(sampler, rng, dtype):
    X = rng.integers(3, 250 if dtype[0] not in "US" else 9, (110, 4)).astype(dtype)
    X_all, _ = sampler.fit_resample(X, labels())
    assert X_all.dtype == X.dtype and X_all.shape == (200, 4)
    assert np.array_equal(X_all[:110], X)
    assert (np.sort(X_all, axis=0)[[0, -1]] == np.sort(X, axis=0)[[0, -1]]).all()


@pytest.mark.parametrize("shape", [(2, 5), (8, 8), (6, 6, 3)])
def test_trailing_shapes_come_back(any_sampler, rng, shape):
    X = rng.integers(0, 256, (110, *shape)).astype(np.uint8)
    X_all, _ = any_sampler.fit_resample(X, labels())
    assert X_all.shape == (200, *shape) and np.array_equal(X_all[:110], X)
    assert any_sampler.sample(3).shape == (3, *shape)


def test_sparse_counts_stay_sparse(sampler, rng):
    words = (rng.zipf(1.3, (320, 40)) % 100_000).ravel()
    X = sp.csr_matrix(
        (np.ones(len(words), int), (np.arange(320).repeat(40), words)), (320, 100_000)
    )
    X_all, _ = sampler.fit_resample(X, labels(300, 20))
    new = X_all[320:]
    assert type(X_all) is sp.csr_matrix and X_all.dtype == X.dtype
    assert (X_all[:320] != X).nnz == 0 and new.data.min() > 0
    assert new.nnz / 280 == pytest.approx(X[300:].nnz / 20, rel=0.25)
    assert len({row.indices.tobytes() + row.data.tobytes() for row in new}) > 250


def test_units_and_offsets_change_nothing(sampler, rng):
    X = rng.normal(size=(110, 5))
    scale, offset = np.logspace(-3, 3, 5), np.array([0, 5, 1e9, -1e9, 1e9])
    plain = sampler.fit_resample(X, labels())[0]
    moved = sampler.fit_resample(X * scale + offset, labels())[0]
    assert np.allclose((moved - offset) / scale, plain, atol=5e-3)


@pytest.mark.parametrize("names", [("a", "b", "c"), (-1, 1, 7), (2.0, 0.0, 1.0)])
def test_a_ratio_works_for_three_classes(any_sampler, rng, names):
    y = np.repeat(names, [100, 12, 8])
    any_sampler.set_params(sampling_strategy=0.5)
    _, y_all = any_sampler.fit_resample(rng.poisson(20, (120, 4)), y)
    assert Counter(y_all) == dict(zip(names, (100, 50, 50), strict=True))
    assert np.array_equal(y[any_sampler.seed_indices_], y_all)


def test_provenance_and_values_that_follow_seeds(any_sampler, rng):
    X, y = rng.poisson(20, (110, 4)), labels().astype(bool)
    any_sampler.fit_resample(X, y)
    assert np.array_equal(any_sampler.synthetic_mask_, np.arange(200) >= 110)
    groups = pd.Series([f"patient {row}" for row in range(110)])
    assert any_sampler.follow_seeds(groups).tolist() == groups[any_sampler.seed_indices_].tolist()
    assert set(Counter(any_sampler.seed_indices_[110:]).values()) == {9}


def test_seeds_repeat_and_fitted_samplers_pickle(sampler, rng):
    X, y = mixed_frame(rng), labels(140, 10)
    first = sampler.fit_resample(X, y)[0]
    assert first.equals(clone(sampler).fit_resample(X, y)[0])
    assert not first.equals(clone(sampler).set_params(random_state=1).fit_resample(X, y)[0])
    rows = pickle.loads(pickle.dumps(sampler)).sample(7)
    assert len(rows) == 7 and rows.equals(sampler.sample(7))
    assert not rows.equals(sampler.sample(7, random_state=5))


def test_grid_search_over_a_pipeline(any_sampler, rng):
    y = labels(90, 12)
    X = rng.poisson(20 + np.outer(y, [0, 30, 0, 0]))
    pipeline = make_pipeline(any_sampler, LogisticRegression())
    grid = {f"{pipeline.steps[0][0]}__sampling_strategy": [0.5, "auto"]}
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=2, error_score="raise")
    assert search.fit(X, y).best_score_ > 0.9


def test_balanced_input_is_not_handed_back_silently(any_sampler, rng):
    with pytest.warns(NothingToAddWarning):
        X_all, _ = any_sampler.fit_resample(rng.poisson(20, (20, 3)), labels(10, 10))
    assert len(X_all) == 20


@pytest.mark.parametrize("rare", [1, 2, 4])
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, pl.DataFrame, sp.csr_array])
def test_counts_come_back_in_their_container(any_sampler, rng, container, rare):
    X = container(rng.poisson(20, (60 + rare, 12)))
    X_all, y_all = any_sampler.fit_resample(X, labels(60, rare))
    assert type(X_all) is type(X) and Counter(y_all) == {0: 60, 1: 60}
    real, cells = (each.toarray() if sp.issparse(X) else np.asarray(each) for each in (X, X_all))
    assert cells.dtype == real.dtype and np.array_equal(cells[: len(real)], real)


def through_skops(sampler):
    stored = skops.io.dumps(sampler)
    return skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))


@pytest.mark.parametrize("container", [np.asarray, lambda X: pd.DataFrame(X).assign(site="north")])
def test_every_fitted_sampler_saves_with_skops(any_sampler, rng, container):
    any_sampler.fit(container(rng.poisson(20, (110, 8))), labels().astype(bool))
    loaded = through_skops(any_sampler)
    np.testing.assert_array_equal(loaded.sample(9), any_sampler.sample(9), strict=True)
    assert loaded.sampling_strategy_ == {True: 90}


@pytest.mark.parametrize(
    "container",
    [
        lambda frame: frame.assign(band=pd.cut(frame.single, 3), flag=pd.array([True, None] * 75)),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame[["weight"]].set_axis(pd.MultiIndex.from_tuples([("a", "b")]), axis=1),
        lambda frame: frame[["weight", "small", "note"]].to_numpy().tolist(),
        lambda frame: frame[["weight", "small"]].to_records(index=False),
        pl.from_pandas,
        pa.Table.from_pandas,
    ],
)
def test_every_container_saves_with_skops(rng, container):
    sampler = upwell.Oversampler(random_state=0).fit(container(mixed_frame(rng)), labels(130, 20))
    rows, expected = through_skops(sampler).sample(30), sampler.sample(30)
    assert rows.equals(expected) if hasattr(rows, "equals") else repr(rows) == repr(expected)


def test_balanced_bagging_resamples_each_bag(any_sampler, rng):
    y = labels(100, 20)
    X = rng.poisson(20 + np.outer(y, [0, 30, 0, 0]))
    bags = BalancedBaggingClassifier(sampler=any_sampler, n_estimators=2, random_state=0).fit(X, y)
    assert all(bag[0].sampling_strategy_[1] > 40 for bag in bags.estimators_)


ROUTED = """
import numpy as np, sklearn
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from upwell import SpectraOversampler
sklearn.set_config(enable_metadata_routing=True)
sampler = SpectraOversampler().set_fit_request(live_time=True)
sampler = clone(sampler.set_fit_resample_request(live_time=True))
from imblearn.pipeline import make_pipeline
X, y = np.random.default_rng(0).poisson(20, (50, 8)), np.arange(50) < 5
pipeline = make_pipeline(sampler, GaussianNB()).fit(X, y, live_time=np.full(50, 60))
print(pipeline[0].models_[True].lengths.mean())
"""


def test_metadata_is_routed_though_imbalanced_learn_is_imported_last():
    assert subprocess.check_output([sys.executable, "-c", ROUTED], text=True) == "60.0\n"


def test_the_docstring_describes_each_parameter_once(any_sampler):
    text = inspect.getdoc(type(any_sampler))
    assert all(text.count(f"\n{name} : ") == 1 for name in [*any_sampler.get_params(), "domain_"])
    assert text.index("Parameters\n") < text.index("Attributes\n") < text.index("Examples\n")


def test_a_ratio_that_falls_between_two_rows_adds_none_and_the_advised_one_adds_some(rng):
    X, y = rng.normal(size=(151, 2)), labels(101, 50)
    with pytest.warns(NothingToAddWarning):
        upwell.Oversampler(sampling_strategy=0.5).fit_resample(X, y)
    with pytest.raises(ValueError, match=r"Raise the ratio to 0\.505 or more"):
        upwell.Oversampler(sampling_strategy=0.4).fit(X, y)
    assert upwell.Oversampler(sampling_strategy=0.505).fit(X, y).sampling_strategy_ == {1: 1}
