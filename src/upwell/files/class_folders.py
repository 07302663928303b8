"""Folders with one subfolder per class, of spectra or of pictures."""

import re
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import quote

PICTURE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
)
INSTRUMENT_SUFFIXES = frozenset({".n42", ".spe", ".chn", ".cnf", ".spc", ".pcf", ".xml"})
TEXT_SUFFIXES = frozenset({".csv", ".tsv", ".txt"})
SPECTRUM_SUFFIXES = INSTRUMENT_SUFFIXES | TEXT_SUFFIXES
_SYSTEM_NAMES = frozenset({"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"})


def list_files(folder: Path) -> list[Path]:
    """The files at any depth, with 2 before 10, and without the system's litter."""
    found = []
    # rglob does not enter linked folders, and a class is often a link.
    for path in sorted(folder.iterdir(), key=_natural):
        if not path.name.startswith(".") and path.name.lower() not in _SYSTEM_NAMES:
            found += list_files(path) if path.is_dir() else [path]
    return found


def files_by_class(folder: Path, wanted: Callable[[Path], bool]) -> dict[Path, str | None]:
    """Each wanted file's class: the name of its subfolder, or None if the folder has no classes.

    Where there are classes, files beside the subfolders (an index, a preview) belong to none.
    """
    classes = {path: _class_of(path, folder) for path in list_files(folder) if wanted(path)}
    return {path: label for path, label in classes.items() if label is not None} or classes


def check_skipped(folder: Path, read: Mapping[Path, str | None], what: str) -> None:
    """Warn of the files that `files_by_class` passed over, and refuse to lose a whole class."""
    skipped = [path for path in list_files(folder) if path not in read]
    classes = set(read.values())
    if None not in classes:
        skipped = [path for path in skipped if _class_of(path, folder) is not None]
        for path in skipped:
            if (label := _class_of(path, folder)) not in classes:
                own = [other for other in skipped if _class_of(other, folder) == label]
                raise ValueError(
                    f"The class folder {folder / str(label)} holds no {what} that can be read, "
                    f"only {_describe(own)}. Convert them, or move the folder out of {folder}."
                )
    if skipped:
        warnings.warn(
            f"Skipped {_describe(skipped)} that cannot be read as {what}, such as {skipped[0]}.",
            stacklevel=3,
        )


def folder_name(label: str) -> str:
    """A subfolder's name for a class from inside a file, which may hold even a slash."""
    name = "".join(c if c.isalnum() or c in " +-_.,()" else quote(c, safe="") for c in label)
    return f"_{name}" if not name or name.startswith(".") else name


def _class_of(path: Path, folder: Path) -> str | None:
    first, *rest = path.relative_to(folder).parts
    return first if rest else None


def _describe(files: list[Path]) -> str:
    suffixes = sorted({path.suffix.lower() or "no suffix" for path in files})
    return f"{len(files):,} file{'s' * (len(files) != 1)} ({', '.join(suffixes)})"


def _natural(path: Path) -> list[tuple[int, str]]:
    return [
        (int(run), run) if run.isdecimal() else (-1, run) for run in re.split(r"(\d+)", path.name)
    ]
