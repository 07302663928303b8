"""Spectra and pictures as a labelled data set. Importing this module loads nothing heavy."""

import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from upwell.files.class_folders import (
    INSTRUMENT_SUFFIXES,
    PICTURE_SUFFIXES,
    SPECTRUM_SUFFIXES,
    ClassFolder,
    walk,
)

if TYPE_CHECKING:
    from upwell.files.media_sets import PictureSet, SpectrumSet

_MEDIA_SUFFIXES = PICTURE_SUFFIXES | SPECTRUM_SUFFIXES


def is_media(path: Path) -> bool:
    """Whether `path` is a spectrum file, an npz of spectra, or a folder other than of Parquet."""
    if path.is_dir():
        parquet = False
        for file in walk(path):
            if file.parent != path and file.suffix.lower() in _MEDIA_SUFFIXES:
                return True
            parquet |= file.suffix.lower() in (".parquet", ".parq", ".pq")
        return not parquet
    if path.suffix.lower() == ".npz" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return "counts.npy" in archive.namelist() and "X.npy" not in archive.namelist()
    return path.suffix.lower() in INSTRUMENT_SUFFIXES


def open_media(path: Path, target: str | None = None) -> "PictureSet | SpectrumSet":
    """The real pictures or spectra at `path`. `target` names the field with a spectrum's class."""
    from upwell.files.media_sets import PictureSet, SpectrumSet
    from upwell.files.spectra import SpectrumReader

    folder = ClassFolder(path) if path.is_dir() else None
    reader = SpectrumReader(path, folder)
    if folder is None:
        return SpectrumSet(reader, target)
    files = folder.select(lambda file: file.suffix.lower() in _MEDIA_SUFFIXES)
    if not files:
        raise ValueError(
            f"{path} holds no pictures or spectra. A folder needs one subfolder of them per class."
        )
    # Spectra often lie beside their plots, and pictures beside an index or annotations.
    others = [file for file in files if file.suffix.lower() in SPECTRUM_SUFFIXES]
    instruments = {file.suffix.lower() for file in others} & INSTRUMENT_SUFFIXES - {".xml"}
    # A .txt file may be a note, so any other is the better witness.
    others.sort(key=lambda file: file.suffix.lower() == ".txt")
    certain = instruments or len(others) == len(files)
    if certain or (2 * len(others) >= len(files) and reader.can_read(others[0])):
        return SpectrumSet(reader, target)
    if target is not None:
        raise ValueError("Pictures take their class from their subfolder. Leave out --target.")
    return PictureSet(path)
