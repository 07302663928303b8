"""Sparse matrices whose columns are mostly too empty for the method to work on."""

import numpy as np
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from upwell import Oversampler


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([0.002, 0.05]), st.sampled_from(["f4", "i8", "?"]))
def test_a_new_rows_thin_cells_are_its_parents_or_another_minority_rows(seed, density, dtype):
    rng, y = np.random.default_rng(seed), np.arange(400) < 20
    cells = rng.integers(1, 1000, (400, 300)) * (rng.random((400, 300)) < density)
    cells[:, 150] = rng.integers(1, 1000, 400)
    sampler = Oversampler(random_state=seed, domain="table")
    made = sampler.fit_resample(sp.csr_array(cells := cells.astype(dtype)), y)[0]
    assert made.dtype == dtype and made.has_canonical_format and made.data.all()
    assert np.array_equal(made[:400].toarray(), cells)

    thin = np.array(list(sampler.columns_.values())) == "sparse"
    new, parents = made[400:].toarray()[:, thin], cells[sampler.seed_indices_[400:]][:, thin]
    assert thin.sum() > 250 and not thin[150]
    explained = (new == parents)[:, None] | (new[:, None] == cells[:20, thin])
    assert explained.all(axis=2).any(axis=1).all()
    assert 0.75 < np.mean((new == parents)[parents != 0]) < 0.95


def test_counts_of_few_words_keep_a_word_though_some_documents_are_empty():
    X = sp.csr_array(np.random.default_rng(0).poisson(0.03, (2000, 60)))
    sampler = Oversampler(random_state=0)
    words = np.diff(sampler.fit_resample(X, np.arange(2000) < 30)[0].indptr)
    assert not words[:30].all() and words[words[sampler.seed_indices_] > 0].all()
