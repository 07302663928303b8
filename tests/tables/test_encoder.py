import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils import estimator_checks

from upwell.tables.encoding import Encoder


def people(rows=200):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "patient_id": 7_654_321 + rng.permutation(rows),
            "age": rng.normal(50, 9, rows),
            "note": [f"private remark {i}" for i in range(rows)],
            "ward": ["east", "east", "west", "east"] * (rows // 4),
            "dose": rng.normal(size=rows),
        }
    )


@estimator_checks.parametrize_with_checks([Encoder()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "check",
    [
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform_pandas",
        "check_get_feature_names_out_error",
    ],
)
def test_scikit_learns_checks_of_names(check):
    getattr(estimator_checks, check)("Encoder", Encoder())


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, pa.table])
def test_columns_are_matched_by_name(container):
    X = people()
    encoder = Encoder().fit(container(X))
    assert encoder.get_feature_names_out().tolist() == ["age", "ward_east", "ward_west", "dose"]
    shuffled = X[["dose", "ward", "age"]].assign(extra=1)
    assert np.array_equal(encoder.transform(container(shuffled)), encoder.transform(container(X)))
    with pytest.raises(ValueError, match="lacks the column 'age'"):
        encoder.transform(container(X.drop(columns="age")))


def test_labels_show_a_number_that_only_follows_the_sorted_classes():
    X = people()[["age"]].assign(ticket=np.random.default_rng(0).integers(1, 9, 200).cumsum())
    assert Encoder().fit(X, np.arange(200) >= 180).left_out_ == {"ticket": "id"}


def test_no_row_id_or_free_text_is_kept():
    small, large = (pickle.dumps(Encoder().fit(people(rows))) for rows in (200, 4000))
    assert len(large) == len(small) and b"remark" not in small
    assert not any(np.float64(number).tobytes() in small for number in people().patient_id)


def test_a_sparse_matrix_stays_sparse_without_its_empty_columns_and_ids():
    X = sparse.random(50, 6, density=0.4, random_state=0, format="csr") @ sparse.diags(
        np.arange(6.0)
    )
    encoder = Encoder({5: "id"}).fit(X)
    assert encoder.get_feature_names_out().tolist() == ["x1", "x2", "x3", "x4"]
    expected = MaxAbsScaler().fit_transform(X[:, 1:5])
    assert np.allclose(encoder.transform(X).toarray(), expected.toarray())


@pytest.mark.parametrize("cells", [("yes", None), ("yes", ""), ("x", " "), (1, None), (True, None)])
def test_one_value_among_blanks_is_a_flag(cells):
    rows = people().assign(smoker=[cells[0], *[cells[1]] * 3] * 50, same=3.5)
    encoder = Encoder().fit(rows)
    is_set = np.arange(200) % 4 == 0
    assert set(encoder.left_out_) == {"patient_id", "note", "same"}
    assert np.allclose(encoder.transform(rows)[:, -1], (is_set - 0.25) / is_set.std())
    assert np.array_equal(encoder.transform(rows[1:2]), encoder.transform(rows)[1:2])


def test_another_value_does_not_set_a_flag():
    encoder = Encoder().fit(np.array([[7.5], [np.nan]] * 5))
    assert encoder.transform([[7.5], [np.nan], [900]]).tolist() == [[1], [-1], [-1]]
