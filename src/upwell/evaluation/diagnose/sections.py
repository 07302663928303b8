"""The wording and tables of a diagnosis, once for both the terminal and HTML."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from upwell.dimension.analysis import METHODS
from upwell.evaluation.advice import FAVOURITE
from upwell.generators.manifolds.choice import MAX_TESTED_ROWS
from upwell.models.periods import TIME
from upwell.report.pages import axes_url, new_axes
from upwell.report.sections import Figure, Section
from upwell.report.text import first, names_by_kind
from upwell.tables.kinds import CARRIED, CONSTANT, ID, TEXT

if TYPE_CHECKING:
    from upwell.evaluation.diagnosis_result import Diagnosis

MAX_CLASSES, MAX_RULES, MAX_NAMES = 12, 10, 8

_USES = dict.fromkeys((ID, CONSTANT), " (left out)") | {
    TEXT: f" (only {FAVOURITE})",
    TIME: " (only hour, weekday, gaps)",
}
_REMARKS = {
    "capped": "a lower bound ({}).",
    "undefined": "undefined ({}).",
    "skipped": '{}; ask with estimators="all" or --estimator all.',
}


def advice(found: "Diagnosis") -> Section:
    """What to do, which leads the report."""
    headline, reason = found.recommendation.headline, found.recommendation.reason
    paragraphs = [reason, *found.warnings]
    return Section(f"Recommendation: {headline}", paragraphs=paragraphs, code=found.code)


def findings(found: "Diagnosis", plotted: bool = False) -> Iterator[Section]:
    """The parts that follow the advice."""
    total = sum(found.class_counts.values())
    classes = sorted(found.class_counts.items(), key=lambda item: -item[1])
    rows = [[label, f"{count:,}", f"{100 * count / total:.3g}%"] for label, count in classes]
    if len(rows) > MAX_CLASSES:
        rows[2 : 3 - MAX_CLASSES] = [[f"({len(rows) - MAX_CLASSES + 1} more)", "", ""]]
    yield Section("Classes", ["Class", "Rows", "Share"], rows, {1, 2}, [found.imbalance.text])

    rows = []
    for kind, names in names_by_kind(found.columns).items():
        shown = first(names, len(names) if kind in CARRIED else MAX_NAMES)
        rows.append([kind + _USES.get(kind, ""), f"{len(names):,}", ", ".join(shown)])
    yield Section("Columns", ["Read as", "Count", "Columns"], rows, {1})
    if found.rules:
        yield Section("Rules", ["New rows will keep"], [[r] for r in first(found.rules, MAX_RULES)])
    if found.whole.columns is None:
        yield Section("Intrinsic dimension", paragraphs=[f"Undefined: {found.whole.note}."])
    else:
        yield _estimates(found, found.whole.columns)
    yield _conformance(found)
    if plotted and found.scree:
        picture = axes_url(found.plot(new_axes((6, 4))))
        yield Section("Scree", figures=[Figure("Eigenvalues beside those of random data", picture)])


def _score(value: float | None) -> str:
    return "-" if value is None else f"{value:.{5 if 0 < value < 0.01 else 3}f}"


def _estimates(found: "Diagnosis", columns: int) -> Section:
    rows, remarks = [], {}
    for method, each in found.estimates.items():
        if each.count is None:
            rows.append([*METHODS[method], each.status, "-"])
        else:
            mark = "+" if each.status == "capped" else ""
            rows.append([*METHODS[method], f"{each.count:,}{mark}", _score(each.count / columns)])
        if each.status != "ok":
            remarks[METHODS[method][0]] = _REMARKS[each.status].format(each.note)
    text = [f"From {found.whole.rows:,} rows and {columns:,} varying columns."]
    text += [f"{', '.join(names)}: {remark}" for remark, names in names_by_kind(remarks).items()]
    return Section("Intrinsic dimension", ["Estimator", "", "Count", "m(D)"], rows, {2, 3}, text)


def _conformance(found: "Diagnosis") -> Section:
    rows = []
    named = {"whole table": found.whole} | {f"class {c}": each for c, each in found.rare.items()}
    for name, each in named.items():
        counts = ["-" if n is None else f"{n:,}" for n in (each.rows, each.columns, each.dimension)]
        note = each.note or ("no structure above chance" if each.score == 0 else "")
        rows.append([name, *counts, _score(each.score), note])
    paragraphs = [
        "m(D) is the dimension divided by the columns: the lower, the nearer the rows lie to a "
        "manifold. It grows with the row count, so the table's and a class's differ.",
        f"ManifoldOversampler's own test, on up to {MAX_TESTED_ROWS} rows: {found.choice.reason}",
    ]
    header = ["D", "Rows", "Columns", "Dimension", "m(D)", ""]
    return Section("Manifold conformance", header, rows, {1, 2, 3, 4}, paragraphs)
