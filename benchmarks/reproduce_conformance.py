"""Tables 4 to 6 of the manifold paper: does m(D) predict the gain, and does 0.176 hold?"""

import zlib
from functools import partial

import numpy as np
import pandas as pd
from protocol import protocol_sets, split
from reproduce_runs import Runs, by_set, parser, print_table
from reproduce_table3 import PAPERS_METHODS, RARE_ROWS, TITLES, UCI, papers_sets
from scipy.stats import fisher_exact, pearsonr
from sklearn.preprocessing import scale

from upwell import ManifoldOversampler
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


def print_correlations(title, difference, conformance, published):
    columns = {rows: table.corrwith(difference) for rows, table in conformance.items()}
    table = pd.DataFrame({"published": pd.Series(published, ORDER)} | columns)
    print_table(title, table.loc[[*ORDER, "VSS"]], digits=2)
    for rows, scores in conformance.items():
        print(f"Comp on the {rows}: p = {pearsonr(scores['Comp'], difference).pvalue:.3f}")


def print_wins(title, scores, conformance):
    rival = scores[["SMOTE", "BLS", "Tomek"]].max(axis=1)
    wins = scores[["PCA", "DAE"]].gt(rival, axis=0)
    wins = wins.assign(Either=wins.any(axis=1), Neither=~wins.any(axis=1), Sets=True)
    lines = {"published, below": [18, 20, 20, 1, 21], "published, above": [7, 4, 7, 5, 12]}
    for rows, table in conformance.items():
        below = table["Comp"] < PAPERS_THRESHOLD
        sides = [wins[below].sum().tolist(), wins[~below].sum().tolist()]
        lines[f"{rows}, below"], lines[f"{rows}, above"] = sides
        print(f"{rows}: Fisher's p = {fisher_exact([side[2:4] for side in sides]).pvalue:.3f}")
    print_table(title, pd.DataFrame(lines, wins.columns).T)


def print_rules(title, scores, conformance):
    """The mean score of using a manifold method below each threshold, and SMOTE from there up."""
    lines = {
        f"{method}, by {rows}": [
            scores[method].where(conformance[rows]["Comp"] < threshold, scores["SMOTE"]).mean()
            for threshold in THRESHOLDS
        ]
        for method in ("PCA", "DAE")
        for rows in TESTED_ROWS[:2]
    }
    print_table(title, pd.DataFrame(lines, map(str, THRESHOLDS)).T, digits=4)


def print_curved(runs, data):
    """The sets on which ManifoldOversampler takes the autoencoder, given 100 rare rows."""

    def takes_autoencoder(name, X, y):
        sampler = ManifoldOversampler(threshold=1, random_state=0)
        return y.sum() >= 110 and sampler.fit(*split(X, y, 100, name, 0)[:2]).manifold_ == "dae"

    sets = {name: Xy for name, Xy in protocol_sets(data).items() if takes_autoencoder(name, *Xy)}
    scores = runs.scores(sets, 100, {name: PAPERS_METHODS[name] for name in ("PCA", "DAE")})
    for metric, title in TITLES.items():
        print_table(f"{title} where PCA strays, at 100 rare rows", by_set(scores, metric))


def main():
    options = parser(__doc__).parse_args()
    runs = Runs(options.trials, options.cache)
    sets = papers_sets(options.data)
    sets |= {f"{name}+": augmented(name, *sets[name]) for name in UCI}
    conformance = {rows: conformance_table(runs, sets, rows) for rows in TESTED_ROWS}
    samplers = {name: sampler for name, sampler in PAPERS_METHODS.items() if name != "Base"}
    all_scores = runs.scores(sets, RARE_ROWS, samplers)

    for metric, title in TITLES.items():
        scores = by_set(all_scores, metric)
        gain = scores[["PCA", "DAE"]].max(axis=1) - scores[["SMOTE", "BLS", "Tomek"]].max(axis=1)
        print(f"\n## {title}")
        print_correlations("Table 4: manifold less SMOTE", gain, conformance, PUBLISHED_4)
        print_wins("Table 5: sets won, by Comp against 0.176", scores, conformance)
        lead = scores["DAE"] - scores["PCA"]
        print_correlations("Table 6: DAE less PCA", lead, conformance, PUBLISHED_6)
        print(f"DAE is ahead of PCA on {(lead > 0).sum()} of {len(lead)} sets")
        print_rules("Mean score by threshold", scores, conformance)
    print_curved(runs, options.data)


if __name__ == "__main__":
    main()
