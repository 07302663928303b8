"""A zip of one JSON document and plain arrays, with a format version."""

import io
import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from upwell.files.atomic import atomic_write
from upwell.files.npz import write_arrays

Json = dict[str, Any]
Arrays = dict[str, NDArray[Any]]
Model = TypeVar("Model")

FORMAT, VERSION = "upwell model", 1
MOST_BYTES = 2**30
_DOCUMENT = "model.json"


class ModelFileError(ValueError):
    """A file that is no model, or a model that is damaged, too large or from a later release."""


def write_archive(path: Path, document: Json, arrays: Arrays) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, **document}, indent=1, allow_nan=False)
    with atomic_write(path) as draft:
        write_arrays(draft, arrays, compress=True)
        with zipfile.ZipFile(draft, "a") as archive:
            archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, zipfile.ZIP_DEFLATED)
            _check_size(path, archive)


def read_archive(path: Path, build: Callable[[Json, Arrays], Model]) -> Model:
    """What `build` makes of the file. Reading a member to its end checks its CRC-32."""
    foreign = ModelFileError(f"{path} is not a model. `upwell train` and `save` write those.")
    with path.open("rb") as stream:
        if stream.read(2) != b"PK":
            raise foreign
        try:
            archive = zipfile.ZipFile(stream)
            if _DOCUMENT not in archive.namelist():
                raise foreign
            _check_size(path, archive)
            document = json.loads(archive.read(_DOCUMENT))
            if not isinstance(document, dict) or document.get("format") != FORMAT:
                raise foreign
            if document["version"] > VERSION:
                raise ModelFileError(
                    f"{path} has the format version {document['version']}, and this release reads "
                    f"up to {VERSION}. Install a newer upwell."
                )
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), None, False)
                for name in archive.namelist()
                if name.endswith(".npy")
            }
            return build(document, arrays)
        except ModelFileError:
            raise
        except Exception as error:  # Damage surfaces as any error of zip, zlib, JSON or NumPy.
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise ModelFileError(
                f"{path} is damaged or incomplete ({cause}). Copy it again, or train again."
            ) from error


def _check_size(path: Path, archive: zipfile.ZipFile) -> None:
    size = sum(member.file_size for member in archive.infolist())
    if size > MOST_BYTES:
        raise ModelFileError(
            f"{path} unpacks to {size / 2**30:.1f} GB, and the limit for a model is "
            f"{MOST_BYTES / 2**30:.0f} GB."
        )
