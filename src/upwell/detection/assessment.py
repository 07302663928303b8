"""What to expect of a RareClassifier, from the real rows that it held out."""

import textwrap
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import beta, t

from upwell.evaluation.leaks import giveaway_columns, giveaway_note
from upwell.models.periods import TIME
from upwell.models.rare.classifier import RareClassifier
from upwell.models.rare.sampling import Drawn
from upwell.models.rows import LabelledRows
from upwell.report.text import names_by_kind, table
from upwell.runtime.types import Floats, Indices, Mask, TableLike
from upwell.tables.labels import label_marks
from upwell.tables.names import listed
from upwell.tables.series import split_columns, to_text
from upwell.tables.table import take_rows

_EXPLAINED_ROWS, _MOST_COLUMNS, _MOST_SUSPECTS, _FEW = 60, 6, 5, 10
_WHY = {
    "id": "ids",
    TIME: "times, which cannot help on later rows",
    "text": "serial numbers, or text in which no word recurs",
}


class Rate(NamedTuple):
    """A share with its 95% interval, and the independent rows or groups that it rests on."""

    value: float
    low: float
    high: float
    units: int


class Suspect(NamedTuple):
    """A row of the largest class that looks like another. `row` counts from 1."""

    row: int
    id: str | None
    looks_like: Hashable
    probability: float


@dataclass(frozen=True)
class Assessment:
    """What `upwell train` reports. `str` gives it in plain words.

    Attributes
    ----------
    model : RareClassifier
    counts : dict
        The rows of each class, but for those of weight 0.
    recall : dict
        For each class but the largest, the share found: a tuple of `value`, `low`, `high` (a 95%
        interval) and `units` (the rows or groups). None if the class is one row or one group.
    false_alarms : tuple or None
        Likewise, the share of the largest class's rows that are called anything else.
    grouped : bool
        Whether groups were held out and counted, in place of rows.
    important : dict
        The columns that matter most, each with its share of all columns' effects on rare rows.
    left_out : dict
        The columns that the model does not use, with their kinds.
    giveaways : list
        The columns that alone give a class away.
    suspects : list
        The rows of the largest class that look most like another, when held out. Each has `row`
        (from 1, below the header), `id`, `looks_like` and `probability`.
    """

    model: RareClassifier
    counts: dict[Hashable, int]
    recall: dict[Hashable, Rate | None]
    false_alarms: Rate | None
    grouped: bool
    important: dict[Hashable, float]
    left_out: dict[Hashable, str]
    giveaways: list[Hashable]
    suspects: list[Suspect]

    def __str__(self) -> str:
        lines = self._lines()
        return "\n".join(textwrap.fill(line, 100, subsequent_indent="    ") for line in lines)

    def _lines(self) -> Iterator[str]:
        common = self.model.classes_.tolist()[self.model.majority_]
        in_time = self.model.group_column_ in self.model.time_columns_
        unit = "period" if in_time else "group" if self.grouped else "row"
        sizes = ", ".join(f"{count:,} of class {label!r}" for label, count in self.counts.items())
        yield f"Trained on {sum(self.counts.values()):,} rows: {sizes}."
        if self.model.grouping_:
            yield self.model.grouping_
        yield ""
        yield f"What to expect on new rows like these, judged on {unit}s that were held out:"
        for label, rate in self.recall.items():
            if rate is None:
                yield f"  Recall of {label!r}: unknown, as its one {unit} was needed for learning."
            else:
                yield f"  Recall: it finds {_in_words(rate, label, unit)}."
        if self.false_alarms is None:
            yield f"  False alarms: unknown, as {common!r} has only one {unit}."
        else:
            yield f"  False alarms: it flags {_in_words(self.false_alarms, common, unit)}."
        judged = [rate for rate in self.recall.values() if rate is not None]
        if judged and self.false_alarms and max(r.low for r in judged) <= self.false_alarms.value:
            yield "  That is not shown to beat flagging rows at random. Do not rely on it yet."
        if self.model.time_columns_:
            yield "  A season or a change that these rows lack can move both rates."
        if any(rate.units < _FEW for rate in judged):
            yield f"  So few rare {unit}s say little. Go by the range, and train again with more."
        yield ""
        if self.giveaways:
            yield giveaway_note(self.giveaways)
            yield "To drop a column: --kind COLUMN=id. If it names a subject: --groups COLUMN."
            yield ""
        shares = ", ".join(f"{name!r} {share:.0%}" for name, share in self.important.items())
        yield f"What matters most: {shares or 'no column stands out'}."
        encoder, names = self.model.features_.encoder, list(self.model.columns_)
        dated = {
            self.model.features_.columns.called(names[j])
            for j in encoder.owners[list(encoder.date_spans_)]
        }
        if dates := [n for n, share in self.important.items() if n in dated and share > 0.1]:
            yield f"Recall will be lower where {listed(dates)} lies beyond its dates in training."
        yield from _left_out_lines(self.left_out)
        timings, columns = self.model.features_.timings, self.model.features_.columns
        used = dict.fromkeys(names[each.position] for timing in timings for each in timing.columns)
        if timed := [columns.called(name) for name in used if name in self.model.time_columns_]:
            yield f"Of {listed(timed)} only the hour, weekday or gap to another date is used."
        if self.suspects:
            yield ""
            yield f"These rows of class {common!r} look most like rare ones. Check their labels:"
        for row, name, label, probability in self.suspects:
            named = f" ({name!r})" if name else ""
            yield f"  data row {row:,}{named}: like class {label!r}, probability {probability:.2g}"


