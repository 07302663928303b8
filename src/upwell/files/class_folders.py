"""Folders with one subfolder per class, of spectra or of pictures."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from urllib.parse import quote

PICTURE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
)
INSTRUMENT_SUFFIXES = frozenset({".n42", ".spe", ".chn", ".cnf", ".spc", ".pcf", ".xml"})
TEXT_SUFFIXES = frozenset({".csv", ".tsv", ".txt"})
SPECTRUM_SUFFIXES = INSTRUMENT_SUFFIXES | TEXT_SUFFIXES
_SYSTEM_NAMES = frozenset({"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"})


def walk(folder: Path) -> Iterator[Path]:
    """The files at any depth, with 2 before 10, and without the system's litter."""
    # rglob does not enter linked folders, and a class is often a link.
    for path in sorted(folder.iterdir(), key=_natural):
        if not path.name.startswith(".") and path.name.lower() not in _SYSTEM_NAMES:
            yield from walk(path) if path.is_dir() else [path]


class ClassFolder:
    """A folder's files, each with its class: the name of its subfolder, or None."""

    def __init__(self, path: Path) -> None:
        self.path = path
        parts = {file: file.relative_to(path).parts for file in walk(path)}
        self.classes = {file: first if rest else None for file, (first, *rest) in parts.items()}

    def select(self, wanted: Callable[[Path], bool]) -> dict[Path, str | None]:
        """The wanted files. Those beside class folders (an index, a preview) are left out."""
        inside = [file for file, label in self.classes.items() if label and wanted(file)]
        return {file: self.classes[file] for file in inside or filter(wanted, self.classes)}

    def check_skipped(self, read: Mapping[Path, str | None], what: str) -> None:
        """Warn of the files that were not read, and refuse to lose a whole class."""
        skipped = [file for file in self.classes if file not in read]
        if None not in (labels := set(read.values())):
            skipped = [file for file in skipped if self.classes[file]]
            if lost := {str(self.classes[file]) for file in skipped} - labels:
                own = [file for file in skipped if self.classes[file] == min(lost)]
                raise ValueError(
                    f"The class folder {self.path / min(lost)} holds no {what} that can be read, "
                    f"only {_describe(own)}. Convert them, or move the folder out of {self.path}."
                )
        if skipped:
            warnings.warn(
                f"Skipped {_describe(skipped)} not readable as {what}, such as {skipped[0]}.",
                stacklevel=4,
            )


def folder_name(label: str) -> str:
    """A subfolder's name for a class from inside a file, which may hold even a slash."""
    name = "".join(c if c.isalnum() or c in " +-_.,()" else quote(c, safe="") for c in label)
    return f"_{name}" if not name or name.startswith(".") else name


def _describe(files: list[Path]) -> str:
    suffixes = sorted({path.suffix.lower() or "no suffix" for path in files})
    return f"{len(files):,} file{'s' * (len(files) != 1)} ({', '.join(suffixes)})"


def _natural(path: Path) -> list[tuple[int, str]]:
    return [(int(run) if run.isdecimal() else -1, run) for run in re.split(r"(\d+)", path.name)]
