import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.preprocessing import OneHotEncoder

from upwell import Oversampler
from upwell.tables.encoding import Encoder

y = np.repeat([0, 1], [280, 20])


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "row": rng.permutation(300),
            "height": rng.normal(170, 9, 300),
            "age": rng.integers(18, 90, 300),
            "stars": rng.integers(1, 6, 300) / 2,
            "member": rng.random(300) < 0.5,
            "town": rng.choice(["Ayr", "Ely", "Rye"], 300),
            "day": pd.date_range("2020-01-01", periods=300),
            "remark": [f"remark {row}" for row in range(300)],
            "planet": 3,
            "district": rng.integers(0, 40, 300) * 101,
        }
    )


def resample(X, **settings):
    sampler = Oversampler(random_state=0, **settings)
    return sampler, sampler.fit_resample(X, y)[0][300:]


def test_kinds_are_inferred(frame):
    expected = "id continuous integer few_valued boolean category datetime text constant integer"
    assert list(resample(frame)[0].columns_.values()) == expected.split()


def test_kinds_can_be_overridden(frame):
    kinds = {"district": "category", "stars": "continuous", "height": "integer", "age": "id"}
    sampler, new = resample(frame, column_kinds=kinds)
    assert kinds.items() <= sampler.columns_.items()
    assert new.district.isin(frame.district).all() and new.stars.nunique() > 50
    assert (new.height % 1 == 0).all()
    assert np.array_equal(new.age, frame.age[sampler.seed_indices_[300:]])


def test_an_array_column_can_be_a_category(frame):
    X = frame[["height", "district"]].to_numpy()
    _, new = resample(X, column_kinds={1: "category"})
    assert new.dtype == X.dtype and np.isin(new[:, 1], X[:, 1]).all()


def test_bounds_narrow_and_widen(frame):
    bounds = {"age": (30.5, 60.5), "stars": (1, None), "day": ("2020-10-10", "2030-01-01")}
    _, new = resample(frame, bounds=bounds)
    assert (new.age.min(), new.age.max(), new.stars.min()) == (31, 60, 1)
    assert new.day.min() == pd.Timestamp("2020-10-10") and new.day.max() > frame.day.max()


def test_one_bound_for_all_cannot_pass_the_dtype():
    X = np.random.default_rng(0).integers(200, 256, (300, 4)).astype(np.uint8)
    assert resample(X, bounds=(100, 900))[1].min() >= 100


def test_ids_never_shape_the_geometry(frame):
    other = frame.assign(row=frame.row.to_numpy()[::-1], remark=frame.remark + "!")
    kept = frame.columns.drop(["row", "remark"])
    assert resample(frame)[1][kept].equals(resample(other)[1][kept])


@pytest.mark.parametrize(
    "index",
    [np.arange(300)[::-1] * 2, [f"r{n}" for n in range(300)], pd.date_range("2020", periods=300)],
)
@pytest.mark.parametrize("columns", [["height"], ["height", "town"]])
def test_real_rows_keep_their_index(frame, index, columns):
    X = frame[columns].set_axis(index)
    X_all, y_all = Oversampler().fit_resample(X, pd.Series(y, X.index, "category", "target"))
    assert X_all[:300].equals(X) and X_all.index.equals(y_all.index)
    assert y_all.name == "target" and y_all.dtype == "category"


def test_polars_keeps_null_apart_from_nan_and_carries_nested_cells(frame):
    height = [None, float("nan"), 1.5, 2.5, 7.25] * 60
    X = pl.DataFrame({"x": frame.height.to_numpy(), "h": height, "tags": [[n] for n in range(300)]})
    X = X.with_columns(pl.Series("town", frame.town.tolist(), pl.Enum(["Ayr", "Ely", "Rye"])))
    sampler, new = resample(X)
    seeds = X[sampler.seed_indices_[300:]]
    assert new.schema == X.schema and new["tags"].equals(seeds["tags"])
    assert new["h"].is_nan().equals(seeds["h"].is_nan())


def test_lists_keep_their_python_types(frame):
    rows = frame[["height", "age", "town"]].to_numpy().tolist()
    assert {tuple(map(type, row)) for row in resample(rows)[1]} == {(float, int, str)}


def test_structured_arrays(frame):
    X = np.asarray(frame[["height", "age", "member"]].to_records(index=False))
    assert resample(X)[1].dtype == X.dtype


def test_a_sparse_block_wider_than_the_head_keeps_one_level(frame):
    rng = np.random.default_rng(0)
    hot = OneHotEncoder().fit_transform(rng.integers(0, [900, 4], (300, 2)))
    _, new = resample(sp.hstack([frame[["height"]].to_numpy(), hot], format="csr"))
    assert (new[:, 1:-4].sum(axis=1) == 1).all() and (new[:, -4:].sum(axis=1) == 1).all()


def test_the_encoder_drops_ids_and_takes_unseen_levels(frame):
    encoder = Encoder.learn(frame)
    matrix = encoder.transform(frame.assign(town="Wick", height=np.nan))
    assert matrix.shape == (300, 9) and np.isfinite(matrix).all()
    expected = (frame.height - frame.height.mean()) / frame.height.std(ddof=0)
    assert np.allclose(encoder.transform(frame)[:, 0], expected, atol=1e-5)


def test_new_values_have_the_usual_decimals_and_keep_out_of_the_gap_above_zero(frame):
    rng = np.random.default_rng(0)
    debt = rng.integers(2000, 9000, 300) * (rng.random(300) < 0.3)
    _, new = resample(frame.assign(age=frame.age.mask(frame.index < 5, 0.42), debt=debt))
    assert ((new.age % 1 == 0) | (new.age == 0.42)).all()
    assert not new.debt.between(1, 1999).any() and (new.debt == 0).mean() > 0.5


def test_columns_that_a_category_decides_follow_it(frame):
    X = frame.assign(
        coast=frame.town.map({"Ayr": "yes", "Ely": "no", "Rye": "yes"}),
        founded=frame.town.map({"Ayr": 1205, "Ely": 673, "Rye": 1289}),
    )
    new = resample(X, spread=2)[1]
    assert len(pd.concat([X, new])[["town", "coast", "founded"]].drop_duplicates()) == 3
    assert len(new[["town", "stars"]].drop_duplicates()) == 15


def test_codes_with_letters_among_them_are_levels(frame):
    X = frame.assign(icd9=np.resize([*(f"{250 + i}.01" for i in range(30)), "V57"], len(frame)))
    assert set(resample(X)[1].icd9) <= set(X.icd9)
