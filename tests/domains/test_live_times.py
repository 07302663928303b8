import numpy as np
import pandas as pd
import pytest

from upwell import equally_long

Y = np.repeat([0, 1], [4000, 1000])
SECONDS = np.where(Y, 300.0, 60.0)


@pytest.fixture
def counts():
    return np.random.default_rng(0).poisson(SECONDS[:, None] * np.full(16, 0.5))


def test_a_cut_spectrum_is_poisson_at_the_shorter_time(counts):
    cut, seconds = equally_long(counts, SECONDS, Y)
    assert (seconds == 60).all() and np.array_equal(cut[Y == 0], counts[Y == 0])
    assert [cut[Y == 1].mean(), cut[Y == 1].var()] == pytest.approx([30, 30], rel=0.04)


def test_ids_and_text_are_not_cut(counts):
    others = {"row": np.arange(len(Y)), "sample_id": 7 * np.arange(len(Y)), "site": "north"}
    others["start"] = 1_700_000_000 + SECONDS.cumsum()
    cut = equally_long(pd.DataFrame(counts).add_prefix("c").assign(**others), SECONDS, Y)[0]
    assert all((cut[name] == values).all() for name, values in others.items())
    assert cut["c0"][Y == 1].mean() == pytest.approx(30, rel=0.04)


@pytest.mark.parametrize("seconds", [60, np.nan, np.where(Y, 57.0, 60.0)])
def test_like_or_unknown_times_change_nothing(counts, seconds):
    assert equally_long(counts, seconds, Y)[0] is counts
