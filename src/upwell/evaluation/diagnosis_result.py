"""What `diagnose` found, and the forms it can take."""

import json
from collections.abc import Hashable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from upwell.dimension.analysis import METHODS
from upwell.dimension.outcome import Estimate
from upwell.evaluation.advice import Imbalance, Recommendation
from upwell.generators.manifolds.choice import Choice
from upwell.report.diagnosis import render_html, render_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Conformance:
    """The score m(D) of some rows: `dimension` ÷ `columns`, or None with the reason in `note`."""

    rows: int
    columns: int | None = None
    """How many columns vary over these rows, with categories expanded."""
    dimension: int | None = None
    score: float | None = None
    note: str = ""


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The findings on one table. It shows itself in a notebook, and `print` suits a terminal.

    Attributes
    ----------
    class_counts : dict
        Each class's rows.
    imbalance : Imbalance
        The `ratio`, and whether it is `extreme`.
    columns : dict
        How each column was read.
    rules : list of str
        The rules that the rows keep, and that a sampler would keep in new rows.
    estimates : dict of Estimate
        The twelve estimates of the whole table's dimension, by method.
    whole : Conformance
        m(D) of the whole table.
    rare : dict of Conformance
        m(D) of each minority class's own rows, rarest first.
    choice : Choice
        What ``ManifoldOversampler`` would use for the rarest class, and why.
    scree : dict of list
        The leading eigenvalues and their reference curves; empty if there are none.
    recommendation : Recommendation
        The `action`, a `headline`, the `reason` and the `code` to run.
    domain : str
        The kind of data that the rows were taken for.
    group_column : str or None
        An id that repeats, whose rows must stay together in every split.
    giveaways : list
        The columns that each alone give a class away.
    warnings : list of str
        Those two findings in words.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from upwell import diagnose
    >>> X, y = load_wine(return_X_y=True)
    >>> diagnose(X[:138], y[:138]).class_counts
    {0: 59, 1: 71, 2: 8}
    """

    class_counts: dict[Hashable, int]
    imbalance: Imbalance
    columns: dict[Hashable, str]
    rules: list[str]
    estimates: dict[str, Estimate]
    whole: Conformance
    rare: dict[Hashable, Conformance]
    choice: Choice
    scree: dict[str, list[float]]
    recommendation: Recommendation
    domain: str
    group_column: Hashable
    giveaways: list[Hashable]
    warnings: list[str]

    @property
    def extreme(self) -> bool:
        """Whether the ratio is beyond 1:100 and the rarest class has under 15 rows."""
        return self.imbalance.extreme

    @property
    def conformance(self) -> float | None:
        """m(D) of the whole table."""
        return self.whole.score

    @property
    def code(self) -> str:
        """The recommended Python, which runs where `X` and `y` are defined."""
        return self.recommendation.code

    def to_dict(self) -> dict[str, Any]:
        """Everything, as the dicts, lists, text, numbers and None that JSON holds."""
        return {
            "rows": sum(self.class_counts.values()),
            "classes": [
                {"label": plain_name(label), "rows": rows}
                for label, rows in self.class_counts.items()
            ],
            "imbalance": asdict(self.imbalance),
            "columns": [
                {"name": plain_name(name), "kind": kind} for name, kind in self.columns.items()
            ],
            "rules": self.rules,
            "estimates": {
                method: dict(zip(("acronym", "name"), METHODS[method], strict=True)) | asdict(found)
                for method, found in self.estimates.items()
            },
            "conformance": {
                "whole": asdict(self.whole),
                "rare": [
                    {"label": plain_name(label)} | asdict(each) for label, each in self.rare.items()
                ],
            },
            "choice": asdict(self.choice),
            "scree": {name: list(curve) for name, curve in self.scree.items()},
            "recommendation": asdict(self.recommendation),
            "domain": self.domain,
            "group_column": None if self.group_column is None else plain_name(self.group_column),
            "giveaways": [plain_name(name) for name in self.giveaways],
            "warnings": self.warnings,
        }

    def to_json(self) -> str:
        """`to_dict` as JSON text."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def to_html(self) -> str:
        """An HTML fragment with the scree plot. It needs no script and no other file."""
        return render_html(self.to_dict())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the scree plot with its reference curves.

        Parameters
        ----------
        ax : Axes, optional
            By default, those of a new pyplot figure.
        """
        from upwell.report.scree import draw_scree

        return draw_scree(self.to_dict(), ax)

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        return render_text(self.to_dict())


def plain_name(name: Hashable) -> str | int | float:
    """A label or a column's name as JSON can hold it."""
    return name if type(name) in (str, int, float, bool) else str(name)  # type: ignore[return-value]
