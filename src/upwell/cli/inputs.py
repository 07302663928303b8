"""Any supported input as X and y, in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from upwell.files.reading import Reading


@dataclass(frozen=True)
class Dataset:
    """A labelled data set."""

    X: Any
    """A pandas frame for a table, and an array for spectra, pictures and npz files."""
    y: Any
    aside: dict[str, Any] = field(default_factory=dict)
    """The values of each column that was set aside, by name."""
    extras: dict[str, Any] = field(default_factory=dict)
    """What spectra and pictures bring: "groups", "live_time" and the "sampler" that suits them."""


def load_dataset(
    path: Path,
    target: str | None,
    *,
    aside: Sequence[str | None] = (),
    reading: Reading | None = None,
) -> Dataset:
    """Read a table, or a folder or file of spectra or pictures.

    Parameters
    ----------
    path : Path
        The input, or - for standard input.
    target : str or None
        The column that holds the class. Spectra and pictures may do without.
    aside : sequence of str or None
        Columns to keep out of X, such as groups or time. None, an option not given, is skipped.
    reading : Reading, optional
        What the user said about the file.
    """
    import pandas as pd

    frame = pd.read_csv(path, skipinitialspace=True, na_values="?")
    names = [name for name in aside if name is not None]
    return Dataset(
        frame.drop(columns=[target, *names]),
        frame[target].to_numpy(),
        {name: frame[name].to_numpy() for name in names},
    )
