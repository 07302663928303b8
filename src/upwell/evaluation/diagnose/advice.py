"""What to do about a table's imbalance, in plain words, judged from its class counts."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from upwell.synthesis.strategy import rarest

# Bellinger's definition of extreme imbalance: a ratio beyond 1:100, and under 15 rare rows.
EXTREME_RATIO = 100
EXTREME_ROWS = 15
# There is an imbalance if the largest class has at least this many times the rows of the smallest.
IMBALANCED_RATIO = 1.5
# On the benchmark sets, new rows improve the ranking clearly below the first size. From the
# second on, they do no more than a moved threshold. (OversamplerCV's 20 rows and the verdict's 30
# answer another question: how many it takes to measure a difference.)
FEW_ROWS = 25
ENOUGH_ROWS = 100

_MOVE_THRESHOLD = (
    'Weight the classes (class_weight="balanced") or move the decision threshold '
    "(TunedThresholdClassifierCV)"
)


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
    """One of "oversample", "compare" (it is a close call) and "leave"."""
    headline: str
    reason: str
    code: str
    """Python that runs where `X`, `y` and any per-row values that were given are defined."""
    command: str | None = None
    """The subcommand of `upwell` that does the same, if there is anything to do."""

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


def recommend(
    counts: Mapping[Hashable, int],
    sampler: str = "Oversampler",
    *,
    arguments: str = "X, y",
    sampler_arguments: str = "X, y",
    hint: str = "",
) -> Recommendation:
    """Advice for the smallest class.

    `sampler` names the upwell class that suits the data, and `hint` says how to feed it. The
    arguments are those of `compare` and of `fit_resample` in the advised code.
    """
    smallest = rarest(dict(counts))
    if max(counts.values()) < IMBALANCED_RATIO * counts[smallest]:
        return Recommendation(
            "leave",
            "Do not oversample.",
            "The classes are about the same size, so there is no imbalance to correct. "
            "Train on the rows as they are.",
            "X_train, y_train = X, y",
        )
    rows = counts[smallest]
    subject = f"Class {smallest!r} has {_rows(rows)}"
    comparison = f"from upwell import compare\nprint(compare({arguments}).verdict)"
    if rows >= ENOUGH_ROWS:
        return Recommendation(
            "leave",
            "Do not expect oversampling to help.",
            f"{subject}, enough for a classifier to learn it. New rows would mostly shift the "
            f"decision threshold and distort the probabilities. {_MOVE_THRESHOLD} instead. "
            "To check that on this table:",
            comparison,
            "compare",
        )
    if rows >= FEW_ROWS:
        return Recommendation(
            "compare",
            "Measure before you oversample.",
            f"{subject}. At that size new rows usually improve a classifier's ranking only a "
            f"little. {_MOVE_THRESHOLD} first, and oversample only if this shows a gain:",
            comparison,
            "compare",
        )
    check = (
        "With one row no gain can be measured, so treat the classifier as a guess."
        if rows == 1
        else "upwell.compare measures whether it beats a moved threshold here."
    )
    return Recommendation(
        "oversample",
        f"Oversample, with upwell.{sampler}.",
        f"{subject}, too few to show how it varies, and that is where new rows help most. "
        f"{check} {hint}{' ' * bool(hint)}"
        "Resample the training rows only, never those you test on:",
        f"from upwell import {sampler}\n"
        f"X_new, y_new = {sampler}(random_state=0).fit_resample({sampler_arguments})",
        "resample",
    )


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
