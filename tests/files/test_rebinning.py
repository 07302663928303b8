"""Moving counts onto other energy edges."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from upwell.files.spectra_rebin import common_edges, rebin

COUNTS = np.random.default_rng(0).poisson(40, 128)


@settings(max_examples=30)
@given(st.floats(-50, 50), st.floats(0.2, 5), st.booleans())
def test_rebinning_conserves_counts_and_energy(offset, gain, whole):
    counts, edges = COUNTS + 0.5 * (not whole), offset + gain * np.arange(129.0)
    target = common_edges([np.arange(129.0)] * 2 + [edges])
    moved = rebin(counts, edges, target)
    assert moved.sum() == pytest.approx(counts.sum(), abs=1e-6)
    assert not whole or (moved % 1 == 0).all()
    before = np.average(edges[:-1] + gain / 2, weights=counts)
    assert np.average(target[:-1] + 0.5, weights=moved) == pytest.approx(before, abs=0.3)


def test_rebinning_keeps_poisson_variance():
    counts, edges = np.random.default_rng(0).poisson(30, 8000).astype(float), np.arange(8001.0)
    assert rebin(counts, edges, edges + 0.5)[1:-1].var() == pytest.approx(30, rel=0.06)
