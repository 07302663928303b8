"""Recognise a resampled table that carries no mark of its new rows.

New rows come last, in one block per class, stay within the range of the real ones, and take their
parents and donors in turn. Each of five signs shows such a block: its rows resemble those parents,
they resemble those donors, they echo each other, they stand apart from the rest of their class and
yet hold nothing new, or they copy its ids. Once the rows are shuffled, only the ids show them.
"""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy.fft import irfft, next_fast_len, rfft
from scipy.spatial.distance import cdist
from scipy.special import chdtrc, ndtri
from scipy.stats import mannwhitneyu

from upwell.runtime.random import donor_order, in_turn, priorities, seed_of
from upwell.runtime.types import Floats, Indices
from upwell.tables.labels import Labels
from upwell.tables.ranks import MOST_COLUMNS, rank_scores, some_columns
from upwell.tables.table import Table

_RANDOM_STATES = (0, 1, 42, 123)
"""The command's default, and those that people commonly choose."""
_MOST_ROWS, _MOST_BLOCKS, _MOST_DISTANCES, _CHILDREN = 30_000, 20, 1_000_000, 40
_FALSE_ALARMS, _FEW_ROWS, _ZIPF_POWER = 1e-4, 15, 1.5
_FEWEST_COPIES = 4
_FEWEST_DONORS = 500
"""In a sample of a large majority. Each comes round again, so that new rows echo from the first."""


def find_new_rows(
    X: object, y: object, positions: Indices | None = None
) -> tuple[Hashable, int] | None:
    """The class and the first row of a block that looks like a sampler's new rows, if any does.

    Of a large table, each class's first and last rows will do, with their `positions` in it.
    """
    labels, table = Labels.read(y), Table.open(X)
    codes, counts = labels.codes, np.bincount(labels.codes)
    positions = np.arange(len(codes)) if positions is None else positions
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    lengths, classes = np.diff(starts, append=len(codes)), codes[starts]
    for run in range(len(starts) - 1, max(len(starts) - 1 - min(len(counts), _MOST_BLOCKS), 0), -1):
        code, start, length = classes[run], int(starts[run]), lengths[run]
        if code in classes[run + 1 :]:
            break
        rows, earlier = np.flatnonzero(codes == code), lengths[:run][classes[:run] == code]
        first = length > 1 and _first_child(table, rows[:_MOST_ROWS], earlier.sum(), positions)
        if first:
            return labels.classes[code], first
        largest = int(np.where(np.arange(len(counts)) == code, 0, counts).argmax())
        # A shuffled table may end in a run of one class by chance.
        by_chance = ((earlier.sum() + 1) / (start + 2)) ** length > _FALSE_ALARMS
        if by_chance or counts[code] > counts[largest]:
            continue
        majority = np.flatnonzero(codes == largest)[:_MOST_ROWS]
        if _follows_donors(table, rows[-length:], majority[donor_order(positions[majority])]):
            return labels.classes[code], int(positions[start])
        # Sorted tables put end to end also end in a block, but their earlier blocks are as long.
        apart = len(earlier) and (length > 3 * earlier.max() or np.sum(classes == largest) == 1)
        # A user may well append some real rows, but hardly enough to treble a class.
        trebled = length > max(2 * earlier.sum(), _FEW_ROWS)
        apart = apart and (trebled or counts[code] == counts[largest] or _hugs(table, rows, length))
        beyond = _share_beyond(table, start, length) if len(earlier) else 0
        if table.shape or len(table.names) >= MOST_COLUMNS:
            # New pictures, spectra and texts may pass a column's range, so only balance tells.
            apart, beyond = apart and counts[code] == counts[largest], 0
        block = rank_scores(table, rows[-length:][:_MOST_ROWS])
        period = _period(block, earlier.sum()) if beyond <= 0.5 else 0
        # A panel cycles through its subjects in every class, or from its first row on.
        first_lap = min(period - earlier.sum(), len(block) - period)
        cycles = 0 < period < _FEWEST_DONORS and _echoes(block, period, first_lap) > 3.5
        if cycles or (period and _period(rank_scores(table, majority), 0)):
            continue
        # In a recording each row is like the last, but new rows follow different parents.
        drifts = np.sum(block[1:] * block[:-1]) > 0.4 * np.sum(block**2)
        if period or (apart and beyond < 0.05 and not drifts):
            return labels.classes[code], int(positions[start])
    last_runs = pd.Series(lengths).groupby(classes).last().drop(counts.argmax())
    blocks = last_runs[last_runs >= _FEWEST_COPIES].nlargest(_MOST_BLOCKS).index
    if positions[-1] == len(codes) - 1 and (found := _first_copy(table, codes, blocks)):
        return labels.classes[codes[found]], found
    return None


