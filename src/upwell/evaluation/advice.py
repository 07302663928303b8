"""What to do about a table's imbalance. `diagnose` states it, and `compare` starts from it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from upwell.synthesis.strategy import rarest

# Bellinger's definition of extreme imbalance: a ratio beyond 1:100, and under 15 rare rows.
EXTREME_RATIO = 100
EXTREME_ROWS = 15
# There is an imbalance if the largest class has at least this many times the rows of the smallest.
IMBALANCED_RATIO = 1.5
# On the benchmark sets, new rows improve the ranking clearly below the first size. From the
# second on, they do no more than a moved threshold.
FEW_ROWS = 25
ENOUGH_ROWS = 100

FAVOURITE = "RareClassifier"
"""What is advised until a study gives evidence for something else."""

_WITH_YOUR_CLASSIFIER = {
    "oversample": "oversample its training rows with upwell.{sampler}: new rows help most here.",
    "compare": "oversampling and a moved threshold are a close call.",
    "leave": "class weights or a moved threshold usually do as well as oversampling.",
}


@dataclass(frozen=True)
class Imbalance:
    """How the rarest class stands to the largest."""

    ratio: float
    """The largest class's rows for each row of the rarest."""
    rarest_rows: int
    extreme: bool
    text: str


@dataclass(frozen=True)
class Recommendation:
    """What to do, and why."""

    action: str
    """For a classifier of the user's own: "oversample", "compare" (a close call) or "leave"."""
    headline: str
    reason: str
    code: str
    """Python that runs where `X`, `y` and any per-row values that were given are defined."""

    def __str__(self) -> str:
        return f"{self.headline} {self.reason}"


def measure_imbalance(counts: Mapping[Hashable, int]) -> Imbalance:
    """The imbalance, with which of the two marks of an extreme one it bears."""
    rows = min(counts.values())
    ratio = max(counts.values()) / rows
    steep, scarce = ratio > EXTREME_RATIO, rows < EXTREME_ROWS
    text = (
        f"The imbalance is {'extreme' if steep and scarce else 'not extreme'}: "
        f"the ratio, 1:{ratio:,.{1 if ratio < 1000 else 0}f}, is {'beyond' if steep else 'within'} "
        f"1:{EXTREME_RATIO}, {'and' if steep == scarce else 'but'} the rarest class has "
        f"{_rows(rows)}, {'fewer' if scarce else 'not fewer'} than {EXTREME_ROWS}."
    )
    return Imbalance(ratio, rows, steep and scarce, text)


def action_for(smallest: int, largest: int) -> str:
    """What suits a classifier of the user's own, by the sizes of two classes."""
    if largest < IMBALANCED_RATIO * smallest or smallest >= ENOUGH_ROWS:
        return "leave"
    return "oversample" if smallest < FEW_ROWS else "compare"


def lead_needed(rows: int) -> float:
    """By how many standard errors a rival must lead the favourite, with so many minority rows.

    Rivals start behind, by the benchmarks, and a measured lead outweighs that as its error shrinks.
    """
    return min(3, 10 / rows**0.5)


def recommend(counts: Mapping[Hashable, int], code: str, sampler: str, hint: str) -> Recommendation:
    """The advice before any study. `sampler` suits the data, and `hint` says how to feed it."""
    smallest = rarest(dict(counts))
    rows, largest = counts[smallest], max(counts.values())
    action = action_for(rows, largest)
    own = _WITH_YOUR_CLASSIFIER[action].format(sampler=sampler)
    if largest < IMBALANCED_RATIO * rows:
        own = "train on the rows as they are: the classes are about the same size."
    if rows == 1:
        check = "so nothing can be measured on it: treat any model as a guess."
    elif rows < FEW_ROWS:
        check = "so upwell.compare will change this advice only if another model is far ahead."
    else:
        check = "enough for upwell.compare to look for a model that does better here."
    reason = (
        f"It needs no settings and takes the rows as they are. Class {smallest!r} has "
        f"{_rows(rows)}, {check} If you must use a classifier of your own, {own} {hint}"
    )
    return Recommendation(action, f"Use {FAVOURITE}.", reason.strip(), code)


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
