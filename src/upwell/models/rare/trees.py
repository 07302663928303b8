"""Trees, grown by scikit-learn and kept as flat arrays of nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.tree import BaseDecisionTree, ExtraTreeClassifier

from upwell.models.rare.arrays import Rows, Stored, check, dense, require
from upwell.runtime.compiler import kernel
from upwell.runtime.types import Floats, Indices, Matrix, Vector

_FOREST_TREES, _FOREST_LEAF_ROWS = 64, 3
_CELLS_PER_LEAF_ROW = 50_000
"""Leaves grow with rows times classes, which bounds the size of the model."""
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


def by_column(X: Rows) -> Matrix | sp.csc_array:
    return X.tocsc() if isinstance(X, sp.csr_array) else np.asfortranarray(X)


def fit_forest(
    X: Rows, codes: Indices, weights: Floats, outputs: int, rng: np.random.Generator
) -> tuple[Trees, Floats]:
    """Extra trees that give the last `outputs` classes' shares, and each column's importance."""
    columns, state = by_column(X), np.random.RandomState(rng.integers(2**32))
    leaf_rows = max(_FOREST_LEAF_ROWS, len(codes) * outputs // _CELLS_PER_LEAF_ROW)
    trees = [
        ExtraTreeClassifier(min_samples_leaf=leaf_rows, random_state=state).fit(
            columns, codes, weights, check_input=False
        )
        for _ in range(_FOREST_TREES)
    ]
    shares = [tree.tree_.value[:, 0, -outputs:] / len(trees) for tree in trees]
    return Trees.flatten(trees, shares), np.mean([t.feature_importances_ for t in trees], axis=0)
