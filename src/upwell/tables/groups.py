"""How alike the rows of a group are, and the groups that keep several ids' rows together."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.stats import f

from upwell.runtime.types import Floats, Indices, Mask
from upwell.tables.names import named_like_subject

Subjects = Mapping[Hashable, Indices]
"""For each id that repeats, a number from 0 for each row's value."""
_CHANCE, _NESTED = 1e-4, 0.95


def likeness(values: Floats | Mask, units: Indices) -> tuple[Floats, Floats]:
    """The intraclass correlation of each column, and the chance of one as high, by an F test."""
    means = pd.DataFrame(values).groupby(units).transform("mean").to_numpy().reshape(values.shape)
    freedom = len(np.unique(units)) - 1, len(units) - len(np.unique(units))
    with np.errstate(divide="ignore", invalid="ignore"):
        between = len(units) * means.var(axis=0) / freedom[0]
        within = len(units) * (values - means).var(axis=0) / freedom[1]
        correlation = (between - within) / (between + within * freedom[1] / (freedom[0] + 1))
        return correlation, np.nan_to_num(f.sf(between / within, *freedom), nan=1)


def nests(inner: Indices, outer: Indices, share: float = 1) -> bool:
    """Whether that `share` of rows are in the same `outer` group as their `inner` group's first."""
    _, firsts, group_of = np.unique(inner, return_index=True, return_inverse=True)
    return bool(np.mean(outer == outer[firsts][group_of]) >= share)


def filled_down(ids: pd.Series, classes: Indices) -> pd.Series:
    """`ids` on every row, if they stand only on each subject's first, as merged cells leave them.

    The sign is that rare rows cluster under them. A gap never joins two subjects.
    """
    given = ids.notna().to_numpy()
    if not given[0] or given.mean() > 2 / 3:
        return ids
    sizes = np.bincount(blocks := np.cumsum(given) - 1)
    # A class whose rows have no ids at all is not one subject.
    unnamed = pd.Series(sizes[blocks] > 10 * np.median(sizes)).groupby(classes).mean().max() > 0.5
    clustered = likeness(classes != np.bincount(classes).argmax(), blocks)[1] < _CHANCE
    return ids.ffill() if clustered and not unnamed else ids


def choose_subjects(ids: Subjects, rare: Mask) -> tuple[Hashable, Subjects]:
    """The id to keep together first, and with it all that would leak, the worst first.

    An id leaks if rare rows cluster in it. Of nested ones, the coarsest subject holds the others.
    """
    measured = {name: likeness(rare, each) for name, each in ids.items()}
    leaky = [name for name in ids if measured[name][1] < _CHANCE]
    leaky.sort(key=lambda name: -float(measured[name][0]))
    around = [name for name in ids if not leaky or nests(ids[leaky[0]], ids[name], _NESTED)]
    first = min(around, key=lambda name: (not named_like_subject(name), ids[name].max()))

    def leaks_too(each: Indices) -> bool:
        if not nests(ids[first], each, _NESTED):
            return not nests(each, ids[first])
        # A ward's rows cluster because its patients' do, so each patient counts once.
        rows = np.unique(ids[first], return_index=True)[1]
        return bool(likeness(rare[rows], each[rows])[1] < _CHANCE)

    others = [name for name in leaky if name != first and leaks_too(ids[name])]
    return first, {name: ids[name] for name in [first, *others] if leaky}


def joined(groups: Indices, subjects: Subjects, classes: Indices) -> Indices:
    """`groups`, merged where they share a subject, by each id that leaves enough of them."""

    def largest(units: Indices) -> Indices:
        return pd.Series(units).groupby(classes).value_counts().groupby(level=0).max().to_numpy()

    for each in subjects.values():
        members = sp.csr_array((np.ones(len(each)), (groups, each)))
        links = sp.block_array([[None, members], [members.T, None]])
        merged = connected_components(links, directed=False)[1][groups].astype(np.intp)
        # A group that grew to half of a class would leave too little to train or to test on.
        if (largest(merged) <= np.maximum(largest(groups), (np.bincount(classes) - 1) // 2)).all():
            groups = merged
    return groups
