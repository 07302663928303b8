import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import KFold, TimeSeriesSplit

from upwell.scoring.splits import make_splits, with_whole_groups


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.integers(2, 30), min_size=2, max_size=4), st.integers(2, 6))
def test_each_repeat_tests_every_row_once_with_classes_spread_evenly(sizes, folds):
    y = np.repeat(np.arange(len(sizes)), sizes)
    splits = make_splits(y, folds=folds, repeats=3)
    assert len(splits) == 3 * min(folds, *sizes)
    assert (np.bincount(np.concatenate([test for _, test in splits])) == 3).all()
    assert np.ptp([np.bincount(y[test]) for _, test in splits], axis=0).max() <= 1
    assert all(sorted([*train, *test]) == list(range(len(y))) for train, test in splits)


def test_groups_stay_on_one_side_and_both_sides_hold_every_class():
    groups = np.repeat([f"patient {i}" for i in range(12)], 5)
    y = np.zeros(60, int)
    y[[0, 1, 7, 8, 12]], y[[3, 31]] = 1, 2
    for train, test in make_splits(y, groups=groups, folds=5):
        assert not set(groups[train]) & set(groups[test])
        assert set(y[train]) == set(y[test]) == {0, 1, 2}


@pytest.mark.parametrize("rare", [4, 20])
def test_time_order_trains_on_the_past_and_keeps_equal_times_together(rare):
    rng = np.random.default_rng(0)
    time = pd.Series(pd.to_datetime(rng.integers(60, size=200), unit="D", utc=True))
    y, groups = np.arange(200) < rare, np.arange(200) % 150
    splits = make_splits(y, time=time, groups=groups)
    assert len(splits) >= 2
    for train, test in splits:
        assert time[train].max() < time[test].min()
        assert not set(groups[train]) & set(groups[test])
        assert y[train].any() and y[test].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [0, 1, 2, 3, 4, 4]}, "Class 'b' has only one group"),
        ({"groups": [0, 1]}, "one value for each of 6 rows"),
        ({"time": [0, 1, None, 3, 4, 5]}, "time is missing in row 2"),
        ({"time": [0, 0, 0, 0, 1, 1]}, "cannot be tested in time order"),
    ],
)
def test_impossible_splits_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        make_splits(list("aaaabb"), **options)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.integers(0, 12), min_size=8, max_size=60), st.integers(2, 4))
def test_regrouped_splits_share_no_group_and_keep_their_nature(labels, folds):
    groups = np.array(labels)
    partition, forward = (
        with_whole_groups(list(splitter(folds).split(groups)), groups)
        for splitter in (KFold, TimeSeriesSplit)
    )
    for train, test in partition + forward:
        assert not set(groups[train]) & set(groups[test])
    assert sorted(np.concatenate([test for _, test in partition])) == list(range(len(groups)))
    assert all(train.max(initial=0) < test.min() for train, test in forward)
