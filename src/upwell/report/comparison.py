"""The comparison's page, from plain data. Every value is escaped on its way into the HTML."""

from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from upwell.report.comparison_plots import (
    COLOURS,
    Cloud,
    Curve,
    calibration,
    cloud,
    precision_recall,
)

Interval = tuple[float, float, float]
"""A mean, and its lower and upper bound."""


@dataclass(frozen=True)
class ScoreRow:
    """One method with one classifier."""

    method: str
    classifier: str
    oversamples: bool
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

    helps: bool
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


def render_page(report: Report, code: str) -> str:
    """A whole page that needs no other file, no script and no network."""
    return _render("comparison_page.html", report, code)


def render_fragment(report: Report, code: str) -> str:
    """The page's body, with styles that reach nothing outside it, for a notebook."""
    return _render("comparison.html", report, code)


def _render(template: str, report: Report, code: str) -> str:
    environment = Environment(
        loader=PackageLoader("upwell.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(
        vars(report),
        code=code,
        colours=COLOURS,
        draw_precision_recall=precision_recall,
        draw_calibration=calibration,
        draw_cloud=cloud,
    )
