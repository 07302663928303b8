"""How often `compare` claims a gain on pure noise, and how often it finds a planted one.

    python benchmarks/verdict.py [--tables N] [--jobs N]

All tables are simulated.
"""

import argparse

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from result_files import write_results
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from upwell import compare

RARE_ROWS = (4, 7, 10, 25)
FRESH_ROWS = 5000
NOISE_SHARE = 0.3  # of --tables


def noise_trial(seed: int) -> dict:
    """150 rows whose labels have nothing to do with them, compared with every default."""
    rng = np.random.default_rng(seed)
    rare, columns = RARE_ROWS[seed % 4], (3, 10, 40)[seed % 3]
    X = rng.normal(size=(150, columns))
    if seed % 5 == 0:
        X = pd.DataFrame(np.exp(X)).add_prefix("x").assign(kind=rng.choice(list("abcd"), 150))
    result = compare(X, rng.permutation(150) < rare, progress=False, random_state=seed)
    claims = (
        result.helps,
        result.gains.helps.any(),
        "beat guessing" not in result.verdict,
        result.winner.method != "RareClassifier",
    )
    return {"planted_gain": "None (pure noise)", "m": "4 to 25", "claimed": any(claims)}


def quiet_direction(rng: np.random.Generator):
    """The classes differ only where the table hardly varies, which a few rows fail to locate."""
    rotation = np.linalg.qr(rng.normal(size=(80, 80)))[0]

    def draw(y: np.ndarray) -> np.ndarray:
        rows = rng.normal(size=(len(y), 80))
        rows[y, -1] += 7
        rows[:, 50:] *= 0.05
        return rows @ rotation

    return draw


def wider_class(rng: np.random.Generator):
    """The rare class varies more, so its rows' nearest neighbours are all common."""
    return lambda y: rng.normal(size=(len(y), 20)) * np.where(y, 2, 1)[:, None]


def small_shifts(rng: np.random.Generator):
    """The rare class differs a little in every column. The gain is small."""
    return lambda y: rng.normal(size=(len(y), 30)) + 0.8 * y[:, None]


def many_kinds(rng: np.random.Generator):
    """Any one of 30 columns is high in a rare row, so a few rows show only some of the kinds."""

    def draw(y: np.ndarray) -> np.ndarray:
        rows = rng.normal(size=(len(y), 30))
        rows[y, rng.integers(30, size=y.sum())] += 8
        return rows

    return draw


class Informed:
    """A sampler that knows all the kinds, so its gain is certain."""

    def fit_resample(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        new = np.ones(len(y), bool)
        rows = many_kinds(np.random.default_rng(0))(new) * X[~y].std(axis=0) + X[~y].mean(axis=0)
        return np.vstack([X, rows]), np.r_[y, new]


TREE = {"classifiers": DecisionTreeClassifier()}
PLANTED = [
    # Name, table, rows, rare rows, share of --tables, arguments of compare
    ("Quiet direction, all defaults", quiet_direction, 800, 60, 0.05, {}),
    ("Wider class, 5-NN", wider_class, 400, 30, 0.1, {"classifiers": KNeighborsClassifier()}),
    ("Small shifts, a tree", small_shifts, 400, 30, 0.1, TREE),
    *(
        ("Informed sampler, a tree", many_kinds, 400, rare, 0.1, TREE | {"samplers": [Informed()]})
        for rare in (4, 10, 30)
    ),
]


def planted_trial(case: int, seed: int) -> dict:
    name, table, rows, rare, _, arguments = PLANTED[case]
    draw = table(np.random.default_rng([case, seed]))
    y = np.arange(rows) < rare
    X = draw(y)
    result = compare(X, y, progress=False, random_state=seed, **arguments)

    fresh_y = np.arange(FRESH_ROWS) % 2 == 0
    fresh_X = draw(fresh_y)

    def on_fresh_rows(pipelines: pd.DataFrame) -> float:
        """The best pipeline's own code, given half the table as in the study."""
        best = pipelines.loc[pipelines["mean"].idxmax()]
        names = {"X": X[::2], "y": y[::2], "result": result}
        exec(result.code_for(best.method, best.classifier), names)
        return balanced_accuracy_score(fresh_y, names["predict"](fresh_X))

    scores = result.summary.query("metric == 'balanced_accuracy' and method != 'RareClassifier'")
    oversampled = scores.method.isin(list(result.samplers))
    gain = on_fresh_rows(scores[oversampled]) - on_fresh_rows(scores[~oversampled])
    return {"planted_gain": name, "m": rare, "claimed": result.helps, "true_gain": gain}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    noise = [delayed(noise_trial)(seed) for seed in range(round(NOISE_SHARE * options.tables))]
    planted = [
        delayed(planted_trial)(case, seed)
        for case, (*_, share, _) in enumerate(PLANTED)
        for seed in range(max(1, round(share * options.tables)))
    ]
    trials = pd.DataFrame(Parallel(options.jobs)(noise + planted))
    table = trials.groupby(["planted_gain", "m"], sort=False, as_index=False).agg(
        true_gain=("true_gain", "mean"), claimed=("claimed", "sum"), trials=("claimed", "size")
    )
    write_results("verdict", table, table.pop("trials"))


if __name__ == "__main__":
    main()