def _first_copy(table: Table, codes: Indices, blocks: pd.Index) -> int | None:
    """A row that repeats an id, in a class that uses each id about equally often.

    New rows copy their parent's id, and the largest class gets none. The copies must balance the
    classes, which outlasts shuffling, or be a block in another order than their parents, at
    the end of their class. `blocks` are the classes that end in a run.
    """
    counts = np.bincount(codes)
    balanced = np.flatnonzero(counts == counts.max())
    if counts.max() <= _FEW_ROWS or (len(balanced) == 1 and blocks.empty):
        return None
    for cells in some_columns(table, np.arange(len(codes))):
        if cells.dtype.kind == "f" and (cells % 1).any():
            continue
        ids = pd.factorize(cells.map(str) if cells.dtype == object else cells)[0]
        if not any(pd.Index(ids[codes == code]).is_unique for code in balanced):
            continue
        for code in {*blocks, *balanced}:
            rows = np.flatnonzero(codes == code)
            uses, copies = (
                np.unique_counts(ids[rows]).counts,
                rows[pd.Index(ids[rows]).duplicated()],
            )
            if len(uses) < 3 or np.ptp(uses) > 1 or len(copies) < _FEWEST_COPIES:
                continue
            if uses.min() < 2 and len(copies) <= _FEW_ROWS:
                # So few may be real second visits, unless they come just as a sampler's would.
                real, count = rows[: len(uses)], len(copies)
                turns = _parents(_parent_orders(real), len(real), count)
                found = any((ids[real[each]] == ids[rows[-count:]]).all() for each in turns)
            else:
                last = copies[0] == rows[-1] + 1 - len(copies)
                found = code in balanced or (last and np.diff(ids[copies[: len(uses)]]).min() < 0)
            if found:
                return int(copies[0])
    return None


def _parent_orders(positions: Indices) -> dict[int, Indices]:
    """By common seed, the order in which a class's rows at these `positions` become parents."""
    return {seed: priorities(seed, positions).argsort() for seed in map(seed_of, _RANDOM_STATES)}


def _parents(orders: dict[int, Indices], real: int, count: int) -> list[Indices]:
    """For each seed, the parents of `count` new rows, if the class's first `real` rows are real."""
    return [order[order < real][in_turn(seed, real, 0, count)] for seed, order in orders.items()]


