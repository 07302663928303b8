"""What to use, and whether oversampling beats the best without it, in numbers and in words."""

import textwrap
from collections.abc import Iterator

import numpy as np

from upwell.evaluation.advice import FAVOURITE, action_for, lead_needed
from upwell.evaluation.compare.candidates import OVERSAMPLING, PLAIN, RIVALS, Candidate
from upwell.evaluation.compare.intervals import Gain
from upwell.evaluation.compare.rows_and_splits import Design
from upwell.evaluation.compare.score_table import Outcome
from upwell.evaluation.leaks import giveaway_note, listed
from upwell.models.periods import TIME
from upwell.report.text import names_by_kind
from upwell.tables.kinds import CONSTANT, TEXT

SMALL_GAIN = 0.03
"""When every interval lies below this, the answer is no rather than unknown."""
FEW_ROWS = 30
"""Below this many tested rows, the verdict says how little they can show."""


class Verdict:
    """The findings of a study. Pipelines are positions in `outcome.pipelines`."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome, design = outcome, outcome.design
        # The pipelines that are shown to beat guessing. On pure noise G-mean still rises as more
        # rows are called rare, and such a gain is none.
        self.informed = np.zeros(len(outcome.pipelines), bool)
        if design.splits and outcome.metrics[outcome.metric].judges_decisions:
            chance = 1 / len(design.scored)
            self.informed = outcome.estimates["balanced_accuracy"].surely_above(chance)
        elif design.splits:
            self.informed = outcome.estimates["roc_auc"].surely_above(0.5)
        names = list(dict.fromkeys(p.classifier for p in outcome.pipelines if p.side != FAVOURITE))
        self.overall = self._find(names, 1)
        self.by_classifier = {n: found for n in names if (found := self._find([n], len(names)))}
        self.helps = bool(self.overall and self.overall.helps)
        self.winner, self.favourite = self._choose()

    def _find(self, classifiers: list[str], families: int) -> Gain | None:
        """The best oversampled pipeline against the best without, if both sides have scores."""
        outcome = self.outcome
        oversampled, rivals = (
            [n for n in outcome.on_side(side) if outcome.pipelines[n].classifier in classifiers]
            for side in (OVERSAMPLING, PLAIN)
        )
        if not (oversampled and rivals and outcome.estimates):
            return None
        gains = outcome.estimates[outcome.metric].gains(oversampled, rivals, families)
        shown = [gain for gain in gains if gain.low > 0 and self.informed[gain.pipeline]]
        best = max(shown or gains, key=lambda gain: gain.estimate)
        return best._replace(helps=bool(shown), ruled_out=all(g.high < SMALL_GAIN for g in gains))

    def _choose(self) -> tuple[int, int | None]:
        """What is likeliest to be best on fresh rows, and the favourite that it had to beat.

        The favourite is what `diagnose` advises. There is none if that was not tried, or if it is
        a close call.
        """
        outcome, rows, metric = self.outcome, self.outcome.design.rows, self.outcome.metric
        ranked, pipelines = outcome.ranked or range(len(outcome.pipelines)), outcome.pipelines
        own = {"oversample": [rows.domain.sampler_name(rows.X)], "leave": RIVALS, "compare": []}
        action = action_for(rows.table_counts.min(), rows.table_counts.max())
        wanted = [FAVOURITE] if outcome.on_side(FAVOURITE) else own[action]
        favourite = next((n for n in ranked if pipelines[n].method in wanted), None)
        if FAVOURITE not in wanted and (found := self.overall) and (found.helps or found.ruled_out):
            best_without = next(n for n in ranked if pipelines[n].side == PLAIN)
            return found.pipeline if found.helps else best_without, None
        if favourite is None or not outcome.estimates:
            return ranked[0] if favourite is None else favourite, favourite
        needed = lead_needed(outcome.design.tested_units[outcome.design.scored].min())
        aimed_at = metric in ("balanced_accuracy", "g_mean")  # by the favourite's threshold
        if outcome.metrics[metric].judges_decisions and not aimed_at:
            needed = min(needed, 1)
        leads, errors = outcome.estimates[metric].leads_over(favourite)
        surplus = leads - needed * errors
        best = max(ranked, key=lambda number: surplus[number])
        return best if surplus[best] > 0 else favourite, favourite

    def __str__(self) -> str:
        """The advice, its reason, what oversampling does, and the limits."""
        outcome, design = self.outcome, self.outcome.design
        alone = [
            f"If you must use {name}, oversample: "
            f"{outcome.pipelines[gain.pipeline].method} gains {gain}."
            for name, gain in self.by_classifier.items()
            if gain.helps and not self.helps
        ]
        paragraphs = [
            [f"Use {outcome.pipelines[self.winner]}."],
            [giveaway_note(design.giveaways)],
            *([self._reason(), self._evidence(), alone] if design.splits else []),
            _limits(design),
            [design.domain_note, design.rows.group_note, _left_out(outcome)],
            [_failures(outcome)],
        ]
        return "\n\n".join(filter(None, (" ".join(filter(None, each)) for each in paragraphs)))

    def _scored(self, pipeline: int) -> str:
        mean = self.outcome.estimates[self.outcome.metric].means[pipeline]
        return f"{mean:.3f} ({self.outcome.pipelines[pipeline]})"

    def _reason(self) -> Iterator[str]:
        outcome, winner, leader = self.outcome, self.winner, self.outcome.ranked[0]
        metric, means = outcome.metrics[outcome.metric], outcome.estimates[outcome.metric].means
        score = f"It scores {means[winner]:.3f} in {metric.title}"
        if self.favourite is not None and winner != self.favourite:
            yield f"{score}, against {self._scored(self.favourite)}."
            yield "That lead is enough to leave the usual choice for a table like this."
        elif f"{means[leader]:.3f}" == f"{means[winner]:.3f}":  # As the table shows them.
            yield f"{score}, and nothing scores higher."
        else:
            yield f"{score}. The highest score is {self._scored(leader)}, but the best of many"
            yield "is lucky, and that lead is too uncertain to count on with fresh rows."
        if not self.informed.any():
            yield "No method is shown to beat guessing, so more rare rows or better columns"
            yield "matter more than the method."
        if metric.top_rows or (metric.rate and outcome.pipelines[winner].method != FAVOURITE):
            yield "Rank rows by its decision_function: its predict is not set to that budget."
        if all(candidate.method != FAVOURITE for candidate in outcome.models):
            yield f"{FAVOURITE} was not tried: add it to your classifiers to see if it does better."

    def _evidence(self) -> Iterator[str]:
        outcome, gain, helps = self.outcome, self.overall, self.helps
        if gain is None:
            yield "Oversampling could not be compared on this data."
            return
        where = "for the other classifiers" if outcome.on_side(FAVOURITE) else "on this data"
        if helps or gain.ruled_out:
            yield f"Oversampling {'helps' if helps else 'does not help'} {where}."
        else:
            yield f"Oversampling shows no reliable gain {where}, which does not rule one out."
        yield (
            f"The best score is {self._scored(gain.pipeline)} with it, and "
            f"{self._scored(gain.rival)} without. The difference is {gain}, which "
            "allows for trying many methods."
        )
        if helps and outcome.metrics[outcome.metric].judges_decisions:
            areas = outcome.estimates["roc_auc"].means
            yield f"In ROC AUC, which no threshold changes, it scores {areas[gain.pipeline]:.3f}"
            yield f"against {areas[outcome.on_side(PLAIN)].max():.3f}."


def _limits(design: Design) -> Iterator[str]:
    """What was not scored, and how little the rest can show."""
    rows = design.rows
    unit = "row" if rows.groups is None or rows.group_column else "group"
    if not design.splits:
        yield f"Nothing could be scored: a class of one {unit} cannot be both learned and tested."
        yield "This is the usual choice for such a table, and the model is a guess."
        return
    if lone := rows.classes[design.tested_units == 0].tolist():
        yield f"Classes of one {unit} were trained on in every split, and never scored:"
        yield f"{listed(lone)}."
    scarcest = design.scored[design.tested_units[design.scored].argmin()]
    if (count := design.tested_units[scarcest]) < FEW_ROWS:
        unit = "row" if rows.groups is None else "group"
        trained = np.median([np.sum(rows.codes[train] == scarcest) for train, _ in design.splits])
        yield (
            f"Only {count} {unit}s of class {rows.classes.tolist()[scarcest]!r} could be tested, "
            f"which can show little: one {unit} moves recall by about {1 / count:.2f}, and each "
            f"model learned from about {trained:.0f} such {'row' if trained < 1.5 else 'rows'}."
        )
    if len(rows) < rows.table_counts.sum():
        yield f"The study used {len(rows):,} of the {rows.table_counts.sum():,} rows,"
        yield "and weighted the scores back to the real class shares."
    if design.skipped_splits:
        yield f"Of the splits given, {design.skipped_splits} lacked a class and went unused."


def _left_out(outcome: Outcome) -> str:
    by_kind = names_by_kind(outcome.design.left_out)
    # A wide table can have hundreds of constant columns, and those hide nothing.
    lists = [
        f"{listed(names) if kind == CONSTANT else listed(names, len(names))} ({kind})"
        for kind, names in by_kind.items()
    ]
    reads = TEXT in by_kind and outcome.on_side(FAVOURITE)
    exception = f" Only {FAVOURITE} reads the text." if reads else ""
    if TIME in by_kind:
        exception += " A time cannot help on later rows."
        timings = f" Only {FAVOURITE} may use its hour, weekday and gaps to other dates."
        exception += timings * bool(outcome.on_side(FAVOURITE))
    return f"Columns left out: {'; '.join(lists)}.{exception}" if lists else ""


def _failures(outcome: Outcome) -> str:
    """Names just the method, or the classifier, where it failed with every partner."""
    working = {name for pipeline in outcome.pipelines for name in pipeline}
    failed: dict[str, dict[str, None]] = {}
    for method, classifier, _, error in outcome.failures.itertuples(index=False):
        pipeline = Candidate(method, classifier)
        who = next((name for name in pipeline if name not in working), str(pipeline))
        failed.setdefault(textwrap.shorten(error, 240), {})[who] = None
    reports = [f"{', '.join(names)} ({error})" for error, names in failed.items()]
    return f"Failed and left out: {'; '.join(reports)}." if reports else ""
