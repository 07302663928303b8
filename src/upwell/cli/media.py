"""Spectra and pictures as the commands' input. Importing this module loads nothing heavy."""

import zipfile
from pathlib import Path
from typing import Any

from upwell.files.class_folders import (
    INSTRUMENT_SUFFIXES,
    PICTURE_SUFFIXES,
    SPECTRUM_SUFFIXES,
    files_by_class,
)


def is_media(path: Path) -> bool:
    """Whether `path` is a folder, a spectrum file or an npz of spectra."""
    path = Path(path)
    if path.is_dir():
        return True
    if path.suffix.lower() == ".npz" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return "counts.npy" in archive.namelist() and "X.npy" not in archive.namelist()
    return path.suffix.lower() in INSTRUMENT_SUFFIXES


def load_media(path: Path, target: str | None = None) -> tuple[Any, Any, dict[str, Any]]:
    """X, y, and what else is known: "sampler", and perhaps "groups" and "live_time"."""
    media = _open(Path(path), target)
    return media.X, media.y, media.extras()


def resample_media(
    path: Path,
    output: Path,
    *,
    target: str | None = None,
    method: str | None = None,
    sampling_strategy: Any = "auto",
    random_state: int | None = None,
    **settings: Any,
) -> Any:
    """Write the real spectra or pictures and new ones to `output`. Returns the fitted sampler."""
    from upwell.cli.methods import make_sampler

    path, output = Path(path), Path(output)
    _check_destination(path, output)
    media = _open(path, target)
    sampler = make_sampler(
        method or media.method,
        sampling_strategy=sampling_strategy,
        random_state=random_state,
        **settings,
    )
    media.resample(sampler, output)
    return sampler


def _open(path: Path, target: str | None) -> Any:
    from upwell.cli.media_pictures import PictureSet
    from upwell.cli.media_spectra import SpectrumSet

    if not path.is_dir():
        return SpectrumSet(path, target)
    known = PICTURE_SUFFIXES | SPECTRUM_SUFFIXES
    classes = files_by_class(path, lambda file: file.suffix.lower() in known)
    if not classes:
        raise ValueError(
            f"{path} holds no pictures or spectra. A folder needs one subfolder of them per class."
        )
    # Spectra often lie beside their plots, and pictures beside an index or annotations.
    suffixes = [file.suffix.lower() for file in classes]
    pictures = sum(suffix in PICTURE_SUFFIXES for suffix in suffixes)
    instruments = any(suffix in INSTRUMENT_SUFFIXES - {".xml"} for suffix in suffixes)
    if pictures and not instruments and not _mostly_spectra(classes, pictures):
        if target is not None:
            raise ValueError("Pictures take their class from their subfolder. Leave out --target.")
        return PictureSet(path)
    return SpectrumSet(path, target)


def _mostly_spectra(files: dict[Path, str | None], pictures: int) -> bool:
    from upwell.files.spectra import read_spectra

    others = [file for file in files if file.suffix.lower() in SPECTRUM_SUFFIXES]
    if len(others) < pictures:
        return False
    try:
        # A .txt file may be a note, so any other is the better witness.
        read_spectra(min(others, key=lambda file: file.suffix.lower() == ".txt"))
    except (ValueError, ImportError):
        return False
    return True


def _check_destination(path: Path, output: Path) -> None:
    from upwell.files.atomic import check_output

    if str(output) == "-":
        raise ValueError("Spectra and pictures cannot go to standard output. Name one with -o.")
    check_output(output, path)
    if output.is_dir() and any(output.iterdir()):
        raise ValueError(f"The folder {output} is not empty. Name a new or empty folder.")
    if path.is_dir() and output.resolve().is_relative_to(path.resolve()):
        raise ValueError(f"The output {output} is inside the input, where it would pass for data.")