def _first_child(table: Table, rows: Indices, earlier: int, positions: Indices) -> int | None:
    """The first of a class's `rows` from which each resembles the parent that it would have had.

    A seed's order of parents is random, so in a real table each is as likely near as far.
    """
    scores, low = rank_scores(table, rows), max(earlier, 2)
    distances = cdist(scores[low : low + _MOST_DISTANCES // len(rows)], scores, "cityblock")
    orders = _parent_orders(positions[rows])
    most, first = np.log(2 * len(orders) / _FALSE_ALARMS), None
    for skipped, real in enumerate(range(low, low + len(distances) - 1)):
        to_real = distances[skipped:][:_CHILDREN, :real]
        turns = _parents(orders, real, len(to_real))
        evidence = max(_log_odds(to_real, parents) for parents in turns)
        # New rows mostly start where the block does. Each later start is one more chance to err.
        charged = evidence - np.log(min(len(distances), (skipped + 1) ** 2))
        # Subjects who come back in their first order are a panel.
        if charged > most and evidence > _log_odds(to_real, np.arange(len(to_real)) % real):
            most, first = charged, int(positions[rows[real]])
    return first


def _log_odds(distances: Floats, parents: Indices) -> float:
    """That the rank of each row's parent by distance follows Zipf's law, against being even."""
    to_parent = distances[np.arange(len(parents)), parents]
    odds = np.arange(1, distances.shape[1] + 1) ** -_ZIPF_POWER
    ranks = (distances <= to_parent[:, None]).sum(axis=1)
    return float(np.log(odds[ranks - 1] / odds.mean()).sum())


def _follows_donors(table: Table, block: Indices, donors: Indices) -> bool:
    """Whether the rows of a block resemble the `donors` one by one, from some donor on."""
    block, count = block[: len(donors)], len(donors)
    scores = np.split(rank_scores(table, np.append(block, donors)), [len(block)])
    new, lent = (rfft(each - each.mean(axis=0), count, axis=0) for each in scores)
    by_start = irfft((new.conj() * lent).sum(axis=1), count)
    others = np.delete(by_start, by_start.argmax())
    return count > _FEW_ROWS and by_start.max() > -ndtri(_FALSE_ALARMS / count) * others.std() > 0


def _hugs(table: Table, rows: Indices, length: int) -> bool:
    """Whether a class's last rows lie nearer to its earlier ones than those do to each other."""
    real = min(len(rows) - length, _MOST_ROWS)
    count = min(length, real, _MOST_DISTANCES // real)
    scores = rank_scores(table, rows[-length - real :][: real + count])
    distances = cdist(scores[real - count :], scores[:real], "cityblock")
    distances[np.arange(count), np.arange(real - count, real)] = np.inf
    own, new = distances.min(axis=1).reshape(2, -1)
    in_order = np.mean(distances[count:].argmin(axis=1) == np.arange(count)) > 0.5  # As in a panel.
    return not in_order and mannwhitneyu(new, own, alternative="less").pvalue < _FALSE_ALARMS


def _share_beyond(table: Table, start: int, length: int) -> float:
    """The share of columns in which a block has an extreme or a word that no row above it has."""
    beyond = []
    for cells in some_columns(table, np.arange(start + length)):
        above, block = cells[:start].dropna(), cells[start:].dropna()
        if cells.dtype.kind != "O":
            beyond.append(not block.between(above.min(), above.max()).all())
        else:  # Numbers and dates that are held as text may be new.
            words = block.map(str)[~block.map(str).isin(above.map(str))]
            beyond.append(any(re.match(r"[^\W\d]", word) for word in words))
    return float(np.mean(beyond))


def _echoes(scores: Floats, period: int, count: int) -> float:
    """How alike the first `count` rows are to those a period on, in standard errors."""
    error = np.sqrt(max(count, 1)) * np.linalg.norm(scores.T @ scores / len(scores))
    return float(np.sum(scores[:count] * scores[period : period + count]) / error)


def _period(scores: Floats, shortest: int) -> int:
    """How far apart rows are alike while neighbours are not, by an analysis of variance, or 0."""
    n, size = len(scores), next_fast_len(2 * len(scores))
    products = irfft((np.abs(rfft(scores, size, axis=0)) ** 2).sum(axis=1), size)[:n]
    periods = np.arange(max(shortest, 2), 2 * n // 3)
    if not len(periods) or products[0] < 1e-9:
        return 0
    echoes = np.array([products[period::period].sum() for period in periods])
    pairs = np.array([np.sum(n - np.arange(period, n, period)) for period in periods])
    # Satterthwaite's approximation allows for correlated columns.
    variance = np.sum((scores.T @ scores / n) ** 2)
    freedom = periods * (products[0] / n) ** 2 / variance
    excess = np.sqrt(2 * freedom) * echoes / np.sqrt(pairs * variance)
    clear = echoes / pairs * n > max(0.03 * products[0], 2 * products[1])
    chance = np.where(clear, chdtrc(freedom, np.maximum(freedom + excess, 0)), 1)
    return int(periods[chance.argmin()]) if chance.min() < _FALSE_ALARMS / 10 / len(periods) else 0
