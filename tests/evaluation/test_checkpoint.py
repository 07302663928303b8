import importlib

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import FunctionTransformer

from upwell import Oversampler, compare
from upwell.evaluation.compare.checkpoint import digest, discard
from upwell.models.training import TrainingSet

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
y = np.arange(60) < 10


@pytest.fixture
def fits(monkeypatch):
    """Every fit so far. Setting `limit` interrupts the study after that many."""

    class Fits(list):
        limit = None

    done, fit = Fits(), TrainingSet.fit

    def counted(*arguments, **named):
        if len(done) == done.limit:
            raise KeyboardInterrupt
        done.append(arguments)
        return fit(*arguments, **named)

    monkeypatch.setattr(TrainingSet, "fit", counted)
    return done


def study(folder, **changes):
    options = {"X": X.copy(), "y": y, "samplers": [Oversampler()], "classifiers": GaussianNB()}
    return compare(**options | {"cv": StratifiedKFold(2)} | changes, checkpoint=folder).scores


def test_an_interrupted_study_fits_only_what_is_left(tmp_path, fits):
    expected, whole = study(None), len(fits)
    fits.clear()
    fits.limit = 7
    with pytest.raises(KeyboardInterrupt):
        study(tmp_path)
    fits.limit = None
    pd.testing.assert_frame_equal(study(tmp_path), expected)
    assert whole <= len(fits) <= whole + 4
    fits.clear()
    pd.testing.assert_frame_equal(study(tmp_path), expected)
    assert not fits


@pytest.mark.parametrize(
    "change",
    [
        {"X": X.mask(X.a[30] == X, 9.0)},
        {"y": np.roll(y, 1)},
        {"random_state": 1},
        {"cv": StratifiedKFold(2, shuffle=True, random_state=0)},
        {"column_kinds": {"a": "id"}},
        {"samplers": [Oversampler(sampling_strategy=0.5)]},
        {"classifiers": GaussianNB(var_smoothing=1.0)},
    ],
)
def test_a_change_never_reuses_stale_results(tmp_path, change):
    before, after = study(tmp_path), study(tmp_path, **change)
    assert not after.equals(before)
    pd.testing.assert_frame_equal(after, study(None, **change))


def test_damaged_files_are_fitted_again_and_other_files_are_left(tmp_path):
    expected = study(tmp_path)
    cut, pickled, *_ = sorted(tmp_path.iterdir())
    cut.write_bytes(cut.read_bytes()[:200])
    np.savez(pickled, predicted=np.array([{}]))
    pd.testing.assert_frame_equal(study(tmp_path), expected)
    (tmp_path / "mine.npz").touch()
    discard(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.npz"]


def test_edited_code_and_lambdas_get_new_digests(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = tmp_path / "own_sampler.py"
    source.write_text("class Sampler:\n    width = 1\n")
    module = importlib.import_module("own_sampler")
    before = digest(estimator=module.Sampler())
    assert digest(estimator=module.Sampler()) == before
    source.write_text("class Sampler:\n    width = 20\n")
    assert digest(estimator=importlib.reload(module).Sampler()) != before
    nameless = FunctionTransformer(lambda X: X)
    assert digest(estimator=nameless) != digest(estimator=nameless)
