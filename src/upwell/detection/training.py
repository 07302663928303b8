"""A labelled file in, and a model file and what to expect of it out."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from upwell.detection.assessment import Assessment, Assessments, assess_rows
from upwell.detection.large_file import read_table, weights_in
from upwell.distributed.streaming import Stage
from upwell.domains.registry import domain_named
from upwell.files.atomic import check_output
from upwell.files.libsvm import SparseRows
from upwell.files.loading import Dataset, load_dataset
from upwell.files.media import is_media
from upwell.files.media_sets import PictureSet, SpectrumSet
from upwell.files.reading import Reading
from upwell.files.table import TableFile
from upwell.models.predictions import by_label
from upwell.models.rare.classifier import RareClassifier
from upwell.models.rare.sampling import Drawn
from upwell.models.saved.layout import InputLayout
from upwell.samplers.seeding import draw_seed
from upwell.scoring.thresholds import check_rate

_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xls"}
"""A model must not replace a table that was named by mistake."""


def train_file(
    path: str | os.PathLike[str],
    output: str | os.PathLike[str],
    target: str | None = None,
    *,
    false_alarm_rate: float | None = None,
    groups: str | None = None,
    weights: str | None = None,
    random_state: int | None = 0,
    progress: Stage | None = None,
    **options: Any,
) -> Assessment | Assessments:
    """Fit a `RareClassifier` on a file and save it, as `upwell train` does.

    The model remembers how the file was written, so that `predict_file` reads others like it.

    Parameters
    ----------
    path : str or path
        Anything that `load_dataset` reads. A large CSV or Parquet file with one label is streamed.
    output : str or path
        The model file to write.
    target : str, optional
        The column that holds the class, as for `load_dataset`.
    false_alarm_rate : float, optional
        As for `RareClassifier`.
    groups : str, optional
        The column whose rows are held out together. By default it is an id that repeats, and
        "none" turns that off.
    weights : str, optional
        The column that says how many rows each row stands for.
    random_state : int or None, default=0
    progress : callable, optional
        As for `resample_file`.
    **options
        The options for reading, as for `load_dataset`.

    Returns
    -------
    Assessment
        With the `model`, its `recall` and `false_alarms`, and more. With several labels, a dict of
        them by label.

    Examples
    --------
    >>> import pathlib, tempfile, upwell
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> _ = (folder / "in.csv").write_text("dose,state\\n1.5,ok\\n2.5,ok\\n2.1,ok\\n9.0,ill\\n")
    >>> upwell.train_file(folder / "in.csv", folder / "model.upwell", "state").counts
    {'ill': 1, 'ok': 3}
    """
    path, output = Path(path), Path(output)
    stage = progress or (lambda name, rows: lambda done: None)
    check_rate(false_alarm_rate)
    check_output(output, path)
    if str(output) == "-" or output.is_dir() or output.suffix.lower() in _TABLE_SUFFIXES:
        raise ValueError(f"The model goes to a file, such as model.upwell, and not to {output}.")
    stage("Reading", None)
    ungrouped, groups = groups == "none", None if groups == "none" else groups
    aside, seed = [name for name in (groups, weights) if name], draw_seed(random_state)
    if is_media(path):
        data, drawn = load_dataset(path, target, aside=aside, **options), None
    else:
        data, drawn = read_table(path, target, aside, weights, Reading(**options), seed, stage)
    held_together = data.aside[groups] if groups else data.groups

    stage("Training", None)
    model = RareClassifier(
        false_alarm_rate=false_alarm_rate,
        column_kinds=data.column_kinds or None,
        domain="auto" if data.per_row else data.domain,  # Even fractional counts become rates.
        random_state=random_state,
    )
    if drawn is None:
        counted = weights_in(data.aside, weights) if weights else None
        per_row: dict[str, Any] = {**data.per_row, "sample_weight": counted}
        drawn = Drawn(data.X, data.y, per_row)
        model.fit(data.table, data.y, groups=False if ungrouped else held_together, **per_row)
    else:
        drawn = replace(drawn, per_row={**drawn.per_row, "groups": held_together})
        rows = drawn.read(model.column_kinds, domain_named(data.domain), not ungrouped)
        model._fit_rows(rows, not ungrouped, seed)
    for each in by_label(model).values():
        each.layout_ = _layout(each, data)

    stage("Checking", None)
    found = assess_rows(model, drawn)
    if isinstance(found, Assessment):
        _name_from_file(found, data, path)
    model.save(output)
    return found


def _name_from_file(found: Assessment, data: Dataset, path: Path) -> None:
    """Add the suspects' file names, and the columns that were empty."""
    if isinstance(origin := data.origin, PictureSet | SpectrumSet):
        if path.is_dir():
            files = [Path(file).relative_to(path).as_posix() for file in origin.files]
            found.suspects[:] = [each._replace(id=files[each.row - 1]) for each in found.suspects]
    elif origin is not None and origin.source.array is None:
        known = {*data.X, origin.target, *map(origin.find, data.aside), *origin.source.carried}
        found.left_out.update({n: "empty" for n in origin.source.schema.names if n not in known})


def _layout(model: RareClassifier, data: Dataset) -> InputLayout:
    origin, layout = data.origin, model.layout_
    if isinstance(origin, PictureSet):
        return replace(layout, pixel_bits=8 * origin.X.itemsize)
    if isinstance(origin, SpectrumSet):
        return replace(layout, spectra=True, energy_edges=origin.spectra.energy_edges)
    assert isinstance(origin, TableFile)
    source, used = origin.source, set(model.columns_) - set(model.features_.unused)
    labels = origin.label_sets.names if origin.label_sets else ()
    return replace(
        layout,
        columns=[name for name in source.schema.names if name not in labels],
        target=origin.target,
        header=source.has_header,
        separator=getattr(source.details, "separator", None),
        notations={name: each.notation for name, each in origin.written.items() if name in used},
        libsvm_indices=source.array.indices if isinstance(source.array, SparseRows) else None,
    )
