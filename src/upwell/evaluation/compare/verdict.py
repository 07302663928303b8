"""What to use, and whether oversampling beats the best without it, in numbers and in words."""

import textwrap
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np

from upwell.evaluation.advice import FAVOURITE, action_for, lead_needed
from upwell.evaluation.compare.candidates import RIVALS, Candidate
from upwell.evaluation.compare.intervals import Gain
from upwell.evaluation.compare.score_table import Outcome
from upwell.evaluation.leaks import giveaway_note, listed
from upwell.tables.kinds import CONSTANT, TEXT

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
    favourite: int | None
    """What would be advised without evidence. None if that was not tried, or is a close call."""
    learned: bool
    """Whether any pipeline is shown to beat guessing."""

    @classmethod
    def of(cls, outcome: Outcome, metric: str) -> Self:
        """Judge by `metric`."""
        design, pipelines = outcome.study.design, outcome.pipelines
        if not design.splits:
            first = (_favoured(outcome) or [0])[0]
            return cls(outcome, metric, None, {}, first, first, False)
        estimates = outcome.estimates(metric)
        # On pure noise G-mean still rises as more rows are called rare. Such a gain is none.
        if outcome.metrics[metric].judges_decisions:
            informed = outcome.estimates("balanced_accuracy").surely_above(1 / len(design.scored))
        else:
            informed = outcome.estimates("roc_auc").surely_above(0.5)

        def find(classifiers: list[str], families: int) -> Finding | None:
            members = [i for i, p in enumerate(pipelines) if p.classifier in classifiers]
            rivals = [i for i in members if pipelines[i].method in RIVALS]
            oversampled = [i for i in members if pipelines[i].oversamples]
            if not rivals or not oversampled:
                return None
            gains = estimates.gains(oversampled, rivals, families)
            ruled_out = max(gain.high for gain in gains) < SMALL_GAIN
            findings = [
                Finding(gain, bool(gain.low > 0 and informed[gain.pipeline]), ruled_out)
                for gain in gains
            ]
            return max(findings, key=lambda finding: (finding.helps, finding.gain.estimate))

        names = list(dict.fromkeys(p.classifier for p in pipelines if p.method != FAVOURITE))
        overall = find(names, 1)
        by_classifier = {name: found for name in names if (found := find([name], len(names)))}
        winner, favourite = _choose(outcome, metric, overall)
        return cls(outcome, metric, overall, by_classifier, winner, favourite, bool(informed.any()))

    @property
    def helps(self) -> bool:
        return self.overall is not None and self.overall.helps

    @property
    def best_of_each_method(self) -> dict[str, int]:
        """Each method's best pipeline, best method first."""
        best: dict[str, int] = {}
        for pipeline in self.outcome.ranked(self.metric):
            best.setdefault(self.outcome.pipelines[pipeline].method, pipeline)
        return best

    @property
    def headline(self) -> str:
        return f"Use {self.outcome.pipelines[self.winner]}."

    @property
    def paragraphs(self) -> list[str]:
        """What follows the headline: the reason, what oversampling does, and the limits."""
        design = self.outcome.study.design
        groups = [[giveaway_note(design.giveaways)]]
        if design.splits:
            groups += [
                [self._reason(), self._guessing(), self._threshold(), self._untried()],
                [self._evidence(), self._ranking()],
                self._for_one_classifier(),
            ]
        groups += [
            [self._unscored(), self._few_rows(), self._sampled(), self._skipped()],
            [design.domain_note, design.rows.group_note, self._left_out()],
            [self._failures()],
        ]
        return [" ".join(filter(None, group)) for group in groups if any(group)]

    def _scored(self, pipeline: int) -> str:
        mean = self.outcome.estimates(self.metric).means[pipeline]
        return f"{mean:.3f} ({self.outcome.pipelines[pipeline]})"

    def _reason(self) -> str:
        outcome, winner, favourite = self.outcome, self.winner, self.favourite
        mean = outcome.estimates(self.metric).means[winner]
        text = f"It scores {mean:.3f} in {outcome.metrics[self.metric].title}"
        if favourite is not None and winner != favourite:
            return (
                f"{text}, against {self._scored(favourite)}. That lead is enough to leave the "
                "usual choice for a table like this."
            )
        leader = outcome.ranked(self.metric)[0]
        if outcome.estimates(self.metric).means[leader] - mean < 0.0005:
            return f"{text}, and nothing scores higher."
        return (
            f"{text}. The highest score is {self._scored(leader)}, but the best of many is lucky, "
            "and that lead is too uncertain to count on with fresh rows."
        )

    def _guessing(self) -> str:
        return (
            "No method is shown to beat guessing, so more rare rows or better columns matter more "
            "than the method."
        ) * (not self.learned)

    def _threshold(self) -> str:
        metric = self.outcome.metrics[self.metric]
        holds_rate = self.outcome.pipelines[self.winner].method == FAVOURITE
        if metric.top_rows or (metric.rate and not holds_rate):
            return "Rank rows by its decision_function: its predict is not set to that budget."
        return ""

    def _untried(self) -> str:
        tried = any(each.method == FAVOURITE for each in self.outcome.study.pipelines)
        return (
            f"{FAVOURITE} was not tried: add it to your classifiers to see if it does better."
        ) * (not tried)

    def _evidence(self) -> str:
        if self.overall is None:
            return "Oversampling could not be compared on this data."
        gain, answer = self.overall.gain, "shows no reliable gain on this data"
        if self.helps or self.overall.ruled_out:
            answer = "helps on this data" if self.helps else "does not help on this data"
        else:
            answer += ", which does not rule one out"
        plain = any(each.method == FAVOURITE for each in self.outcome.pipelines)
        return (
            f"{'For the other classifiers: ' * plain}Oversampling {answer}. The best score is "
            f"{self._scored(gain.pipeline)} with it, and {self._scored(gain.rival)} without. The "
            f"difference is {interval(gain)}, which allows for trying many methods."
        )

    def _ranking(self) -> str:
        of_decisions = self.outcome.metrics[self.metric].judges_decisions
        if self.overall is None or not self.helps or not of_decisions:
            return ""
        means = self.outcome.estimates("roc_auc").means
        best = max(
            m for p, m in zip(self.outcome.pipelines, means, strict=True) if p.method in RIVALS
        )
        return (
            f"In ROC AUC, which no threshold changes, it scores "
            f"{means[self.overall.gain.pipeline]:.3f} against {best:.3f}."
        )

    def _for_one_classifier(self) -> list[str]:
        if self.helps:
            return []
        return [
            f"If you must use {name}, oversample: "
            f"{self.outcome.pipelines[found.gain.pipeline].method} gains {interval(found.gain)}."
            for name, found in self.by_classifier.items()
            if found.helps
        ]

    def _unscored(self) -> str:
        design = self.outcome.study.design
        unit = "row" if design.rows.groups is None or design.rows.group_column else "group"
        if not design.splits:
            return (
                f"Nothing could be scored: a class of one {unit} cannot be both learned and "
                "tested. This is the usual choice for such a table, and the model is a guess."
            )
        lone = design.rows.classes[design.tested_units == 0].tolist()
        return (
            f"Classes of one {unit} were trained on in every split, and never scored: "
            f"{listed(lone)}."
        ) * bool(lone)

    def _few_rows(self) -> str:
        design = self.outcome.study.design
        scarcest = min(design.scored, key=lambda code: design.tested_units[code], default=0)
        if not 0 < (count := int(design.tested_units[scarcest])) < FEW_ROWS:
            return ""
        label = design.rows.classes.tolist()[scarcest]
        unit = "row" if design.rows.groups is None else "group"
        trained = np.median(
            [np.sum(design.rows.codes[train] == scarcest) for train, _ in design.splits]
        )
        return (
            f"Only {count} {unit}s of class {label!r} could be tested, "
            f"which can show little: one {unit} moves recall by about {1 / count:.2f}, and each "
            f"model learned from about {trained:.0f} such {'row' if trained < 1.5 else 'rows'}."
        )

    def _left_out(self) -> str:
        by_kind: dict[str, list[Hashable]] = {}
        for name, kind in self.outcome.study.design.left_out.items():
            by_kind.setdefault(kind, []).append(name)
        # A wide table can have hundreds of constant columns, and those hide nothing.
        lists = [
            f"{listed(names) if kind == CONSTANT else listed(names, len(names))} ({kind})"
            for kind, names in by_kind.items()
        ]
        reads = TEXT in by_kind and any(p.method == FAVOURITE for p in self.outcome.pipelines)
        exception = f" Only {FAVOURITE} reads the text." * reads
        return f"Columns left out: {'; '.join(lists)}.{exception}" if lists else ""

    def _skipped(self) -> str:
        skipped = self.outcome.study.design.skipped_splits
        return f"Of the splits given, {skipped} lacked a class and went unused." if skipped else ""

    def _sampled(self) -> str:
        rows = self.outcome.study.design.rows
        if len(rows) == rows.table_counts.sum() or not self.outcome.study.design.splits:
            return ""
        return (
            f"The study used {len(rows):,} of the {rows.table_counts.sum():,} rows, "
            "and weighted the scores back to the real class shares."
        )

    def _failures(self) -> str:
        """Names just the method, or the classifier, where it failed with every partner."""
        working = {name for pipeline in self.outcome.pipelines for name in pipeline}
        failed: dict[str, dict[str, None]] = {}
        for method, classifier, _, error in self.outcome.failures.itertuples(index=False):
            pipeline = Candidate(method, classifier)
            who = next((name for name in pipeline if name not in working), str(pipeline))
            failed.setdefault(textwrap.shorten(error, 240), {})[who] = None
        reports = [f"{', '.join(names)} ({error})" for error, names in failed.items()]
        return f"Failed and left out: {'; '.join(reports)}." if reports else ""