class Assessments(dict[Hashable, Assessment]):
    """The assessment of each label of a multi-label model. `str` gives them as one table."""

    def __str__(self) -> str:
        rows, leaks = [], dict[Hashable, None]()
        for label, each in self.items():
            rates = *each.recall.values(), each.false_alarms
            cells = [
                "unknown" if r is None else "{} ({} to {})".format(*_percents(r)) for r in rates
            ]
            rows.append([label, f"{each.counts[1]:,}", *cells, listed([*each.important][:3])])
            leaks |= dict.fromkeys(each.giveaways)
        header = ["label", "rows", "recall", "false alarms", "what matters most"]
        lines = ["What to expect on new rows like these, judged on rows that were held out:"]
        first, *others = (each.left_out for each in self.values())
        left_out = {name: first[name] for name in first if all(name in each for each in others)}
        lines += [table(header, rows, {1}), giveaway_note([*leaks]), *_left_out_lines(left_out)]
        return "\n\n".join(filter(None, lines))


def _left_out_lines(left_out: dict[Hashable, str]) -> Iterator[str]:
    for kind, names in names_by_kind(left_out).items():
        yield f"Left out as {_WHY.get(kind, kind)}: {listed(names)}."
    if TIME in left_out.values():
        yield "To learn from a time all the same: --kind COLUMN=datetime, or =integer."


def _percents(rate: Rate) -> list[str]:
    return [f"{round(100 * x, 4):.2g}%" if x < 0.99 else f"{100 * x:.3g}%" for x in rate[:3]]


def _in_words(rate: Rate, label: Hashable, unit: str) -> str:
    value, low, high = _percents(rate)
    return f"{value} of class {label!r} (likely {low} to {high}, from {rate.units:,} {unit}s)"


def assess(
    model: RareClassifier, X: TableLike, y: ArrayLike, **per_row: ArrayLike
) -> Assessment | Assessments:
    """Say what to expect of a model that was just fitted, as `upwell train` does.

    Parameters
    ----------
    model : RareClassifier
        Not one from `load_model`: a model file does not say which row had which score.
    X, y, **per_row
        What it was fitted on.

    Returns
    -------
    Assessment
        With several labels, a dict of them by label.

    Examples
    --------
    >>> import upwell
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> rows = [*y.index[y == 1], *y.index[y == 0][:8]]
    >>> model = upwell.RareClassifier(random_state=0).fit(X.loc[rows], y[rows])
    >>> recall = upwell.assess(model, X.loc[rows], y[rows]).recall[0]
    >>> recall.units, recall.low < 0.7
    (8, True)
    """
    return assess_rows(model, Drawn(X, y, per_row))


def assess_rows(model: RareClassifier, drawn: Drawn) -> Assessment | Assessments:
    """As `assess`, from any part of the table that holds the rows which the model drew."""
    if hasattr(model, "per_label_") and (target := label_marks(drawn.y)):
        marks = dict(zip(model.labels_, target[1].T.astype(int), strict=True))
        models = model.per_label_.items()
        return Assessments((k, _assess(each, replace(drawn, y=marks[k]))) for k, each in models)
    return _assess(model, drawn)


