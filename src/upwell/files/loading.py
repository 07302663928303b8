"""Any input that the command reads, as X and y in memory."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from upwell.domains.registry import domain_named, find_domain
from upwell.files.formats import open_source
from upwell.files.media import is_media, open_media
from upwell.files.multilabel import label_marks_in
from upwell.files.reading import Reading
from upwell.files.table import TableFile, with_columns
from upwell.runtime.types import Indices
from upwell.synthesis.domain import Domain
from upwell.tables.labels import Labels, check_classes
from upwell.tables.names import named_like_id
from upwell.tables.provenance import find_new_rows
from upwell.tables.table import labelled

if TYPE_CHECKING:
    from upwell.files.media_sets import PictureSet, SpectrumSet


@dataclass(frozen=True)
class Dataset:
    """A labelled data set, as `load_dataset` returns it.

    Attributes
    ----------
    X : pandas.DataFrame, ndarray or sparse matrix
        A frame for a table, an array for spectra, pictures and npz, and sparse for libsvm.
    y : ndarray or pandas.DataFrame
        The class of each row, or a column of 0 and 1 for each of several labels.
    aside : dict
        The values of each column that was set aside, by name.
    column_kinds : dict
        The kinds that the user or the file states, as samplers and `compare` take them.
    groups : ndarray or None
        Which spectra come from one file.
    per_row : dict
        Further values per row, such as "live_time".
    domain : str or TimeSeries
        The kind of data where it is stated or the input shows it, and otherwise "auto".
    origin : object
        What was read, from which `train_file` learns how later files will be written.
    """

    X: Any
    y: Any
    aside: dict[str, NDArray[Any]] = field(default_factory=dict)
    column_kinds: dict[Hashable, str] = field(default_factory=dict)
    groups: NDArray[Any] | None = None
    per_row: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    domain: str | Domain = "auto"
    origin: "TableFile | PictureSet | SpectrumSet | None" = field(default=None, repr=False)

    @property
    def table(self) -> Any:
        """`X` for a study or a model, which then names an array's columns as the file does."""
        array = self.origin.source.array if isinstance(self.origin, TableFile) else None
        return labelled(self.X, array.names if array else ())


def load_dataset(
    path: str | os.PathLike[str],
    target: str | None = None,
    *,
    aside: Sequence[str | None] = (),
    **options: Any,
) -> Dataset:
    """Read a table, or a file or folder of spectra or pictures, as the command does.

    Rows that upwell made are left out where the file marks them. A table that has no marks, but
    is laid out like a resampled one, is refused.

    Parameters
    ----------
    path : str or path
        The input, or "-" for standard input.
    target : str, optional
        The column that holds the class, by name or by its position from 1. Folders, npz, libsvm
        and ARFF files name their own. "a,b,c" names a column of 0 and 1 for each of several labels.
    aside : sequence of str
        Columns to keep out of X, such as groups or time. None is skipped.
    **options
        The command's options for reading: `separator`, `encoding`, `header`, `decimal`,
        `date_format`, `missing`, `sheet`, `text`, `column_kinds`, `all_real`, `domain`,
        `time_axis` and `channels`.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> import pathlib, tempfile, upwell
    >>> path = pathlib.Path(tempfile.mkdtemp(), "doses.csv")
    >>> _ = path.write_text("dose;outcome\\n1,5;well\\n2,25;ill\\n?;well\\n")
    >>> data = upwell.load_dataset(path, "outcome")
    >>> data.X["dose"].tolist(), data.y.tolist()
    ([1.5, 2.25, nan], ['well', 'ill', 'well'])
    """
    path, reading = Path(path), Reading(**options)
    names = [name for name in aside if name is not None]
    if is_media(path):
        return _load_media(path, target, names, reading)
    with open_source(path, reading, target) as source:
        file = TableFile(source, target, reading)
        stored = pa.concat_tables(file.batches())
    return dataset_of(file, stored, np.arange(len(stored)), names)


def dataset_of(
    file: TableFile, stored: pa.Table, positions: Indices, aside: Sequence[str], check: bool = True
) -> Dataset:
    """The file's rows at `positions`, from which it learns its notations.

    `check` refuses rows that are laid out like a resampled table.
    """
    columns, reading = {name: file.find(name) for name in aside}, file.reading
    typed, source = file.read(stored, positions), file.source
    y: Any = file.labels(typed)
    check_classes(Labels.read(y).counts, file.target)
    kinds = {name: kind for name, kind in file.column_kinds.items() if name not in columns.values()}
    if source.array:
        X = source.array.gather(typed)
    else:
        X = file.features(with_columns(typed, _with_marks(file)), list(columns.values()))
        X = X.to_pandas(date_as_object=False, ignore_metadata=True)
        # An index that is an id may set the groups. Arrow names one that had no name `__index`.
        if ids := [n for n in source.carried if named_like_id(n) and not n.startswith("__index")]:
            X = X.set_index([pd.Index(typed[name].to_numpy(), name=name) for name in ids])
        kinds = {name: kind for name, kind in kinds.items() if name in X}
    if check and not reading.all_real and (found := find_new_rows(X, y, positions)):
        raise ValueError(
            f"The input looks resampled: from data row {found[1] + 1:,} on, class {found[0]!r} is "
            "laid out as `upwell resample` writes new rows, and scores on synthetic rows are too "
            "good to be true. Give the original file, or pass --all-real if every row is real."
        )
    if file.label_sets:
        labels = list(map(str, file.label_sets.names))
        y = pd.DataFrame(label_marks_in(stored, labels).astype(np.int8), columns=labels)
    aside_values = {name: typed[column].to_numpy() for name, column in columns.items()}
    domain = stated_domain(reading)
    if domain == "auto" and X.ndim > 2 and (kind := find_domain(X).name) != "table":
        domain = kind
    return Dataset(X, y, aside_values, kinds, domain=domain, origin=file)


def stated_domain(reading: Reading) -> str | Domain:
    """The `domain=` that the options for reading ask for."""
    layout = {"time_axis": reading.time_axis, "channels": reading.channels}
    series = layout != dict.fromkeys(layout) and domain_named(reading.domain, **layout)
    return series or reading.domain or "auto"


def _with_marks(file: TableFile) -> dict[str, pa.Array]:
    """Columns with marks such as "<5" stay text, with their numbers in plain notation."""
    return {
        name: pc.coalesce(each.values.cast(pa.string()), each.notation.cells(each.texts))
        for name, each in file.written.items()
        if each.notation.marks
    }


def _load_media(path: Path, target: str | None, aside: list[str], reading: Reading) -> Dataset:
    if reading != Reading():
        raise ValueError("The options for reading a table do not apply to spectra and pictures.")
    media = open_media(path, target)
    known = {"groups": media.groups, **media.per_row}
    for name in aside:
        if known.get(name) is None:
            raise ValueError(f"Spectra and pictures have no column {name!r}.")
    values = {name: np.asarray(known[name]) for name in aside}
    return Dataset(media.X, media.y, values, {}, media.groups, media.per_row, media.domain, media)
