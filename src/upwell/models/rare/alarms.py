"""Thresholds that fit a budget of false alarms, and what a threshold achieves on held-out rows."""

import warnings

import numpy as np

from upwell.runtime.types import Floats
from upwell.scoring.thresholds import HeldOut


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
    # The margin keeps rows that tie with that one on its side.
    cut = leads[order[max(allowed - 1, 0)]] + 1e-9
    return offsets + cut * (np.arange(len(offsets)) == majority)


def recalls(offsets: Floats, held_out: HeldOut) -> Floats:
    """The share of each class's held-out rows that the rule gets right. NaN without any."""
    right = (held_out.logits + offsets).argmax(axis=1) == held_out.codes
    found, total = (
        np.bincount(held_out.codes, held_out.weights * part, len(offsets)) for part in (right, 1)
    )
    return np.divide(found, total, out=np.full(len(offsets), np.nan), where=total > 0)
