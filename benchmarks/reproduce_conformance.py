"""Tables 4 to 6 of the manifold paper: does m(D) predict the gain, and does 0.176 hold?"""

import zlib
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from protocol import split
from reproduce_runs import Runs, by_set, parser
from reproduce_table3 import PAPERS_METHODS, RARE_ROWS, UCI, papers_sets
from result_files import write_results
from sklearn.preprocessing import scale

from upwell.dimension.analysis import METHODS, DimensionAnalysis, is_quick

ADDED_COLUMNS = 64
PAPERS_THRESHOLD = 0.176
THRESHOLDS = (0, 0.05, 0.1, PAPERS_THRESHOLD, 0.25, 0.33, 1)
TESTED_SPLITS = 5
# These fit a model per count. They get one split, and stop at 8 as R does.
SEARCHES = ("map", "vss", "bic", "abic", "cd")
TESTED_ROWS = ("rare rows", "training rows", "whole set")
ORDER = ["Comp", "Fact", "MAP", "BIC", "ABIC", "CD", "Kaiser", "PA", "OC", "AF", "PL", "Columns"]
PUBLISHED_4 = [-0.51, -0.51, 0.35, -0.14, -0.26, 0.38, -0.01, -0.45, -0.38, -0.52, -0.31, 0.14]
PUBLISHED_6 = [-0.53, -0.60, 0.18, 0.15, 0.05, -0.28, -0.24, -0.50, -0.40, -0.46, -0.47, 0.18]


def augmented(name, X, y):
    """Embed a set in more columns: each is tanh of a random projection, plus a little noise."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    projections = scale(scale(X) @ rng.standard_normal((X.shape[1], ADDED_COLUMNS)))
    return np.hstack([X, np.tanh(projections) + rng.normal(0, 0.1, projections.shape)]), y


def conformances(name, X, y, rows):
    """m(D) by each estimator; NaN where it is undefined or too slow."""
    tables = [X]
    if rows != "whole set":
        splits = [split(X, y, RARE_ROWS, name, trial)[:2] for trial in range(TESTED_SPLITS)]
        tables = [part[labels == 1] if rows == "rare rows" else part for part, labels in splits]
    plain = [DimensionAnalysis(table) for table in tables]
    capped = [DimensionAnalysis(tables[0], max_factors=8)]

    def score(method, analysis):
        table = analysis.correlations
        count = analysis.estimate(method).count if is_quick(method, table) else None
        return np.nan if count is None else count / table.columns

    return [
        np.mean([score(method, one) for one in (capped if method in SEARCHES else plain)])
        for method in METHODS
    ]


def conformance_table(runs, sets, rows):
    values = {
        name: runs.cached(f"{name} m of {rows}", data, partial(conformances, name, *data, rows))
        for name, data in sets.items()
    }
    table = pd.DataFrame(values, [acronym for acronym, _ in METHODS.values()]).T
    return table.assign(Columns=[X.shape[1] for X, _ in sets.values()])


def correlations(difference, conformance, published):
    """Each estimator's correlation with `difference` over the sets, beside the paper's."""
    columns = {rows: table.corrwith(difference) for rows, table in conformance.items()}
    table = pd.DataFrame({"published": pd.Series(published, ORDER)} | columns)
    return table.loc[[*ORDER, "VSS"]]


def by_threshold(scores, conformance):
    """The mean score of using a manifold method below each threshold, and SMOTE from there up."""
    for method, rows, threshold in product(("PCA", "DAE"), TESTED_ROWS[:2], THRESHOLDS):
        chosen = scores[method].where(conformance[rows]["Comp"] < threshold, scores["SMOTE"])
        yield method, rows, threshold, chosen.mean()


def main():
    options = parser(__doc__).parse_args()
    runs = Runs(options.trials, options.cache)
    sets = papers_sets(options.data)
    sets |= {f"{name}+": augmented(name, *sets[name]) for name in UCI}
    conformance = {rows: conformance_table(runs, sets, rows) for rows in TESTED_ROWS}
    samplers = {name: sampler for name, sampler in PAPERS_METHODS.items() if name != "Base"}
    scores = by_set(runs.scores(sets, RARE_ROWS, samplers), "balanced_accuracy")

    gain = scores[["PCA", "DAE"]].max(axis=1) - scores[["SMOTE", "BLS", "Tomek"]].max(axis=1)
    tables = {
        "Manifolds over SMOTE": correlations(gain, conformance, PUBLISHED_4),
        "DAE over PCA": correlations(scores["DAE"] - scores["PCA"], conformance, PUBLISHED_6),
    }
    table = pd.concat(tables, names=["lead", "estimator"]).reset_index()
    write_results("conformance", table, options.trials)
    columns = ["method", "tested_rows", "threshold", "balanced_accuracy"]
    table = pd.DataFrame(by_threshold(scores, conformance), columns=columns)
    write_results("conformance_thresholds", table, options.trials)


if __name__ == "__main__":
    main()