def _favoured(outcome: Outcome) -> list[int]:
    """The pipelines that follow what `diagnose` advises on this table."""
    rows, methods = outcome.study.design.rows, [p.method for p in outcome.pipelines]
    action = action_for(rows.table_counts.min(), rows.table_counts.max())
    own = {"oversample": [rows.domain.sampler_name(rows.X)], "leave": RIVALS, "compare": []}
    wanted = [FAVOURITE] if FAVOURITE in methods else own[action]
    return [number for number, method in enumerate(methods) if method in wanted]


def _choose(outcome: Outcome, metric: str, overall: Finding | None) -> tuple[int, int | None]:
    """The pipeline that is likeliest to be best on fresh rows, and the favourite it had to beat."""
    design, ranked, favoured = outcome.study.design, outcome.ranked(metric), _favoured(outcome)
    favourite = next((number for number in ranked if number in favoured), None)
    if favourite is None or outcome.pipelines[favourite].method != FAVOURITE:
        if overall and (overall.helps or overall.ruled_out):
            rivals = [number for number in ranked if outcome.pipelines[number].method in RIVALS]
            return overall.gain.pipeline if overall.helps else rivals[0], None
        if favourite is None:
            return ranked[0], None
    needed = lead_needed(design.tested_units[design.scored].min())
    if outcome.metrics[metric].judges_decisions and metric not in ("balanced_accuracy", "g_mean"):
        needed = min(needed, 1)  # The favourite's threshold weighs the classes' recalls alike.
    leads, errors = outcome.estimates(metric).leads_over(favourite)
    surplus = leads - needed * errors
    best = max(ranked, key=lambda number: surplus[number])
    return best if surplus[best] > 0 else favourite, favourite


def interval(gain: Gain) -> str:
    """A gain and its interval, in words."""
    return f"{gain.estimate:+.3f} (95% interval {gain.low:+.3f} to {gain.high:+.3f})"


def capitalised(text: str) -> str:
    """With a capital first letter and the others unchanged."""
    return text[:1].upper() + text[1:]
