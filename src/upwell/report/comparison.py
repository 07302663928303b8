"""The comparison's page, from plain data."""

from dataclasses import dataclass
from typing import Any

from upwell.domains.plotting import COLOURS
from upwell.report.comparison_plots import (
    Cloud,
    Curve,
    calibration,
    cloud,
    precision_recall,
)
from upwell.report.pages import render

Interval = tuple[float, float, float]
"""A mean, and its lower and upper bound."""


@dataclass(frozen=True)
class ScoreRow:
    """One method with one classifier."""

    method: str
    classifier: str
    colour: int
    winner: bool
    scores: dict[str, Interval]


@dataclass(frozen=True)
class ClassCurves:
    """The curves of one rare class."""

    label: str
    share: float
    precision_recall: list[Curve]
    calibration: list[Curve]


@dataclass(frozen=True)
class Report:
    """All that the page shows, but for the code."""

    headline: str
    paragraphs: list[str]
    facts: dict[str, str]
    metric: str
    metric_names: dict[str, str]
    best: list[ScoreRow]
    """Each method with its best classifier, best first."""
    rows: list[ScoreRow]
    gains: list[dict[str, Any]]
    curves: list[ClassCurves]
    clouds: list[Cloud]
    cloud_label: str
    tests: dict[str, Any]
    diagnosis: str
    """HTML in which users' text is already escaped."""


def render_report(report: Report, code: str, whole_page: bool) -> str:
    """A page that needs no other file, or its body for a notebook, whose styles stay inside it."""
    return render(
        "page.html" if whole_page else "comparison.html",
        body="comparison.html",
        **vars(report),
        code=code,
        colours=COLOURS,
        draw_precision_recall=precision_recall,
        draw_calibration=calibration,
        draw_cloud=cloud,
    )
