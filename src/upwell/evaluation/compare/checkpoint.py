"""Finished predictions on disk, each under a digest of everything that went into it."""

import sys
import uuid
import zipfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from pickle import PicklingError

import joblib
import numpy as np
from sklearn.base import BaseEstimator

from upwell.models.arguments import parts
from upwell.runtime.types import Floats
from upwell.scoring.metrics import Codes

PATTERN = "upwell-*.npz"
# The baselines import it only when they run, so no estimator shows its version.
_IMBLEARN = [each.version for each in metadata.distributions(name="imbalanced-learn")]


@dataclass(frozen=True)
class Prediction:
    """What one fitted model says about one split's test rows."""

    predicted: Codes
    scores: Floats
    probabilities: bool


@dataclass(frozen=True)
class Checkpoint:
    """A folder of predictions. They are plain arrays, so loading one runs no code."""

    folder: Path

    def load(self, key: str) -> Prediction | None:
        """The prediction, or None if it is absent or damaged."""
        try:
            with self._path(key).open("rb") as file, np.load(file, allow_pickle=False) as saved:
                return Prediction(saved["predicted"], saved["scores"], bool(saved["probabilities"]))
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None

    def save(self, key: str, prediction: Prediction) -> None:
        """A file that an interruption cuts short fails its checksum, and counts as absent."""
        self.folder.mkdir(parents=True, exist_ok=True)
        np.savez(self._path(key), **vars(prediction))

    def discard(self) -> None:
        """Delete the predictions, and the folder if it held nothing else."""
        for path in self.folder.glob(PATTERN):
            path.unlink()
        if self.folder.is_dir() and not any(self.folder.iterdir()):
            self.folder.rmdir()

    def _path(self, key: str) -> Path:
        return self.folder / PATTERN.replace("*", key)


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
