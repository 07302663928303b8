"""Folders with one subfolder per class, of spectra or of pictures."""

import re
from collections.abc import Collection
from pathlib import Path

PICTURE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
)
INSTRUMENT_SUFFIXES = frozenset({".n42", ".spe", ".chn", ".cnf", ".spc", ".pcf", ".xml"})
SPECTRUM_SUFFIXES = INSTRUMENT_SUFFIXES | {".csv", ".tsv"}


def list_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files of these kinds at any depth, with 2 before 10, and without the system's litter."""
    found = []
    # rglob does not enter linked folders, and a class is often a link.
    for path in sorted(folder.iterdir(), key=_natural):
        if path.name.startswith((".", "__MACOSX")):
            continue
        if path.is_dir():
            found += list_files(path, suffixes)
        elif path.suffix.lower() in suffixes:
            found.append(path)
    return found


def files_by_class(folder: Path, suffixes: Collection[str]) -> dict[Path, str | None]:
    """Each file's class: the name of its subfolder, or None if the folder has no classes.

    Where there are classes, files beside the subfolders (an index, a preview) belong to none.
    """
    parts = {path: path.relative_to(folder).parts for path in list_files(folder, suffixes)}
    in_classes: dict[Path, str | None] = {
        path: names[0] for path, names in parts.items() if len(names) > 1
    }
    return in_classes or dict.fromkeys(parts)


def _natural(path: Path) -> list[tuple[int, str]]:
    return [
        (int(run), run) if run.isdecimal() else (-1, run) for run in re.split(r"(\d+)", path.name)
    ]
