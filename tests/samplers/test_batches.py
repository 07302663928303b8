from itertools import islice

import numpy as np
import pandas as pd
import pytest

from upwell import iter_batches

rng = np.random.default_rng(0)
y = np.repeat(["a", "b", "c"], [90, 6, 3])
X = rng.normal(size=(99, 4, 4)).astype(np.float32)


def test_batches_are_balanced_and_fresh_and_use_every_real_row():
    batches = list(islice(iter_batches(X, y, 10, random_state=0), 27))
    assert {(rows.shape, rows.dtype) for rows, _ in batches} == {((10, 4, 4), X.dtype)}
    assert all(
        sorted(np.unique(labels, return_counts=True)[1]) == [3, 3, 4] for _, labels in batches
    )
    rows, labels = (np.concatenate(part) for part in zip(*batches, strict=True))
    assert np.array_equal(np.unique(rows[labels == "a"], axis=0), np.unique(X[:90], axis=0))
    new = rows[~(rows[:, None] == X).all(axis=(2, 3)).any(axis=1)]
    assert len(np.unique(new, axis=0)) == len(new) > 150


def test_frames_come_as_frames_and_a_seed_repeats_them():
    frame = pd.DataFrame({"x": X[:, 0, 0], "label": y})
    streams = [iter_batches(frame, pd.Series(y), 2, random_state=1) for _ in range(2)]
    for (rows, labels), (again, _) in islice(zip(*streams, strict=True), 6):
        assert rows.equals(again) and rows.dtypes.equals(frame.dtypes)
        assert rows.index.equals(labels.index)


def test_bad_input_is_refused_before_the_first_batch():
    with pytest.raises(ValueError, match="batch_size"):
        iter_batches(X, y, 0)
