"""Finished predictions on disk, each under a digest of everything that went into it."""

import sys
import uuid
import zipfile
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from pickle import PicklingError
from typing import NamedTuple

import joblib
import numpy as np
from sklearn.base import BaseEstimator

from upwell.models.arguments import parts
from upwell.runtime.types import Floats
from upwell.scoring.metrics import Codes

PATTERN = "upwell-*.npz"
# The baselines import it only when they run, so no estimator shows its version.
_IMBLEARN = [each.version for each in metadata.distributions(name="imbalanced-learn")]


class Prediction(NamedTuple):
    """What one fitted model says about one split's test rows."""

    predicted: Codes
    scores: Floats
    probabilities: bool


def remembered(
    folder: Path | None, key: str, predict: Callable[[], Prediction | str]
) -> Prediction | str:
    """The prediction that `folder` holds, or else a new one. Loading plain arrays runs no code."""
    if folder is None:
        return predict()
    path = folder / PATTERN.replace("*", key)
    # A file that an interruption cut short fails its checksum, and counts as absent.
    damaged = OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile
    with suppress(*damaged), path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
        return Prediction(saved["predicted"], saved["scores"], bool(saved["probabilities"]))
    if isinstance(answer := predict(), Prediction):
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(path, **answer._asdict())
    return answer


def discard(folder: Path) -> None:
    """Delete the predictions, and the folder if it held nothing else."""
    for path in folder.glob(PATTERN):
        path.unlink()
    with suppress(OSError):
        folder.rmdir()


def digest(*values: object, estimator: BaseEstimator | None = None) -> str:
    """A digest of values, and of an estimator with the versions of the code that it runs.

    What cannot be pinned down, such as a lambda or a class typed into a notebook, gets a digest
    that never comes again: it is run afresh rather than trusted.
    """
    modules = {getattr(part, "__module__", None) or "builtins" for part in parts(estimator)}
    versions = [_version(name) for name in sorted({*modules, "numpy", "sklearn"})]
    try:
        return joblib.hash((values, estimator, versions, _IMBLEARN), "sha1")
    except (PicklingError, TypeError, AttributeError):
        return uuid.uuid4().hex


def _version(module: str) -> str | bytes:
    """The version of the module's package. For the user's own module, its source stands in."""
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:
        return sys.version
    if version := getattr(sys.modules.get(package), "__version__", None):
        return str(version)
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return file.read_bytes() if file.is_file() else uuid.uuid4().hex
