"""A model and a file of new rows in, and the same rows with predictions out."""

import os
import warnings
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.special import logsumexp

from upwell.detection.new_media import CELLS, NewMedia
from upwell.detection.new_table import NewTable, open_new_table
from upwell.distributed.streaming import Advance, Stage
from upwell.files.atomic import check_output
from upwell.files.class_folders import PICTURE_SUFFIXES, TEXT_SUFFIXES
from upwell.files.formats import check_room, output_format, write_table
from upwell.files.libsvm import SparseRows
from upwell.files.media import is_media
from upwell.files.output import Misfit, Output
from upwell.files.reading import STANDARD_STREAM, Reading
from upwell.files.source import MOST_COLUMNS
from upwell.models.rare.classifier import RareClassifier
from upwell.models.rare.lazy import class_suffixes, free_prefix
from upwell.models.saved.model import load_model
from upwell.runtime.types import Floats, Indices
from upwell.synthesis.multilabel import NO_LABEL
from upwell.tables.notations.numerals import decimal_marks

_Scored = tuple[pa.Table, Indices, Floats]
"""Rows as they are stored, their positions, and log probabilities by model and class."""
_MOST_REASONS, _LEAST_OF_STRONGEST = 3, 0.25


def predict_file(
    model: RareClassifier | str | os.PathLike[str],
    path: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    top: int | None = None,
    explain: bool = False,
    false_alarm_rate: float | None = None,
    format: str | None = None,
    progress: Stage | None = None,
    **options: Any,
) -> dict[Hashable, int]:
    """Write a file's rows as they are, with a model's predictions, as `upwell predict` does.

    The new columns are `prediction` and `probability`, which is that of the rarer class. With
    more than two classes there is a `probability_<class>` for each. So there is with several
    labels, and `prediction` then lists a row's labels, as in "a; b".

    Parameters
    ----------
    model : RareClassifier, str or path
        A fitted model, or its file.
    path, output : str or path
        A table, or a file or folder of spectra or pictures. "-" is standard input or output.
        CSV and Parquet are streamed.
    top : int, optional
        Write only this many rows: those least likely to be of the largest class, in that order.
    explain : bool, default=False
        Add `explanation`, which names the columns that raised each alarm.
    false_alarm_rate : float, optional
        In place of the model's own.
    format : {"csv", "tsv", "parquet", "xlsx", "npz"}, optional
        The output's format, if its suffix does not say. The default is the input's.
    progress : callable, optional
        As for `resample_file`.
    **options
        The options for reading, as for `load_dataset`.

    Returns
    -------
    dict
        How many of the input's rows were predicted as each class.

    Examples
    --------
    >>> import pathlib, tempfile, pandas as pd, upwell
    >>> X, y = pd.DataFrame({"heat": [1.0, 1.2, 0.9, 1.1, 5.0]}), ["ok"] * 4 + ["fault"]
    >>> model = upwell.RareClassifier(random_state=0).fit(X, y)
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> _ = (folder / "new.csv").write_text("unit;heat\\nA;1,0\\nB;6,5\\n")
    >>> upwell.predict_file(model, folder / "new.csv", folder / "out.csv")
    {'fault': 1, 'ok': 1}
    """
    path, output, reading = Path(path), Path(output), Reading(**options)
    stage = progress or (lambda name, rows: lambda done: None)
    if reading.column_kinds:
        raise ValueError("The model fixes each column's kind. Give --kind to `upwell train`.")
    if top is not None and top < 1:
        raise ValueError(f"top must be 1 or more, not {top}.")
    if output != STANDARD_STREAM:
        check_output(output, path, *([] if isinstance(model, RareClassifier) else [Path(model)]))
    if (format := output_format(output, format)) == "libsvm":
        raise ValueError("libsvm has no place for predictions. Write CSV or Parquet.")
    model = copy(model) if isinstance(model, RareClassifier) else load_model(model)
    if false_alarm_rate is not None:
        model.set_params(false_alarm_rate=false_alarm_rate)
    stage("Reading", None)
    with _opened(model, path, reading) as new:
        writer = _Writer(model, new, format or new.source.format.replace("libsvm", "csv"))
        check_room(output, writer.format, min(new.rows or 0, top or 2**63), len(new.source.schema))
        try:
            writer.write(output, top, explain, stage("Predicting", new.rows))
        except Misfit:
            assert writer.typed is not None
            writer.typed.allow_for_all_rows()
            writer.write(output, top, explain, stage("Predicting", new.rows))
    classes = dict.fromkeys([] if model._members else model.classes_.tolist(), 0)
    return classes | dict(writer.counts.most_common())


@contextmanager
def _opened(model: RareClassifier, path: Path, reading: Reading) -> Iterator[NewTable | NewMedia]:
    layout, suffix = model._models()[0].layout_, path.suffix.lower()
    if is_media(path) or suffix in PICTURE_SUFFIXES or (layout.spectra and suffix in TEXT_SUFFIXES):
        if layout.columns:
            raise ValueError(f"The model was trained on a table, but {path} is not one.")
        if model._members:
            raise ValueError(f"A model of several labels takes a table or an npz, not {path}.")
        yield NewMedia(model, path)
    else:
        with open_new_table(model, path, reading) as table:
            yield table


