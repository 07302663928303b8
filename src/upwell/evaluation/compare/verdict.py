"""Whether oversampling beats the best that can be done without it, in numbers and in words."""

import textwrap
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np

from upwell.evaluation.compare.candidates import NOTHING, RIVALS, Candidate
from upwell.evaluation.compare.intervals import Gain
from upwell.evaluation.compare.score_table import Outcome
from upwell.evaluation.leaks import giveaway_note, listed
from upwell.scoring.metrics import METRICS
from upwell.tables.kinds import CONSTANT

DECIDING_METRICS = [name for name, m in METRICS.items() if not (m.one_sided or m.lower_is_better)]
RANKING_METRICS = [name for name in DECIDING_METRICS if METRICS[name].of_decisions is None]
ALWAYS_REPORTED = (
    "g_mean",
    "roc_auc",
    "average_precision",
    "balanced_accuracy",
    "recall",
    "precision",
    "brier",
)
SMALL_GAIN = 0.03
"""When every interval lies below this, the answer is no rather than unknown."""
FEW_ROWS = 30
"""Below this many tested rows, the verdict says how little they can show."""


@dataclass(frozen=True)
class Finding:
    """The best oversampled pipeline against the best one without."""

    gain: Gain
    helps: bool
    ruled_out: bool
    """No oversampled pipeline's interval reaches SMALL_GAIN."""


