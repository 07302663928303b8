"""The rules of six real tables in new rows, and false rules in simulated independent columns.

python benchmarks/rules.py DATA [tables|chance]
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from rule_checker import find_rules

from upwell import Oversampler

# Table: the target and its rare class.
TABLES = {
    "kc_houses": ("waterfront", 1),
    "weather": ("snow", "yes"),
    "flights": ("cancelled", 1),
    "adult": ("income", ">50K"),
    "credit": ("Status", "bad"),
    "titanic": ("Survived", 1),
}
MOST_COMMON_ROWS = 5000


def load(data, name, m, seed=0):
    """m rare rows, and the common ones or a sample of them."""
    if name == "flights":
        table = pd.read_parquet(data / "tables" / "flights.parquet")
    else:
        path = data / "tables" / f"{name}.csv"
        table = pd.read_csv(path, skipinitialspace=True, na_values=["?", "T"])
    if "date" in table:
        table["date"] = pd.to_datetime(table["date"])
    target, rare = TABLES[name]
    y = table.pop(target) == rare
    common = table[~y].sample(min(MOST_COMMON_ROWS, np.sum(~y)), random_state=seed)
    X = pd.concat([common, table[y].sample(m, random_state=seed)], ignore_index=True)
    return X, np.arange(len(X)) >= len(common)


def tables(data):
    rows = []
    for name in TABLES:
        for m in (4, 25):
            X, y = load(data, name, m)
            with np.errstate(all="ignore"):
                rules = find_rules(X)
            row = {"table": name, "rare rows": m, "checked": len(rules)}
            for label, search in (("off", False), ("on", True)):
                sampler = Oversampler(random_state=0, find_rules=search)
                new = sampler.fit_resample(X, y)[0][len(X) :]
                with np.errstate(all="ignore"):
                    broken = {rule: np.asarray(test(new)) for rule, test in rules.items()}
                row[f"rows broken, {label}"] = np.any(
                    [[False] * len(new), *broken.values()], 0
                ).mean()
            row["found"] = len(sampler.rules_)
            row["copies"] = pd.concat([X, new]).duplicated()[len(X) :].mean()
            rows.append(row)
            for rule, mask in broken.items():
                if mask.any():
                    print(f"{name}, {m} rare rows: {mask.sum()} of {len(new)} break {rule}")
    print(pd.DataFrame(rows).round(4).to_string(index=False))


def independent_table(rng):
    """Simulated columns of many kinds, none of which says anything of another."""
    n = int(rng.choice([40, 100, 300, 1000, 2500]))

    def levels(most):
        count = rng.integers(2, most)
        return rng.choice(count, n, p=rng.dirichlet(np.ones(count)))

    makers = [
        lambda: rng.normal(rng.normal(0, 3), rng.lognormal(), n),
        lambda: rng.lognormal(rng.normal(2), 1, n).round(2),
        lambda: rng.integers(0, rng.integers(3, 500), n),
        lambda: rng.poisson(rng.lognormal(), n),
        lambda: rng.random(n) < rng.uniform(0.02, 0.5),
        lambda: np.char.add("level ", levels(8).astype(str)),
        lambda: np.char.add("town ", levels(70).astype(str)),
        lambda: np.where(rng.random(n) < 0.7, 0, rng.exponential(900, n).round()),
        lambda: np.where(rng.random(n) < 0.2, np.nan, rng.uniform(0, 100, n).round(1)),
        lambda: np.datetime64("2020-01-01") + rng.integers(0, rng.integers(30, 2000), n),
        lambda: np.datetime64("2020-01-01T00:00:00") + rng.integers(0, 10**7, n),
    ]
    chosen = rng.integers(0, len(makers), rng.integers(3, 25))
    X = pd.DataFrame({f"c{j}": makers[k]() for j, k in enumerate([0, *chosen])})
    return X, np.arange(n) < rng.integers(4, 16)


def chance(count):
    sizes = Counter()
    for seed in range(count):
        rules = (
            Oversampler(random_state=seed)
            .fit(*independent_table(np.random.default_rng(seed)))
            .rules_
        )
        sizes[bool(rules)] += 1
        if rules:
            print(seed, rules)
    print(f"{sizes[True]} of {count} tables of independent columns got a rule.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", nargs="?", choices=["tables", "chance"])
    parser.add_argument("--count", type=int, default=1000)
    options = parser.parse_args()
    if options.part != "chance":
        tables(options.data)
    if options.part != "tables":
        chance(options.count)


if __name__ == "__main__":
    main()
