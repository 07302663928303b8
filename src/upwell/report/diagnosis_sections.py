"""The wording and tables of a diagnosis, once for both the terminal and HTML."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from upwell.tables.kinds import CARRIED, CONSTANT

MAX_CLASSES = 12
MAX_RULES = 10
MAX_NAMES = 8
MAX_NAME_LENGTH = 40

_REMARKS = {
    "capped": "a lower bound ({}).",
    "undefined": "undefined ({}).",
    "skipped": '{}; ask with estimators="all" or --estimator all.',
}


@dataclass(frozen=True)
class Section:
    """A heading, a table and some paragraphs, all plain text."""

    title: str
    header: list[str]
    numeric: set[int]
    """The table's columns that are aligned right."""
    rows: list[list[str]]
    paragraphs: list[str] = field(default_factory=list)


def sections(found: dict[str, Any]) -> list[Section]:
    """The parts that follow the recommendation, from `Diagnosis.to_dict()`."""
    first = [_classes(found), _columns(found), *_rules(found["rules"])]
    return [*first, _estimates(found), _conformance(found)]


def _rules(rules: list[str]) -> list[Section]:
    rows = [[rule if rule.isprintable() else repr(rule)] for rule in rules[:MAX_RULES]]
    more = [f"And {len(rules) - MAX_RULES:,} more."] * (len(rules) > MAX_RULES)
    return [Section("Rules", ["New rows will keep"], set(), rows, more)] if rules else []


def _name(name: object) -> str:
    """A user's label or column name, short and with no character that could steer a terminal."""
    text = str(name) if str(name).isprintable() else repr(str(name))
    return text if len(text) <= MAX_NAME_LENGTH else text[: MAX_NAME_LENGTH - 3] + "..."


def _number(value: int | None) -> str:
    return "-" if value is None else f"{value:,}"


def _score(value: float | None) -> str:
    return "-" if value is None else f"{value:.{5 if 0 < value < 0.01 else 3}f}"


def _classes(found: dict[str, Any]) -> Section:
    classes = sorted(found["classes"], key=lambda each: -each["rows"])
    rows = [
        [_name(each["label"]), f"{each['rows']:,}", f"{100 * each['rows'] / found['rows']:.3g}%"]
        for each in classes
    ]
    if len(rows) > MAX_CLASSES:
        rows[2 : 3 - MAX_CLASSES] = [[f"({len(rows) - MAX_CLASSES + 1} more)", "", ""]]
    return Section(
        "Classes", ["Class", "Rows", "Share"], {1, 2}, rows, [found["imbalance"]["text"]]
    )


def _columns(found: dict[str, Any]) -> Section:
    by_kind = defaultdict(list)
    for column in found["columns"]:
        by_kind[column["kind"]].append(column["name"])
    rows = [
        [
            kind + " (left out)" * (kind in (*CARRIED, CONSTANT)),
            f"{len(names):,}",
            ", ".join(map(_name, names[:most])) + ", ..." * (len(names) > most),
        ]
        for kind, names in by_kind.items()
        for most in [len(names) if kind in CARRIED else MAX_NAMES]
    ]
    return Section("Columns", ["Read as", "Count", "Columns"], {1}, rows, found["warnings"])


def _estimates(found: dict[str, Any]) -> Section:
    whole = found["conformance"]["whole"]
    if whole["columns"] is None:
        return Section("Intrinsic dimension", [], set(), [], [f"Undefined: {whole['note']}."])
    rows, remarks = [], defaultdict(list)
    for each in found["estimates"].values():
        count, status = each["count"], each["status"]
        rows.append(
            [
                each["acronym"],
                each["name"],
                status if count is None else f"{count:,}" + "+" * (status == "capped"),
                _score(None if count is None else count / whole["columns"]),
            ]
        )
        if status != "ok":
            remarks[_REMARKS[status].format(each["note"])].append(each["acronym"])
    paragraphs = [f"From {whole['rows']:,} rows and {whole['columns']:,} varying columns."]
    paragraphs += [f"{', '.join(names)}: {remark}" for remark, names in remarks.items()]
    header = ["Estimator", "", "Count", "m(D)"]
    return Section("Intrinsic dimension", header, {2, 3}, rows, paragraphs)


def _conformance(found: dict[str, Any]) -> Section:
    scores = found["conformance"]
    named = [("whole table", scores["whole"])]
    named += [(f"class {_name(each['label'])}", each) for each in scores["rare"]]
    rows = [
        [
            name,
            *(_number(each[key]) for key in ("rows", "columns", "dimension")),
            _score(each["score"]),
            each["note"] or "no structure above chance" * (each["score"] == 0),
        ]
        for name, each in named
    ]
    paragraphs = [
        "m(D) is the dimension divided by the columns: the lower, the nearer the rows lie to a "
        "manifold. It grows with the row count, so the table's and a class's differ.",
        f"ManifoldOversampler's own test: {found['choice']['reason']}",
    ]
    header = ["D", "Rows", "Columns", "Dimension", "m(D)", ""]
    return Section("Manifold conformance", header, {1, 2, 3, 4}, rows, paragraphs)
