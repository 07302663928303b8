"""Newton boosting of the log loss, with random splits or with the best ones."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit, softmax
from sklearn.tree import DecisionTreeRegressor

from upwell.models.rare.arrays import Rows, dense
from upwell.models.rare.trees import Trees, by_column
from upwell.runtime.types import Floats, Indices, Matrix

_LEARNING_RATE = 0.25
_ROWS_PER_ROOT, _MANY_CLASSES, _EVEN_SHARE = 12, 9, 0.12
"""A tree sees so many rows, times the root of rows times classes. A share is drawn evenly."""
_SCREENED_COLUMNS, _SCREENED_ROWS, _SEARCHED_COLUMNS = 1024, 256, 24


@dataclass(frozen=True)
class Boosting:
    """Each round is one tree, shared by all the classes."""

    splitter: str
    rounds: int
    depth: int
    leaf_rows: int
    l2: float
    least_curvature: float
    columns_per_root: float
    """A node tries this many times the square root of the number of columns."""

    def fit(self, X: Rows, targets: Floats, weights: Floats, rng: np.random.Generator) -> Trees:
        state = np.random.RandomState(rng.integers(2**32))
        shares, binary = np.average(targets, axis=0, weights=weights), targets.shape[1] == 1
        logits = np.tile(logit(shares) if binary else np.log(shares), (len(targets), 1))
        trees, values = [], []
        for _ in range(self.rounds):
            fitted = expit(logits) if binary else softmax(logits, axis=1)
            residuals, curvatures = targets - fitted, fitted * (1 - fitted)
            rows, chances = _by_gradient(residuals, weights, rng)
            curvature = np.maximum(curvatures[rows].sum(axis=1), self.least_curvature)
            steps, counted = residuals[rows] / curvature[:, None], weights[rows] * curvature
            tree = self._tree(X.shape[1], state)
            tree.fit(by_column(X[rows]), steps, counted / chances, check_input=False)
            leaves, nodes = tree.apply(X, check_input=False), tree.tree_.node_count
            gradient, hessian = (
                np.stack([np.bincount(leaves, weights * c, nodes) for c in part.T], axis=1)
                for part in (residuals, curvatures)
            )
            trees.append(tree)
            values.append(_LEARNING_RATE * gradient / (hessian + self.l2))
            logits += values[-1][leaves]
        return Trees.flatten(trees, values)

    def _tree(self, width: int, state: np.random.RandomState) -> DecisionTreeRegressor:
        return DecisionTreeRegressor(
            splitter=self.splitter,
            max_depth=self.depth,
            min_samples_leaf=self.leaf_rows,
            max_features=min(int(self.columns_per_root * width**0.5), width),
            random_state=state,
        )


RANDOM_CUTS = Boosting(
    "random", rounds=50, depth=6, leaf_rows=5, l2=10, least_curvature=0.02, columns_per_root=6
)
BEST_CUTS = Boosting(
    "best", rounds=32, depth=4, leaf_rows=3, l2=1, least_curvature=0.005, columns_per_root=2
)


def fit_greedy(
    X: Rows, targets: Floats, weights: Floats, importances: Floats, rng: np.random.Generator
) -> Trees:
    """The best splits in the most telling columns. Only a search finds a band or a hotspot."""
    columns = np.argsort(-importances, kind="stable")[:_SCREENED_COLUMNS]
    if len(columns) > _SEARCHED_COLUMNS:
        first = targets[:, 0] > 0
        rows = [rng.permutation(np.flatnonzero(part))[:_SCREENED_ROWS] for part in (first, ~first)]
        gaps = _kuiper(*(dense(X[part][:, columns]) for part in rows))
        columns = columns[np.argsort(-gaps, kind="stable")[:_SEARCHED_COLUMNS]]
    trees = BEST_CUTS.fit(np.ascontiguousarray(dense(X[:, columns])), targets, weights, rng)
    return replace(trees, features=columns[trees.features].astype(np.uint32))


def _kuiper(first: Matrix, second: Matrix) -> Floats:
    """For each column, how far the two samples' shares of one interval can differ."""
    order = (lines := np.hstack([first.T, second.T])).argsort()
    steps = np.repeat([1 / len(first), -1 / len(second)], [len(first), len(second)])
    return np.ptp(steps[order].cumsum(axis=1) * (np.diff(np.sort(lines), append=0) != 0), axis=1)


def _by_gradient(
    residuals: Floats, weights: Floats, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """The rows that choose a tree's splits, and the chance that each had. Most are fitted badly."""
    (size, outputs), gradients = residuals.shape, weights * np.abs(residuals).sum(axis=1)
    shares = (1 - _EVEN_SHARE) * gradients / (gradients.sum() + 1e-300) + _EVEN_SHARE / size
    chances = np.minimum(shares * _ROWS_PER_ROOT * (size * min(outputs, _MANY_CLASSES)) ** 0.5, 1)
    chances[chances.argmax()] = 1
    rows = np.flatnonzero(rng.random(size) < chances)
    return rows, chances[rows]
