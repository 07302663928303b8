"""Any supported input as X and y, in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from upwell.cli.media import is_media, load_media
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
    if is_media(path):
        return _load_media(path, target, [name for name in aside if name is not None])

    import pandas as pd
    import pyarrow as pa

    from upwell.files.formats import open_source
    from upwell.files.table import TableFile

    reading = reading or Reading()
    with open_source(path, reading, target) as source:
        file = TableFile(source, target, reading)
        columns = {name: file.find(name) for name in aside if name is not None}
        table = file.scan(pa.concat_tables)
    y = file.labels(table)
    file.check_classes(pd.Series(y).value_counts().to_dict())
    X = file.features(table, [*columns.values(), *source.carried])
    if isinstance(X, pa.Table):
        X = X.to_pandas(date_as_object=False, ignore_metadata=True)
    return Dataset(X, y, {name: table[column].to_numpy() for name, column in columns.items()})


def _load_media(path: Path, target: str | None, aside: list[str]) -> Dataset:
    X, y, extras = load_media(path, target)
    for name in aside:
        if name not in extras:
            raise ValueError(f"Spectra and pictures have no column {name!r}.")
    return Dataset(X, y, {name: extras[name] for name in aside}, extras)