def _assess(model: RareClassifier, drawn: Drawn) -> Assessment:
    if not hasattr(model, "held_out_rows_"):
        raise ValueError("assess needs a model that was fitted here, and not loaded from a file.")
    held_out, units, majority = model.held_out_, model.held_out_groups_, model.majority_
    features, labels = model.features_, model.classes_.tolist()
    in_time = model.group_column_ in model.time_columns_
    kinds = {name: kind for name, kind in features.kinds.items() if name not in model.time_columns_}
    rows = drawn.read(kinds, features.domain, grouped=in_time)
    held = rows.positions.searchsorted(model.held_out_rows_)
    if not np.array_equal(rows.codes.take(held, mode="clip"), held_out.codes):
        raise ValueError("X and y are not the rows that the model was fitted on.")
    if not in_time:  # A leak shows in each of a period's rows, which are not one subject's.
        groups = np.arange(len(rows)) + units.max(initial=0) + 1
        groups.put(held, units, "clip")
        rows = rows.grouped(groups)
    predicted = (held_out.logits + model.offsets_).argmax(axis=1)

    def rate(code: int, hits: Mask) -> Rate | None:
        own = held_out.codes == code
        return _rate(hits[own], held_out.weights[own], units[own], in_time) if own.any() else None

    # A dark corner or an empty channel is no column that the user would miss.
    by_column = features.domain.shown_by_column and not model.layout_.spectra
    left_out = {name: features.encoder.left_out_[name] for name in features.unused if by_column}
    left_out |= {name: TIME for name in model.time_columns_ if name in left_out}
    return Assessment(
        model,
        rows.by_class(rows.table_counts),
        {label: rate(i, predicted == i) for i, label in enumerate(labels) if i != majority},
        rate(majority, predicted != majority),
        len(np.unique(units)) < len(units),
        _important(model, rows),
        {features.columns.called(name): kind for name, kind in left_out.items()},
        [features.columns.called(name) for name in giveaway_columns(rows)] if by_column else [],
        _suspects(model, rows, held),
    )


def _rate(hits: Mask, weights: Floats, units: Indices, in_time: bool) -> Rate:
    """Clopper and Pearson's interval, on Kish's effective number of units.

    A period's rows are far from copies of one another, so periods count for as much as their rates
    agree (Korn and Graubard, 1998).
    """
    units, share = (
        np.unique(units, return_inverse=True)[1],
        float(np.average(hits, weights=weights)),
    )
    totals, surpluses = np.bincount(units, weights), np.bincount(units, weights * (hits - share))
    size, of_rows = (each.sum() ** 2 / (each @ each) for each in (totals, weights))
    if in_time and size > 2 and surpluses.any():
        variance = (surpluses @ surpluses) / totals.sum() ** 2 * size / (size - 1)
        widening = (t.ppf(0.975, size - 1) / t.ppf(0.975, of_rows - 1)) ** 2
        size = np.clip(share * (1 - share) / variance / widening, size, of_rows)
    low = beta.ppf(0.025, share * size, (1 - share) * size + 1) if hits.any() else 0
    high = 1 if hits.all() else beta.ppf(0.975, share * size + 1, (1 - share) * size)
    return Rate(share, float(low), float(high), len(totals))


def _important(model: RareClassifier, rows: LabelledRows) -> dict[Hashable, float]:
    rare = np.random.default_rng(0).permutation(np.flatnonzero(rows.codes != model.majority_))
    rare_rows, total = rows.take(rare[:_EXPLAINED_ROWS]), Counter[Hashable]()
    for effects in model.explain(rare_rows.X, rare_rows.y, **rare_rows.domain_values):
        total.update(effects)
    shares = {name: effect / total.total() for name, effect in total.most_common(_MOST_COLUMNS)}
    return {name: share for name, share in shares.items() if share >= 0.005}


def _suspects(model: RareClassifier, rows: LabelledRows, held: Indices) -> list[Suspect]:
    logits, majority = model.held_out_.logits, model.majority_
    others = np.where(np.arange(logits.shape[1]) == majority, -np.inf, logits)
    common = np.flatnonzero(model.held_out_.codes == majority)
    common = common[(others[common] > np.log(model.class_shares_)).any(axis=1)]
    worst = common[np.argsort(logits[common, majority], kind="stable")[:_MOST_SUSPECTS]]
    positions, ids = model.held_out_rows_[worst], [None] * len(worst)
    named_by = [name for name in rows.ids if name not in model.time_columns_]
    if named_by and len(worst) and (names := model.features_.columns.names):
        column = split_columns(rows.X)[names.index(named_by[0])]
        ids = to_text(take_rows(column, held[worst])).to_pylist()
    labels = model.classes_[others[worst].argmax(axis=1)].tolist()
    chances = np.exp(others[worst].max(axis=1)).tolist()
    return list(map(Suspect, (positions + 1).tolist(), ids, labels, chances))
