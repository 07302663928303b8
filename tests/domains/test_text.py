import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder, normalize

from upwell import SWIM, Oversampler, PCAOversampler, ResampledClassifier

y = np.repeat([0, 1, 2], [300, 12, 3])


@pytest.fixture
def counts():
    """Simulated documents of 2 to 30 words."""
    rng = np.random.default_rng(0)
    rows = np.arange(len(y)).repeat(rng.integers(2, 31, len(y)))
    words = rng.zipf(1.3, len(rows)) % 5000
    return sp.csr_matrix((np.ones(len(rows), int), (rows, words)), (len(y), 5000))


@pytest.mark.parametrize("norm", [None, "l1", "l2"])
def test_new_rows_have_their_parents_words_and_the_real_rows_form(counts, norm):
    X = TfidfTransformer(norm=norm).fit_transform(counts).astype("f4") if norm else counts
    sampler = Oversampler(random_state=0)
    X_all, _ = sampler.fit_resample(X, y)
    parents = X[sampler.seed_indices_]
    assert sampler.domain_ == "text" and type(X_all) is type(X) and X_all.dtype == X.dtype
    assert (X_all[: len(y)] != X).nnz == 0 and (X_all != parents).nnz > 500
    assert ((X_all > 0) != (parents > 0)).nnz == 0
    if norm:
        assert np.allclose(np.linalg.norm(X_all.toarray(), int(norm[1]), axis=1), 1, atol=1e-5)


def test_an_empty_parent_gives_no_empty_row_and_no_other_classs_word(counts):
    X = sp.vstack([counts[:-1], sp.csr_matrix((1, 5000), dtype=int)], format="csr")
    X_all, y_all = Oversampler(random_state=0).fit_resample(X, y)
    new = X_all[len(y) :][y_all[len(y) :] == 2]
    assert new.getnnz(axis=1).min() > 0 and set(new.indices) == set(X[y == 2].indices)


def test_a_one_hot_table_is_no_text_and_stays_valid_if_called_so():
    rng = np.random.default_rng(0)
    hot = OneHotEncoder().fit_transform(rng.integers(0, [2000, 4], (len(y), 2)))
    X = sp.hstack([rng.integers(18, 90, (len(y), 1)), hot], format="csr")
    assert Oversampler().fit(X, y).domain_ == "table"
    assert (Oversampler(domain="text").fit_resample(X, y)[0][:, 1:].sum(axis=1) == 2).all()


def test_other_samplers_and_classifiers_take_text(counts):
    assert PCAOversampler().fit_resample(counts, y)[0].shape == (900, 5000)
    model = ResampledClassifier(LogisticRegression(), random_state=0).fit(counts, y)
    assert model.predict(counts).shape == y.shape


@pytest.mark.parametrize("unit", [True, False])
def test_hashed_words_keep_their_signs(counts, unit):
    X = counts.multiply(np.resize([1, -1], 5000)).tocsr()
    X = normalize(X) if unit else X
    sampler = Oversampler(domain="auto" if unit else "text", random_state=0)
    X_all, _ = sampler.fit_resample(X, y)
    parents = X[sampler.seed_indices_]
    assert sampler.domain_ == "text" and (X_all != parents).nnz > 100
    assert (X_all.sign() != parents.sign()).nnz == 0


@pytest.mark.parametrize("sampler", [Oversampler, SWIM, PCAOversampler])
@pytest.mark.parametrize("words", [100, 5000])
def test_every_sampler_keeps_unit_length_with_any_vocabulary(counts, sampler, words):
    X = TfidfTransformer().fit_transform(counts[:, :words] + sp.eye(len(y), words, dtype=int))
    X_all, _ = (fitted := sampler(random_state=0)).fit_resample(X, y)
    worded = X[fitted.seed_indices_].getnnz(axis=1) > 0
    assert np.allclose(np.linalg.norm(X_all[worded].toarray(), axis=1), 1)


@pytest.mark.parametrize("sampler", [Oversampler, SWIM, PCAOversampler])
def test_short_binary_documents_give_no_empty_row(sampler):
    words = np.random.default_rng(0).integers(5000, size=len(y))
    X = sp.csr_matrix((np.ones(len(y), bool), (np.arange(len(y)), words)), (len(y), 5000))
    X = X + sp.eye(len(y), 5000, dtype=bool, format="csr")
    X_all, _ = sampler(random_state=0).fit_resample(X, y)
    assert X_all.dtype == bool and X_all.getnnz(axis=1).min() > 0


def test_bounds_come_before_unit_length(counts):
    X_all, _ = Oversampler(bounds=(0, 0.3), random_state=0).fit_resample(normalize(counts), y)
    assert X_all[len(y) :, 1].max() <= 0.3


def test_dense_rows_and_missing_cells_are_refused(counts):
    for X in (counts.toarray(), counts * np.nan):
        with pytest.raises(ValueError, match="sparse matrix with no missing"):
            Oversampler(domain="text").fit(X, y)


def test_one_hot_columns_beside_counts_are_a_table():
    rng = np.random.default_rng(0)
    levels = [sp.eye_array(100, format="csr")[rng.integers(0, 100, 600)] for _ in range(3)]
    X = sp.hstack([sp.csr_array(rng.poisson(rng.gamma(1, 1, (600, 1)), (600, 10))), *levels])
    assert Oversampler().fit(X.tocsr(), np.arange(600) < 9).domain_ == "table"
