import pickle
import subprocess
import sys
from itertools import islice

import numpy as np
import pandas as pd
import pytest

from upwell import Oversampler, iter_batches

rng = np.random.default_rng(0)
y = np.repeat(["a", "b", "c"], [90, 6, 3])
X = rng.normal(size=(99, 4, 4)).astype(np.float32)


def test_batches_are_balanced_and_fresh_and_use_every_real_row():
    batches = list(islice(iter_batches(X, y, 10, random_state=0), 31))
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
    with pytest.raises(ValueError, match="n_batches"):
        iter_batches(X, y, n_batches=0)
    with pytest.raises(ValueError, match="sample_weight"):
        iter_batches(X, y, sample_weight=[1, 2])
    with pytest.raises(ValueError, match="live_time"):
        iter_batches(X, y, with_live_time=True)


def joined(batches):
    return [np.concatenate(part) for part in zip(*batches, strict=True)]


@pytest.mark.parametrize("strategy", [0.2, "minority", {"b": 30}])
def test_classes_mix_as_in_the_resampled_table(strategy):
    sampler = Oversampler(sampling_strategy=strategy, random_state=0)
    sizes = np.unique(sampler.fit_resample(X, y)[1], return_counts=True)[1]
    labels = joined(iter_batches(X, y, 50, sampler=sampler, n_batches=40))[1]
    shares = np.unique(labels, return_counts=True)[1] / 2000
    assert shares == pytest.approx(sizes / sizes.sum(), abs=0.005)


def test_each_row_has_its_own_weight_or_its_parents():
    frame = pd.DataFrame({"x": X[:, 0, 0], "row": np.arange(99)})
    sampler = Oversampler(column_kinds={"row": "id"}, random_state=0)
    stream = iter_batches(frame, y, sampler=sampler, sample_weight=np.arange(99) / 2)
    rows, _, weights = next(stream)
    assert np.array_equal(weights, rows["row"] / 2)


def test_one_minority_row_gives_rows_that_differ():
    rows, labels = joined(
        iter_batches(X[:91].reshape(91, -1)[:, :5], y[:91], n_batches=60, random_state=0)
    )
    new = rows[(labels == "b") & (rows != X[90].ravel()[:5]).any(axis=1)]
    assert len(np.unique(new, axis=0)) == len(new) > 1800


def test_a_started_stream_can_be_sent_to_a_worker():
    first = next(stream := iter_batches(X, y, random_state=0))
    assert np.array_equal(next(pickle.loads(pickle.dumps(stream)))[0], first[0])


@pytest.mark.xdist_group("torch")
@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*multi-threaded")
@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (2, True)])
def test_a_data_loaders_workers_and_epochs_repeat_nothing(workers, persistent):
    torch = pytest.importorskip("torch")
    stream = iter_batches(X[:96], (y[:96] == "b") * 1, 18, n_batches=10, random_state=0)
    loader = torch.utils.data.DataLoader(
        stream, batch_size=None, num_workers=workers, persistent_workers=persistent
    )
    (first, labels), (second, later_labels) = joined(loader), joined(loader)
    assert len(first) == len(second) == 180
    assert len(np.unique(first[labels == 0], axis=0)) == 90
    rare = np.concatenate([first[labels == 1], second[later_labels == 1]])
    new = rare[~(rare[:, None] == X).all(axis=(2, 3)).any(axis=1)]
    assert len(np.unique(new, axis=0)) == len(new) > 150
    assert next(iter(loader))[0].dtype == torch.float32


@pytest.mark.xdist_group("torch")
def test_pytorch_is_never_imported_and_may_come_later():
    pytest.importorskip("torch")
    program = """
import sys, numpy as np, upwell
stream = upwell.iter_batches(np.random.rand(42, 3), np.arange(42) < 2, 8, random_state=0)
next(stream)
assert "torch" not in sys.modules
from torch.utils.data import DataLoader
batches = iter(DataLoader(stream, batch_size=None, num_workers=2))
common = [tuple(row) for _ in range(10) for X, y in [next(batches)] for row in X[~y].tolist()]
assert len(set(common)) == 40, "the workers share out the real rows"
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=300)


def test_a_stream_has_a_length_unless_it_is_endless():
    rows, labels = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) < 4
    assert len(iter_batches(rows, labels, n_batches=7)) == 7
    with pytest.raises(TypeError, match="n_batches"):
        len(iter_batches(rows, labels))
