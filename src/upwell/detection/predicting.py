"""A model and a file of new rows in, and the same rows with predictions out."""

import os
import warnings
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upwell.detection.new_media import NewMedia
from upwell.detection.new_table import NewTable, open_new_table
from upwell.distributed.streaming import Stage
from upwell.files.atomic import check_output
from upwell.files.class_folders import PICTURE_SUFFIXES, TEXT_SUFFIXES
from upwell.files.formats import check_room, output_format, write_table
from upwell.files.media import is_media
from upwell.files.output import Misfit
from upwell.files.reading import STANDARD_STREAM, Reading
from upwell.models.predictions import Predictions, by_label, free_prefix
from upwell.models.rare.classifier import RareClassifier
from upwell.models.saved.model import load_model
from upwell.runtime.types import Indices

_Scored = tuple[pa.Table, Indices, Predictions]
"""Rows as they are stored, their positions, and what the model says of them."""
_MANY_ROWS, _ALARM_FACTOR, _ALARM_MARGIN = 100, 3, 0.05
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
    counts = Counter[Hashable]()

    def scored() -> Iterator[_Scored]:
        advance = stage("Predicting", new.rows)
        counts.clear()
        for stored in new.batches():
            rows = counts.total() + np.arange(len(stored))
            said = Predictions.of(model, *new.features(stored, rows))
            counts.update(said.names.tolist())
            advance(len(stored))
            yield stored, rows, said
        if not counts:
            raise ValueError("The input holds nothing to predict.")

    def write() -> None:
        parts = scored() if top is None else [_likeliest(scored(), top)]
        tables = (_with_predictions(model, new, part, explain) for part in parts)
        write_table(output, new.format, tables, new.source)

    with _opened(model, path, reading, format) as new:
        check_room(output, new.format, min(new.rows or 0, top or 2**63), len(new.source.schema))
        try:
            write()
        except Misfit:
            assert isinstance(new, NewTable)
            new.output.allow_for_all_rows()
            write()
    if None not in by_label(model):
        return dict(counts.most_common())
    _warn_of_many_alarms(model, counts)
    return dict.fromkeys(model.classes_.tolist(), 0) | dict(counts.most_common())


def _warn_of_many_alarms(model: RareClassifier, counts: Counter[Hashable]) -> None:
    """A changed unit, or a counter that has run on, shows in no single cell."""
    held_out, common = model.held_out_, model.classes_.tolist()[model.majority_]
    alarms = Predictions(model, held_out.logits).alarms
    expected = held_out.weights[alarms].sum() / held_out.weights.sum()
    share = 1 - counts[common] / counts.total()
    if counts.total() >= _MANY_ROWS and share > _ALARM_FACTOR * expected + _ALARM_MARGIN:
        warnings.warn(
            f"{share:.0%} of the rows raise an alarm, against {expected:.1%} in training. Unless "
            "rare cases are that common here, a column has changed. Explanations will name it.",
            stacklevel=3,
        )


def _opened(
    model: RareClassifier, path: Path, reading: Reading, format: str | None
) -> AbstractContextManager[NewTable | NewMedia]:
    layout, suffix = next(iter(by_label(model).values())).layout_, path.suffix.lower()
    if is_media(path) or suffix in PICTURE_SUFFIXES or (layout.spectra and suffix in TEXT_SUFFIXES):
        if layout.columns or None not in by_label(model):
            raise ValueError(f"The model was trained on a table, but {path} is not one.")
        return nullcontext(NewMedia(model, path, format or "csv"))
    return open_new_table(model, path, reading, format)


def _likeliest(scored: Iterator[_Scored], top: int) -> _Scored:
    best: list[_Scored] = []
    for part in scored:
        tables, rows, said = zip(*best, part, strict=True)
        both = replace(said[0], logits=np.concatenate([each.logits for each in said]))
        kept = np.argsort(-both.log_odds, kind="stable")[:top]
        stored = pa.concat_tables(tables).take(kept)
        best = [(stored, np.concatenate(rows)[kept], replace(both, logits=both.logits[kept]))]
    return best[0]


def _with_predictions(
    model: RareClassifier, new: NewTable | NewMedia, scored: _Scored, explain: bool
) -> pa.Table:
    stored, rows, said = scored
    added = said.columns()
    for name in list(added)[1:] if new.has_decimal_comma else ():
        added[name] = pc.replace_substring(added[name].cast(pa.string()), ".", ",")
    for label, each in by_label(model).items() if explain else ():
        reasons = np.full(len(rows), None)
        if len(alarms := said.alarms):
            X, per_row = new.features(stored.take(alarms), rows[alarms])
            reasons[alarms] = list(map(_strongest, each.explain(X, **per_row)))
        name = "explanation" if label is None else f"explanation_{label}"
        added[name] = pa.array(reasons, pa.string())
    table = new.as_written(stored)
    prefix = free_prefix(table.column_names, added)
    for name, cells in added.items():
        table = table.append_column(prefix + name, cells)
    return table


def _strongest(effects: dict[Hashable, float]) -> str | None:
    least = _LEAST_OF_STRONGEST * max(effects.values(), default=0)
    names = [str(name) for name, effect in effects.items() if effect >= least]
    return "; ".join(names[:_MOST_REASONS]) or None
