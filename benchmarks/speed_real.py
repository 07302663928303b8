"""The time of `fit_resample` on real tables, which unlike simulated ones often hold rules.

python benchmarks/speed_real.py DATA

Each table keeps up to 50 minority rows. Its majority is taken as it is, and is also drawn with
replacement up to 100,000 rows or 4 million cells, which makes it semi-synthetic.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from protocol import load
from real_scale import set_paths
from result_files import write_results
from scipy.stats import gmean
from speed import TRIALS, resampler, seconds

from upwell import Oversampler

MINORITY_ROWS, MOST_ROWS, MOST_CELLS = 50, 100_000, 4_000_000
SEARCHES = {"On": Oversampler, "Off": partial(Oversampler, find_rules=False)}


def tables(data):
    rng = np.random.default_rng(0)
    for name, path in set_paths(data).items():
        X, y = load(path)
        majority, minority = np.flatnonzero(y == 0), np.flatnonzero(y == 1)[:MINORITY_ROWS]
        enlarged = rng.choice(majority, min(MOST_ROWS, MOST_CELLS // X.shape[1]))
        for size, common in {"As it is": majority, "Enlarged": enlarged}.items():
            rows = rng.permutation(np.r_[common, minority])
            yield name, size, X[rows], y[rows]


def main(data):
    calls = {name: resampler(make) for name, make in {"SMOTE": SMOTE, **SEARCHES}.items()}
    rows = []
    for name, size, X, y in tables(data):
        times = seconds(calls, X, y, 0.2)
        rows += [(name, size, on, 1000 * times[on], times["SMOTE"] / times[on]) for on in SEARCHES]
    table = pd.DataFrame(rows, columns=["set", "majority", "rules", "ms", "times_as_fast"])
    summary = table.groupby(["majority", "rules"], as_index=False, sort=False).agg(
        sets=("set", "size"),
        median_ms=("ms", "median"),
        geometric_mean=("times_as_fast", gmean),
        least=("times_as_fast", "min"),
    )
    write_results("speed_real", summary, TRIALS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    main(parser.parse_args().data)
