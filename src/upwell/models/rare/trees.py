"""Extra trees and gradient boosting, grown by scikit-learn and kept as flat arrays of nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.special import expit, logit, softmax
from sklearn.tree import BaseDecisionTree, DecisionTreeRegressor, ExtraTreeClassifier

from upwell.models.rare.arrays import Rows, Stored, check, dense, require
from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats, Indices, Matrix, Vector

_FOREST_TREES, _FOREST_LEAF_ROWS = 64, 3
_CELLS_PER_LEAF_ROW = 50_000
"""Leaves grow with rows times classes, which bounds the size of the model."""
_LEARNING_RATE, _ROWS_PER_ROOT, _EVEN_SHARE = 0.25, 12, 0.12
_SCREENED_COLUMNS, _SCREENED_ROWS, _SEARCHED_COLUMNS = 1024, 256, 24
_LANES = 16
"""Rows that descend a tree together, so that the processor overlaps their memory reads."""


@dataclass(frozen=True)
class Trees(Stored):
    """A sum of trees. A node's children come after it, and a leaf is its own two children."""

    roots: NDArray[np.uint32]
    children: NDArray[np.uint32]
    features: NDArray[np.uint32]
    thresholds: Vector
    values: Matrix

    def __post_init__(self) -> None:
        check("features", self.features, np.uint32, None)
        nodes = len(self.features)
        check("roots", self.roots, np.uint32, None)
        check("children", self.children, np.uint32, nodes, 2)
        check("thresholds", self.thresholds, np.float32, nodes)
        check("values", self.values, np.float32, nodes, None)
        require(len(self.roots) and self.roots.max() < nodes, "roots")
        onward = self.children >= np.arange(nodes)[:, None]
        require(onward.all() and self.children.max() < nodes, "children")

    @classmethod
    def flatten(cls, fitted: Sequence[BaseDecisionTree], values: Sequence[Floats]) -> Self:
        """`values` holds, for each tree, what each of its nodes adds to the sum."""
        trees = [tree.tree_ for tree in fitted]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.concatenate([np.c_[t.children_left, t.children_right] for t in trees])
        leaves = children[:, :1] < 0
        children += np.repeat(roots, sizes)[:, None]
        exact = np.concatenate([tree.threshold for tree in trees])
        rounded = exact.astype(np.float32)
        return cls(
            roots.astype(np.uint32),
            np.where(leaves, np.arange(len(leaves))[:, None], children).astype(np.uint32),
            np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.uint32),
            # Rounding down keeps every comparison with a float32 cell as it was.
            np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
            (np.concatenate(values) * leaves).astype(np.float32),
        )

    @cached_property
    def _used(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        columns, positions = np.unique(self.features, return_inverse=True)
        return columns, positions.astype(np.uint32)

    def predict(self, X: Rows) -> Floats:
        columns, features = self._used  # Indexing by them checks them against X.
        rows = np.ascontiguousarray(dense(X[:, columns]))
        sums, nodes = np.zeros((len(rows), self.values.shape[1])), np.empty(_LANES, np.uint32)
        _descend(
            rows, self.roots, self.children, features, self.thresholds, self.values, nodes, sums
        )
        return sums


@kernel()
def _descend(
    X: Matrix,
    roots: NDArray[np.uint32],
    children: NDArray[np.uint32],
    features: NDArray[np.uint32],
    thresholds: Vector,
    values: Matrix,
    nodes: NDArray[np.uint32],
    sums: Floats,
) -> None:
    for root in roots:
        for start in range(0, len(X), _LANES):
            rows = X[start : start + _LANES]
            nodes[:] = root
            moved = True
            while moved:
                moved = False
                for lane in range(len(rows)):
                    node = nodes[lane]
                    child = children[node, np.uint32(rows[lane, features[node]] > thresholds[node])]
                    moved |= child != node
                    nodes[lane] = child
            for lane in range(len(rows)):
                for output in range(values.shape[1]):
                    sums[start + lane, output] += values[nodes[lane], output]


def _by_column(X: Rows) -> Matrix | sp.csc_array:
    return X.tocsc() if isinstance(X, sp.csr_array) else np.asfortranarray(X)


def fit_forest(
    X: Rows, codes: Indices, weights: Floats, outputs: int, rng: np.random.Generator
) -> tuple[Trees, Floats]:
    """Extra trees that give the last `outputs` classes' shares, and each column's importance."""
    columns, state = _by_column(X), np.random.RandomState(rng.integers(2**32))
    leaf_rows = max(_FOREST_LEAF_ROWS, len(codes) * outputs // _CELLS_PER_LEAF_ROW)
    trees = [
        ExtraTreeClassifier(min_samples_leaf=leaf_rows, random_state=state).fit(
            columns, codes, weights, check_input=False
        )
        for _ in range(_FOREST_TREES)
    ]
    shares = [tree.tree_.value[:, 0, -outputs:] / len(trees) for tree in trees]
    return Trees.flatten(trees, shares), np.mean([t.feature_importances_ for t in trees], axis=0)


@dataclass(frozen=True)
class Boosting:
    """Newton boosting of the log loss. Each round is one tree, shared by all the classes."""

    splitter: str
    rounds: int
    depth: int
    leaf_rows: int
    l2: float
    least_curvature: float
    columns_per_root: float
    """A node tries this many times the square root of the number of columns."""

    def fit(self, X: Rows, targets: Floats, weights: Floats, rng: np.random.Generator) -> Trees:
        tried = min(self.columns_per_root * X.shape[1] ** 0.5, X.shape[1])
        grow = partial(
            DecisionTreeRegressor,
            splitter=self.splitter,
            max_depth=self.depth,
            min_samples_leaf=self.leaf_rows,
            max_features=int(tried),
            random_state=np.random.RandomState(rng.integers(2**32)),
        )
        shares, binary = np.average(targets, axis=0, weights=weights), targets.shape[1] == 1
        logits = np.tile(logit(shares) if binary else np.log(shares), (len(targets), 1))
        trees, values = [], []
        for _ in range(self.rounds):
            fitted = expit(logits) if binary else softmax(logits, axis=1)
            residuals, curvatures = targets - fitted, fitted * (1 - fitted)
            curvature = np.maximum(curvatures.sum(axis=1), self.least_curvature)
            rows, chances = _by_gradient(weights * np.abs(residuals).sum(axis=1), rng)
            steps = residuals[rows] / curvature[rows, None]
            tree = grow().fit(
                _by_column(X[rows]), steps, (weights * curvature)[rows] / chances, False
            )
            leaves = tree.apply(X, check_input=False)
            gradient, hessian = (
                np.stack(
                    [np.bincount(leaves, weights * c, tree.tree_.node_count) for c in part.T], 1
                )
                for part in (residuals, curvatures)
            )
            trees.append(tree)
            values.append(_LEARNING_RATE * gradient / (hessian + self.l2))
            logits += values[-1][leaves]
        return Trees.flatten(trees, values)


RANDOM_CUTS = Boosting(
    "random", rounds=50, depth=6, leaf_rows=5, l2=10, least_curvature=0.02, columns_per_root=6
)
BEST_CUTS = Boosting(
    "best",
    rounds=32,
    depth=4,
    leaf_rows=3,
    l2=1,
    least_curvature=0.005,
    columns_per_root=2,
)


def fit_greedy(
    X: Rows, targets: Floats, weights: Floats, importances: Floats, rng: np.random.Generator
) -> Trees:
    """Boosting with the best splits. Only a search finds a narrow band or a hotspot."""
    columns = np.argsort(-importances, kind="stable")[:_SCREENED_COLUMNS]
    if len(columns) > _SEARCHED_COLUMNS:
        rare = targets[:, 0] == (targets.shape[1] == 1)
        rows = [rng.permutation(np.flatnonzero(part))[:_SCREENED_ROWS] for part in (rare, ~rare)]
        gaps = _kuiper(*(dense(X[part][:, columns]) for part in rows))
        columns = columns[np.argsort(-gaps, kind="stable")[:_SEARCHED_COLUMNS]]
    cells = np.ascontiguousarray(dense(X[:, columns]))
    trees = BEST_CUTS.fit(cells, targets, weights, rng)
    return replace(trees, features=columns[trees.features].astype(np.uint32))


def _kuiper(first: Matrix, second: Matrix) -> Floats:
    """For each column, how far the two samples' shares of one interval can differ."""
    order = (lines := np.hstack([first.T, second.T])).argsort()
    steps = np.repeat([1 / len(first), -1 / len(second)], [len(first), len(second)])
    return np.ptp(steps[order].cumsum(axis=1) * (np.diff(np.sort(lines), append=0) != 0), axis=1)


def _by_gradient(gradients: Floats, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """The rows that choose a tree's splits, and the chance that each had. Most are fitted badly."""
    shares = (1 - _EVEN_SHARE) * gradients / (gradients.sum() + 1e-300) + _EVEN_SHARE / len(
        gradients
    )
    chances = np.minimum(shares * _ROWS_PER_ROOT * len(shares) ** 0.5, 1)
    chances[chances.argmax()] = 1
    rows = np.flatnonzero(rng.random(len(chances)) < chances)
    return rows, chances[rows]
