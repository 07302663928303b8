"""A brute-force search for rules in a pandas frame. It shares no code with upwell's own.

Each rule is a function that marks the rows which break it. A rule counts if no real row breaks it,
and at least `FEWEST` would if its columns were shuffled apart.
"""

from itertools import combinations, permutations

import numpy as np
import pandas as pd

FEWEST = 15
STEPS = (0.05, 0.25, 0.5, 2, 5, 10, 25, 50, 100, 500, 1000)
SIGNS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
PARTS = ("year", "month", "day", "hour", "minute", "day_of_week")


def find_rules(real):
    """Name to function, for every rule of the real rows."""
    rng = np.random.default_rng(0)
    shuffled = real.apply(lambda column: column.iloc[rng.permutation(len(real))].to_numpy())
    dates = list(real.select_dtypes("datetime"))
    numbers = [name for name in real.select_dtypes("number") if real[name].nunique() > 1]
    across = {
        **dict(orders(numbers, dates)),
        **dict(formulas(real, numbers, dates)),
        **dict(level_rules(real, shuffled, numbers)),
    }
    probe = real.iloc[:: 1 + len(real) // 40]
    rules = {
        name: broken
        for name, broken in across.items()
        if not broken(probe).any() and not broken(real).any() and broken(shuffled).sum() >= FEWEST
    }
    return rules | {name: f for name, f in single(real, numbers, dates) if not f(real).any()}


def single(real, numbers, dates):
    for a in numbers:
        for step in STEPS if real[a].nunique() > 12 else ():
            yield (
                f"step: {a} by {step}",
                lambda t, a=a, s=step: abs(t[a] / s - (t[a] / s).round()) > 1e-6,
            )
    for a in dates:
        for part in PARTS[1:]:
            seen = set(getattr(real[a].dt, part))
            yield (
                f"calendar: {part} of {a}",
                lambda t, a=a, p=part, s=seen: ~getattr(t[a].dt, p).isin(s) & t[a].notna(),
            )


def orders(numbers, dates):
    for a, b in [*permutations(numbers, 2), *permutations(dates, 2)]:
        yield f"order: {a} <= {b}", lambda t, a=a, b=b: t[a] > t[b]
    for a, b in permutations(numbers, 2):
        yield f"order: {a} <= {b} or 0", lambda t, a=a, b=b: (t[a] > t[b]) & (t[b] != 0)


def formulas(real, numbers, dates):
    def half_step(column):
        places = (d for d in range(9) if np.allclose(column, column.round(d), 0, 1e-10, True))
        return 0.5001 * 10.0 ** -next(places, 8)

    probe = real[numbers].iloc[:: 1 + len(real) // 40].to_numpy(float)
    results = {sign: f(probe[:, :, None], probe[:, None]) for sign, f in SIGNS.items()}
    for c, own in zip(numbers, probe.T, strict=True):
        slack = half_step(real[c])
        for sign, f in SIGNS.items():
            refuted = (abs(results[sign] - own[:, None, None]) > slack).any(axis=0)
            for a, b in ((numbers[i], numbers[j]) for i, j in np.argwhere(~refuted)):
                if len({a, b, c}) == 3 and (sign in "-/" or a < b):
                    yield (
                        f"formula: {c} = {a} {sign} {b}",
                        lambda t, a=a, b=b, c=c, f=f, s=slack: (
                            abs(t[c].values - f(t[a].values, t[b].values)) > s
                        ),
                    )
        for date in dates:
            for part in PARTS:
                yield (
                    f"part: {c} is {part} of {date}",
                    lambda t, c=c, d=date, p=part: abs(getattr(t[d].dt, p) - t[c]) > 0,
                )
        for a, b in permutations(dates, 2):
            for unit in ("D", "h", "min"):
                yield (
                    f"duration: {b} = {a} + {c} {unit}",
                    lambda t, a=a, b=b, c=c, u=unit: (
                        abs((t[b] - t[a]) / pd.Timedelta(1, u) - t[c]) > 0.5
                    ),
                )


def level_rules(real, shuffled, numbers):
    """Pairs and ranges are many, so those that shuffling hardly breaks are passed over here."""
    sizes = real.nunique()
    levels = [name for name in real if 1 < sizes[name] <= (12 if name in numbers else 40)]
    for a, b in permutations(real, 2):
        if sizes[a] < 0.9 * len(real) and (real.groupby(a)[b].nunique() <= 1).all():
            table = real[[a, b]].dropna().drop_duplicates().set_index(a)[b]
            yield (
                f"decides: {a}, {b}",
                lambda t, a=a, b=b, m=table: (
                    (t[a].map(m) != t[b]) & t[a].map(m).notna() & t[b].notna()
                ),
            )
    for a, b in combinations(levels, 2):
        counts = pd.crosstab(real[a], real[b]).stack()
        by_chance = shuffled.groupby([a, b]).size().reindex(counts.index)
        for x, y in counts.index[(counts == 0) & (by_chance >= FEWEST)]:
            yield f"pair: {a} {x}, {b} {y}", lambda t, a=a, b=b, x=x, y=y: (t[a] == x) & (t[b] == y)
    for a in levels:
        for x, rows in real.groupby(a):
            if len(rows) < FEWEST:
                continue
            for b in real.columns[real.isna().any()]:
                yield (
                    f"missing: {b} if {a} {x}",
                    lambda t, a=a, b=b, x=x: (t[a] == x) & t[b].notna(),
                )
                yield f"present: {b} if {a} {x}", lambda t, a=a, b=b, x=x: (t[a] == x) & t[b].isna()
            for b in numbers:
                if b not in levels:
                    low, high = rows[b].min(), rows[b].max()
                    yield (
                        f"range: {b} >= {low} if {a} {x}",
                        lambda t, a=a, b=b, x=x, e=low: (t[a] == x) & (t[b] < e),
                    )
                    yield (
                        f"range: {b} <= {high} if {a} {x}",
                        lambda t, a=a, b=b, x=x, e=high: (t[a] == x) & (t[b] > e),
                    )