@dataclass(frozen=True)
class Verdict:
    """The findings of a study. Pipelines are positions in `outcome.pipelines`."""

    outcome: Outcome
    metric: str
    overall: Finding | None
    """None if every pipeline on one side failed."""
    by_classifier: dict[str, Finding]
    winner: int
    learned: bool
    """Whether any pipeline is shown to beat guessing."""

    @classmethod
    def of(cls, outcome: Outcome, metric: str) -> Self:
        """Judge by `metric`."""
        estimates, classes = outcome.estimates(metric), len(outcome.study.design.rows.classes)
        # On pure noise G-mean still rises as more rows are called rare. Such a gain is none.
        if metric in RANKING_METRICS:
            informed = outcome.estimates("roc_auc").surely_above(0.5)
        else:
            informed = outcome.estimates("balanced_accuracy").surely_above(1 / classes)
        everything = range(len(outcome.pipelines))
        without = [i for i in everything if outcome.pipelines[i].method in RIVALS]

        def find(members: list[int], families: int) -> Finding | None:
            rivals = [i for i in members if i in without]
            oversampled = [i for i in members if i not in without]
            if not rivals or not oversampled:
                return None
            gains = estimates.gains(oversampled, rivals, families)
            ruled_out = max(gain.high for gain in gains) < SMALL_GAIN
            findings = [
                Finding(gain, bool(gain.low > 0 and informed[gain.pipeline]), ruled_out)
                for gain in gains
            ]
            return max(findings, key=lambda finding: (finding.helps, finding.gain.estimate))

        overall, names = (
            find(list(everything), 1),
            dict.fromkeys(p.classifier for p in outcome.study.pipelines),
        )
        by_classifier = {
            name: find(
                [i for i in everything if outcome.pipelines[i].classifier == name], len(names)
            )
            for name in names
        }
        if overall and overall.helps:
            winner = overall.gain.pipeline
        else:
            winner = max(without or everything, key=lambda i: estimates.means[i])
        return cls(
            outcome,
            metric,
            overall,
            {name: finding for name, finding in by_classifier.items() if finding},
            winner,
            bool(informed.any()),
        )

    @property
    def helps(self) -> bool:
        return self.overall is not None and self.overall.helps

    @property
    def reported_metrics(self) -> list[str]:
        return list(dict.fromkeys([*ALWAYS_REPORTED, self.metric]))

    @property
    def best_of_each_method(self) -> dict[str, int]:
        """Each method's best pipeline, best method first."""
        best: dict[str, int] = {}
        for pipeline in (
            (-self.outcome.estimates(self.metric).means).argsort(kind="stable").tolist()
        ):
            best.setdefault(self.outcome.pipelines[pipeline].method, pipeline)
        return best

    @property
    def headline(self) -> str:
        if self.overall is None:
            return "Oversampling could not be compared on this data."
        if self.helps:
            return "Oversampling helps on this data."
        if self.overall.ruled_out:
            return "Oversampling does not help on this data."
        return "Oversampling shows no reliable gain on this data."

    @property
    def paragraphs(self) -> list[str]:
        """What follows the headline: the evidence, the advice, and the limits."""
        design = self.outcome.study.design
        groups = [
            [giveaway_note(design.giveaways)],
            [self._evidence(), self._against_nothing(), self._ranking()],
            [self._advice(), *self._for_one_classifier()],
            [self._few_rows(), self._sampled(), self._skipped(), design.domain_note],
            [design.rows.group_note, self._left_out()],
            [self._failures()],
        ]
        return [" ".join(filter(None, group)) for group in groups if any(group)]

    def _scored(self, pipeline: int) -> str:
        mean = self.outcome.estimates(self.metric).means[pipeline]
        return f"{mean:.3f} ({self.outcome.pipelines[pipeline]})"

    def _evidence(self) -> str:
        if self.overall is None:
            return "Every method on one side of the comparison failed."
        gain = self.overall.gain
        return (
            f"{capitalised(METRICS[self.metric].title)} is {self._scored(gain.pipeline)} with "
            f"oversampling, and at best {self._scored(gain.rival)} without. The difference is "
            f"{interval(gain)}, which allows for trying many methods."
        )

    def _against_nothing(self) -> str:
        """The gain that a comparison with no resampling alone would have reported."""
        pipelines, means = self.outcome.pipelines, self.outcome.estimates(self.metric).means
        plain = [mean for p, mean in zip(pipelines, means, strict=True) if p.method == NOTHING]
        if self.overall is None or not plain or not self.learned:
            return ""
        if means[self.overall.gain.rival] - max(plain) < SMALL_GAIN:
            return ""
        return f"Doing nothing about the imbalance scores at most {max(plain):.3f}."

    def _ranking(self) -> str:
        if self.overall is None or not self.helps or self.metric in RANKING_METRICS:
            return ""
        means = self.outcome.estimates("roc_auc").means
        best = max(
            m for p, m in zip(self.outcome.pipelines, means, strict=True) if p.method in RIVALS
        )
        return (
            f"In ROC AUC, which no threshold changes, it scores "
            f"{means[self.overall.gain.pipeline]:.3f} against {best:.3f}."
        )

    def _advice(self) -> str:
        winner = self.outcome.pipelines[self.winner]
        if not self.learned:
            return (
                "No method is shown to beat guessing, so more rare rows or better columns matter "
                f"more than the method. If you need a model now, use {winner}."
            )
        if self.helps or self.overall is None:
            return f"Use {winner}."
        advice = f"Use {winner}: it needs no synthetic rows."
        if self.overall.gain.estimate < SMALL_GAIN:
            return advice
        leader = self.outcome.pipelines[self.overall.gain.pipeline]
        return f"{advice} If you would rather bet on the higher score, use {leader}."

    def _for_one_classifier(self) -> list[str]:
        if self.helps:
            return []
        return [
            f"If you must use {name}, oversample: "
            f"{self.outcome.pipelines[found.gain.pipeline].method} gains {interval(found.gain)}."
            for name, found in self.by_classifier.items()
            if found.helps
        ]

    def _few_rows(self) -> str:
        design = self.outcome.study.design
        scarcest = int(design.tested_units.argmin())
        count = int(design.tested_units[scarcest])
        if count >= FEW_ROWS:
            return ""
        label = design.rows.classes.tolist()[scarcest]
        unit = "row" if design.rows.groups is None else "group"
        trained = np.median(
            [np.sum(design.rows.codes[train] == scarcest) for train, _ in design.splits]
        )
        text = (
            f"Only {count} {unit}s of class {label!r} could be tested, "
            f"which can show little: one {unit} moves recall by about {1 / count:.2f}, and each "
            f"model learned from about {trained:.0f} such {'row' if trained < 1.5 else 'rows'}."
        )
        if self.overall is None or self.helps or self.overall.ruled_out:
            return text
        return f"{text} A real gain may well go unseen."

    def _left_out(self) -> str:
        by_kind: dict[str, list[Hashable]] = {}
        for name, kind in self.outcome.study.design.left_out.items():
            by_kind.setdefault(kind, []).append(name)
        # A wide table can have hundreds of constant columns, and those hide nothing.
        lists = [
            f"{listed(names) if kind == CONSTANT else listed(names, len(names))} ({kind})"
            for kind, names in by_kind.items()
        ]
        return f"Columns left out: {'; '.join(lists)}." if lists else ""

    def _skipped(self) -> str:
        skipped = self.outcome.study.design.skipped_splits
        return f"Of the splits given, {skipped} lacked a class and went unused." if skipped else ""

    def _sampled(self) -> str:
        rows = self.outcome.study.design.rows
        if len(rows) == rows.table_counts.sum():
            return ""
        return (
            f"The study used {len(rows):,} of the {rows.table_counts.sum():,} rows, "
            "and weighted the scores back to the real class shares."
        )

    def _failures(self) -> str:
        """Names just the method, or the classifier, where it failed with every partner."""
        working = {name for pipeline in self.outcome.pipelines for name in pipeline}
        errors: dict[str, str] = {}
        for method, classifier, _, error in self.outcome.failures.itertuples(index=False):
            pipeline = Candidate(method, classifier)
            errors.setdefault(next((n for n in pipeline if n not in working), str(pipeline)), error)
        reports = [f"{who} ({textwrap.shorten(error, 240)})" for who, error in errors.items()]
        return f"Failed and left out: {'; '.join(reports)}." if reports else ""


def interval(gain: Gain) -> str:
    """A gain and its interval, in words."""
    return f"{gain.estimate:+.3f} (95% interval {gain.low:+.3f} to {gain.high:+.3f})"


def capitalised(text: str) -> str:
    """With a capital first letter and the others unchanged."""
    return text[:1].upper() + text[1:]
