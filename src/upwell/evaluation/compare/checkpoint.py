"""Finished predictions on disk, each under a digest of everything that went into it."""

import hashlib
import io
import pickle
import sys
import uuid
import zipfile
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

import upwell
from upwell.runtime.types import Floats
from upwell.scoring.metrics import Codes

PATTERN = "upwell-*.npz"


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


def digest(*things: Any) -> str:
    """A digest of values, and of the version and source file of every class and function in them.

    What cannot be pinned down, such as a lambda or a class typed into a notebook, gets a digest
    that never comes again: it is run afresh rather than trusted.
    """
    stream = io.BytesIO()
    try:
        _Describer(stream).dump((things, _own_source()))
    except (pickle.PicklingError, TypeError, ValueError, AttributeError, RecursionError):
        return uuid.uuid4().hex
    return hashlib.sha256(stream.getbuffer()).hexdigest()[:32]


class _Describer(pickle.Pickler):
    """Pickle serves only to walk the objects. The bytes are hashed, never stored or loaded."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.described: dict[Any, str] = {}
        # Without the memo, equal values give equal bytes whether or not they are one object.
        self.fast = True

    def persistent_id(self, obj: Any) -> str | None:
        if not isinstance(obj, type | FunctionType):
            return None
        if "<" in obj.__qualname__:
            raise pickle.PicklingError
        if obj not in self.described:
            lineage = obj.__mro__ if isinstance(obj, type) else [obj]
            self.described[obj] = repr(
                [(k.__module__, k.__qualname__, _source(k.__module__), _loaded(k)) for k in lineage]
            )
        return self.described[obj]


def _loaded(definition: Any) -> list[Any]:
    """The code in memory, which differs from the file's if that was edited after the import."""
    members = [definition, *vars(definition).values()]
    codes = [member.__code__ for member in members if isinstance(member, FunctionType)]
    return [
        (
            code.co_code,
            code.co_names,
            [c for c in code.co_consts if isinstance(c, int | float | str)],
        )
        for code in codes
    ]


def _source(module: str) -> str:
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:
        return sys.version
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None or not Path(file).is_file():
        raise pickle.PicklingError
    version = getattr(sys.modules.get(package), "__version__", "")
    return f"{version} {hashlib.sha256(Path(file).read_bytes()).hexdigest()}"


@cache
def _own_source() -> list[str]:
    files = sorted(Path(upwell.__file__).parent.rglob("*.py"))
    source = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    # The baselines import imbalanced-learn only when they run, so no object names it.
    return [source, *(_version(name) for name in ("imbalanced-learn", "scikit-learn"))]


def _version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return ""
