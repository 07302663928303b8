"""What `diagnose` found, and the forms it can take."""

import json
from collections.abc import Hashable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from upwell.dimension.analysis import METHODS
from upwell.dimension.outcome import Estimate
from upwell.evaluation.advice import Imbalance, Recommendation
from upwell.evaluation.diagnose.sections import advice, findings
from upwell.generators.manifolds.choice import Choice
from upwell.report.pages import render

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
        An id that repeats, or a time, whose rows or periods must stay together in every split.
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

    def to_dict(self) -> dict[str, object]:
        """Everything, in a form that JSON can hold.

        Returns
        -------
        dict
            Of dicts, lists, text, numbers and None.
        """
        return json.loads(self.to_json())

    def to_json(self) -> str:
        """Everything, as JSON.

        Returns
        -------
        str
            The text of `to_dict`.
        """
        found = asdict(self)
        for method, (acronym, name) in METHODS.items():
            found["estimates"][method] |= {"acronym": acronym, "name": name}
        # Labels and names may be of any type, and so cannot be keys.
        rare = [{"label": label} | each for label, each in found.pop("rare").items()]
        found |= {
            "rows": sum(self.class_counts.values()),
            "classes": [{"label": c, "rows": n} for c, n in found.pop("class_counts").items()],
            "columns": [{"name": name, "kind": kind} for name, kind in self.columns.items()],
            "conformance": {"whole": found.pop("whole"), "rare": rare},
        }
        return json.dumps(found, indent=2, allow_nan=False, default=str)

    def to_html(self) -> str:
        """The findings and the scree plot, as a notebook shows them.

        Returns
        -------
        str
            An HTML fragment, which needs no script and no other file.
        """
        return render("result.html", None, sections=[advice(self), *findings(self, plotted=True)])

    _repr_html_ = to_html

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the scree plot with its reference curves.

        Parameters
        ----------
        ax : Axes, optional
            By default, those of a new pyplot figure.

        Returns
        -------
        Axes
        """
        from matplotlib import pyplot

        from upwell.report.plots import scree

        if not self.scree:
            raise ValueError(f"There is no scree to plot: {self.whole.note}.")
        ax = ax or pyplot.figure(layout="constrained").subplots()
        scree(ax, self.scree, self.whole.dimension or 0)
        ax.set_title(f"Scree of {self.whole.rows:,} rows × {self.whole.columns:,} columns")
        return ax

    def __repr__(self) -> str:
        return "\n\n".join(map(str, [advice(self), *findings(self)]))