class _Writer:
    def __init__(self, model: RareClassifier, new: NewTable | NewMedia, format: str) -> None:
        self.model, self.models, self.new, self.format = model, model._models(), new, format
        self.offsets = np.array([each.offsets_ for each in self.models])
        self.majority = np.array([each.majority_ for each in self.models])
        self.typed = Output(new.file, format) if isinstance(new, NewTable) else None
        self.source, self.counts = new.source, Counter[Hashable]()
        self.dropped = [] if self.typed else [CELLS]
        if isinstance(array := self.source.array, SparseRows) and len(array.indices) > MOST_COLUMNS:
            warnings.warn("The features are too many to write, and are left out.", stacklevel=3)
            self.source, self.dropped = replace(self.source, array=None), ["X"]

    def write(self, output: Path, top: int | None, explain: bool, advance: Advance) -> None:
        scored = self._scored(advance)
        parts = scored if top is None else [self._likeliest(scored, top)]
        write_table(output, self.format, (self._rows(*p, explain) for p in parts), self.source)

    def _scored(self, advance: Advance) -> Iterator[_Scored]:
        self.counts.clear()
        for stored in self.new.batches():
            rows = self.counts.total() + np.arange(len(stored))
            X, per_row = self.new.features(stored, rows)
            logs = np.stack([each.predict_log_proba(X, **per_row) for each in self.models], axis=1)
            self.counts.update(self._predicted(logs).tolist())
            advance(len(stored))
            yield stored, rows, logs
        if not self.counts:
            raise ValueError("The input holds nothing to predict.")

    def _likeliest(self, scored: Iterator[_Scored], top: int) -> _Scored:
        best, common = None, np.arange(self.offsets.shape[1]) == self.majority[:, None]
        for stored, rows, logs in scored:
            if best is not None:
                stored = pa.concat_tables([best[0], stored])
                rows, logs = np.append(best[1], rows), np.vstack([best[2], logs])
            # Log odds tell apart rows whose probabilities all round to 1.
            odds = logsumexp(logs, axis=2, b=~common) - logs[:, common]
            kept = np.argsort(-odds.max(axis=1), kind="stable")[:top]
            best = stored.take(kept), rows[kept], logs[kept]
        assert best is not None
        return best

    def _predicted(self, logs: Floats) -> NDArray[Any]:
        codes = (logs + self.offsets).argmax(axis=2)
        if not self.model._members:
            return self.model.classes_[codes[:, 0]]
        always = [str(name) for name, each in self.model._members.items() if each is True]
        names = np.array(list(map(str, self.model.per_label_)))
        sets, which = np.unique(codes > 0, axis=0, return_inverse=True)
        return np.array(["; ".join([*always, *names[each]]) or NO_LABEL for each in sets])[which]

    def _rows(self, stored: pa.Table, rows: Indices, logs: Floats, explain: bool) -> pa.Table:
        if self.model._members:
            columns = {
                f"probability_{n}": logs[:, j, 1] for j, n in enumerate(self.model.per_label_)
            }
        else:
            suffixes = class_suffixes(self.model)
            columns = {f"probability{end}": logs[:, 0, code] for end, code in suffixes.items()}
        added = {"prediction": pa.array(self._predicted(logs))}
        added |= {name: self._spelled(np.exp(each)) for name, each in columns.items()}
        if explain:
            alarms = (logs + self.offsets).argmax(axis=2) != self.majority
            names = [f"_{n}" for n in self.model.per_label_] if self.model._members else [""]
            for name, model, own in zip(names, self.models, alarms.T, strict=True):
                added[f"explanation{name}"] = self._reasons(
                    model, stored, rows, np.flatnonzero(own)
                )
        table = (self.typed.real_rows(stored) if self.typed else stored).drop_columns(self.dropped)
        prefix = free_prefix(table.column_names, added)
        for name, cells in added.items():
            table = table.append_column(prefix + name, cells)
        return table

    def _spelled(self, probabilities: Floats) -> pa.Array:
        """With a decimal comma, in a text file that has them."""
        numbers = pa.array(probabilities)
        written = self.typed.file.written.values() if self.typed else ()
        if self.format in ("csv", "tsv") and decimal_marks([w.notation for w in written]) == {","}:
            return pc.replace_substring(numbers.cast(pa.string()), ".", ",")
        return numbers

    def _reasons(
        self, model: RareClassifier, stored: pa.Table, rows: Indices, alarms: Indices
    ) -> pa.Array:
        reasons = np.full(len(stored), None)
        if len(alarms):
            X, per_row = self.new.features(stored.take(alarms), rows[alarms])
            for row, effects in zip(alarms, model.explain(X, **per_row), strict=True):
                least = _LEAST_OF_STRONGEST * max(effects.values(), default=0)
                names = [str(name) for name, effect in effects.items() if effect >= least]
                reasons[row] = "; ".join(names[:_MOST_REASONS]) or None
        return pa.array(reasons, pa.string())
