"""Decision rules, and the one tuner of them.

A rule is an offset per class: it predicts the class with the greatest log probability, or margin,
plus offset. An offset is thus the logarithm of the cost of missing that class.
"""

import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.types import Floats
from upwell.scoring.metrics import METRICS, Codes, Tally, minority_classes

Threshold = float | str | Callable[..., float]

TUNABLE = [name for name, m in METRICS.items() if m.of_decisions and not m.one_sided]
_MOST_CUTS = 200


@dataclass(frozen=True)
class HeldOut:
    """Scores of real rows, each from a model that was not trained on it."""

    logits: Floats
    codes: Codes
    weights: Floats

    def tally(self, predicted: Codes) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The weight of each class's actual, predicted and correct rows, as a `Tally` has them."""
        count, right = partial(np.bincount, minlength=self.logits.shape[1]), predicted == self.codes
        actual, called = (count(each, self.weights)[None] for each in (self.codes, predicted))
        return actual, called, count(predicted, self.weights * right)[None]


def needs_tuning(threshold: Threshold) -> bool:
    """Whether `threshold` is a metric. One that is no rule at all is refused."""
    if callable(threshold) or threshold in TUNABLE:
        return True
    if threshold == "share" or isinstance(threshold, Real):
        return False
    raise ValueError(
        f"Cannot use the threshold {threshold!r}. Use 'share', a probability, one of "
        f"{', '.join(TUNABLE)}, or a function of (y_true, y_pred)."
    )


def offsets_for_costs(costs: Mapping[Hashable, float], classes: NDArray[Any]) -> Floats:
    """The rule with the least expected cost."""
    if not hasattr(costs, "items"):
        raise ValueError(f"costs must be a dict of class to cost, not {costs!r}.")
    labels = classes.tolist()
    for label, cost in costs.items():
        if label not in labels:
            raise ValueError(f"costs names {label!r}, which is not among {labels}.")
        if not isinstance(cost, Real) or not 0 < float(cost) < np.inf:
            raise ValueError(f"The cost of class {label!r} must be a number above 0, not {cost!r}.")
    return np.log([float(costs.get(label, 1)) for label in labels])


def offsets_for(
    threshold: Threshold,
    classes: NDArray[Any],
    counts: Codes,
    shares: Floats,
    held_out: HeldOut | None,
) -> Floats:
    """The rule that `threshold` states. A metric without `held_out` rows gives that of "share"."""
    majority = int(counts.argmax())
    if isinstance(threshold, Real):
        if len(classes) > 2 or not 0 < float(threshold) < 1:
            raise ValueError(
                "A numeric threshold needs two classes and a value between 0 and 1, "
                f"not {len(classes)} and {threshold}. With more classes, give costs."
            )
        return np.log(np.where(np.arange(2) == majority, float(threshold), 1 - float(threshold)))
    offsets = -np.log(shares)
    if needs_tuning(threshold) and held_out is not None:
        minority = minority_classes(counts)
        score = _scorer(threshold, classes, minority, held_out)
        # With two classes, only the difference of the offsets matters.
        for code in [majority, *minority] if len(classes) > 2 else [majority]:
            offsets[code] += _best_shift(held_out.logits + offsets, held_out.codes, code, score)
    return offsets


def check_rate(rate: float | None) -> float | None:
    """Refuse a `false_alarm_rate` that is neither None nor a share."""
    if rate is not None and not (isinstance(rate, Real) and 0 < float(rate) < 1):
        raise ValueError(f"false_alarm_rate must lie between 0 and 1, not {rate!r}.")
    return rate


def offsets_for_rate(rate: float, offsets: Floats, majority: int, held_out: HeldOut) -> Floats:
    """Move the majority's offset until `rate` of its fresh rows would be called anything else.

    This is the conformal rule: the fresh row is counted among the held-out ones, as an alarm.
    """
    own = held_out.codes == majority
    if not own.any():
        raise ValueError(
            "false_alarm_rate needs two rows or groups of the largest class, to hold one out."
        )
    scores = held_out.logits[own] + offsets
    leads = np.delete(scores, majority, axis=1).max(axis=1) - scores[:, majority]
    order = np.argsort(-leads)
    weights = held_out.weights[own][order]
    # Row k may be the last one that is not an alarm if the rows above it, and one like it, fit.
    allowed = np.searchsorted(weights.cumsum(), rate * (weights.sum() + weights[0]), "right")
    if not allowed:
        warnings.warn(
            f"{len(leads)} rows of the largest class are too few to hold false alarms to {rate:g}. "
            f"The threshold lies above all of them, so expect about {1 / (len(leads) + 1):.2g}.",
            stacklevel=3,
        )
    cut = leads[order[max(allowed - 1, 0)]]
    # Where rows tie, as a tree's do, fresh scores just above theirs may be as common as they are.
    if np.sum(leads == cut) > 1 and cut < leads.max():
        cut = (cut + leads[leads > cut].min()) / 2
    cut += 1e-9
    return offsets + cut * (np.arange(len(offsets)) == majority)


def recalls(offsets: Floats, held_out: HeldOut) -> Floats:
    """The share of each class's held-out rows that the rule gets right. NaN without any."""
    total, _, found = held_out.tally((held_out.logits + offsets).argmax(axis=1))
    return (found / np.where(total > 0, total, np.nan))[0]


def _scorer(
    metric: Threshold, classes: NDArray[Any], minority: list[int], held_out: HeldOut
) -> Callable[[Codes], float]:
    truth, weights = held_out.codes, held_out.weights
    if callable(metric):
        try:
            options = signature(metric).bind_partial(sample_weight=weights).kwargs
        except TypeError:
            options = {}
        return lambda codes: metric(classes[truth], classes[codes], **options)
    formula = METRICS[str(metric)].of_decisions
    assert formula is not None
    return lambda codes: float(formula(Tally(*held_out.tally(codes), minority))[0])


def _best_shift(logits: Floats, truth: Codes, code: int, score: Callable[[Codes], float]) -> float:
    """What to add to one class's logits. Of equally good shifts, the smallest wins."""
    others = np.where(np.arange(logits.shape[1]) == code, -np.inf, logits)
    runner_up, deficit = others.argmax(axis=1), others.max(axis=1) - logits[:, code]
    # Cuts lie between the scores, since an even grid would miss tiny probabilities. Only those
    # with a row of the class just below and another just above can be best.
    levels, level_of = np.unique(deficit, return_inverse=True)
    own, other = (np.bincount(level_of, rows) > 0 for rows in (truth == code, truth != code))
    cuts = ((levels[:-1] + levels[1:]) / 2)[own[:-1] & other[1:]]
    cuts = np.append(0, cuts[:: len(cuts) // _MOST_CUTS + 1])
    return max(
        sorted(cuts, key=abs),
        key=lambda cut: round(score(np.where(deficit < cut, code, runner_up)), 12),
    )
