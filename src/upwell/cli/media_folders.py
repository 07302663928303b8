"""What the commands do alike for spectra and for pictures."""

import shutil
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def real_only(synthetic: NDArray[np.bool_], path: Path) -> NDArray[np.intp]:
    """The rows to use. Made-up rows must neither be scored on nor seed others."""
    if synthetic.all():
        raise ValueError(f"Everything in {path} is marked synthetic. Give the real data.")
    if synthetic.any():
        warnings.warn(
            f"{synthetic.sum():,} items in {path} are marked synthetic and were left out.",
            stacklevel=2,
        )
    return np.flatnonzero(~synthetic)


def copy_files(files: Iterable[str], source: Path, destination: Path) -> None:
    """Copy files byte for byte, each to the same place under `destination` as under `source`."""
    for file in dict.fromkeys(files):
        copy = destination / Path(file).relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def unused(path: Path) -> Path:
    """`path`, or a name like it if a real file has taken it."""
    while path.exists():
        path = path.with_stem(f"{path.stem}_")
    return path
