"""The rules of real tables in new rows, and false rules in simulated independent columns.

python benchmarks/rules.py DATA [tables|others|chance]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from result_files import write_results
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
# Numeric tables. Those set aside played no part in designing the search.
OTHERS = {
    "tuning": "caravan donors campaign aid362 pc4 pizza_cutter abalone dmft page_blocks vehicle_0",
    "set aside": "shuttle htru2 ada_agnostic forest_cover spambase piechart thoracic wine_white "
    "wisconsin ecoli heart_statlog ionosphere letter segmentation yeast satlog chess",
}
MOST_COMMON_ROWS = 5000


def read(data, name):
    """A table, and which of its rows are of the rare class."""
    if name not in TABLES:
        arrays = np.load(min(data.glob(f"*/*{name}*.npz")))
        y = pd.Series(arrays["y"])
        return pd.DataFrame(arrays["X"]).add_prefix("x"), y == y.value_counts().idxmin()
    if name == "flights":
        table = pd.read_parquet(data / "tables" / "flights.parquet")
    else:
        path = data / "tables" / f"{name}.csv"
        table = pd.read_csv(path, skipinitialspace=True, na_values=["?", "T"])
    if "date" in table:
        table["date"] = pd.to_datetime(table["date"])
    target, rare = TABLES[name]
    return table, table.pop(target) == rare


def load(data, name, m, seed=0):
    """Up to m rare rows, and the common ones or a sample of them."""
    table, y = read(data, name)
    common = table[~y].sample(min(MOST_COMMON_ROWS, np.sum(~y)), random_state=seed)
    rare = table[y].sample(min(m, y.sum()), random_state=seed)
    X = pd.concat([common, rare], ignore_index=True)
    return X, np.arange(len(X)) >= len(common)


@np.errstate(all="ignore")
def measure(data, name, m):
    X, y = load(data, name, m)
    rules = find_rules(X)
    row = {"table": name, "m": m, "rules_checked": len(rules)}
    for column, search in (("broken_without_search", False), ("broken", True)):
        new = Oversampler(random_state=0, find_rules=search).fit_resample(X, y)[0][len(X) :]
        broken = [np.asarray(test(new)) for test in rules.values()]
        row[column] = np.any([[False] * len(new), *broken], 0).mean()
    return row | {"copies": pd.concat([X, new]).duplicated()[len(X) :].mean()}


def tables(data):
    rows = [measure(data, name, m) for name in TABLES for m in (4, 25)]
    write_results("rules", pd.DataFrame(rows), trials=1)


def others(data):
    rows = [
        {"tables": group, **measure(data, name, m)}
        for group, names in OTHERS.items()
        for name in names.split()
        for m in (4, 25)
    ]
    print((cases := pd.DataFrame(rows)).round(4).to_string(index=False))
    summary = cases.groupby("tables", as_index=False).agg(
        cases=("m", "size"),
        cases_with_a_broken_row=("broken", np.count_nonzero),
        broken_without_search=("broken_without_search", "mean"),
        worst_broken=("broken", "max"),
    )
    write_results("other_rules", summary, trials=1)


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
    tables = (independent_table(np.random.default_rng(seed)) for seed in range(count))
    found = sum(bool(Oversampler(random_state=n).fit(*Xy).rules_) for n, Xy in enumerate(tables))
    write_results("false_rules", pd.DataFrame({"tables_given_a_rule": [found]}), trials=count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", nargs="?", choices=["tables", "others", "chance"])
    parser.add_argument("--count", type=int, default=1000)
    options = parser.parse_args()
    if options.part in (None, "tables"):
        tables(options.data)
    if options.part in (None, "others"):
        others(options.data)
    if options.part in (None, "chance"):
        chance(options.count)


if __name__ == "__main__":
    main()
