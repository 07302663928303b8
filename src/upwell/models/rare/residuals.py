"""The member that judges each column by what the other columns leave unexplained.

A shell that is light for its length is ordinary in both columns. Trees and distances follow the
wide directions of such correlated columns, and hardly see a class that lies in a narrow one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from upwell.models.rare.arrays import Rows, Stored, check, dense, require
from upwell.runtime.types import Floats, Indices

_MOST_COLUMNS = 256
_RIDGE = 0.005
_MEAN_ROWS, _VARIANCE_ROWS = 2, 3
"""Pseudo-observations, which draw a class's mean to 0 and its variance to 1."""
_FREEDOM = 2
"""Of Student's t, whose long tails keep any one cell from deciding."""


@dataclass(frozen=True)
class Residuals(Stored):
    """Naive Bayes on the residuals of each column's linear regression on the others."""

    columns: Indices
    projection: Floats
    """From those columns to their residuals, of unit variance within the classes."""
    centres: Floats
    widths: Floats

    def __post_init__(self) -> None:
        check("columns", self.columns, np.int64, None)
        check("projection", self.projection, np.float64, len(self.columns), len(self.columns))
        check("centres", self.centres, np.float64, None, len(self.columns))
        check("widths", self.widths, np.float64, *self.centres.shape)
        require(len(self.columns) and self.columns.min() >= 0, "columns")
        require((self.widths > 0).all(), "widths")

    @classmethod
    def fit(cls, X: Rows, codes: Indices, weights: Floats, importances: Floats) -> Self:
        """From real rows, of which class 0 has the most."""
        columns = np.argsort(-importances, kind="stable")[:_MOST_COLUMNS]
        rows, sizes = dense(X[:, columns]).astype(float), np.bincount(codes)[:, None]
        shares = weights / np.bincount(codes, weights)[codes]
        means = (averaging := (np.arange(len(sizes))[:, None] == codes) * shares) @ rows
        rows -= means[codes]
        covariance = rows.T @ (rows * (shares * sizes[codes, 0])[:, None]) / len(rows)
        ridge = (_RIDGE + (len(columns) / len(rows)) ** 2) * covariance.diagonal().mean() + 1e-9
        precision = np.linalg.inv(covariance + ridge * np.eye(len(columns)))
        variances = precision.diagonal() - ridge * np.square(precision).sum(axis=0)
        projection = precision / np.sqrt(np.maximum(variances, 1e-3 * precision.diagonal()))

        shifts = (means - means[0]) @ projection
        lost = shifts * _MEAN_ROWS / (sizes + _MEAN_ROWS)
        scatters = sizes * (averaging @ np.square(rows @ projection) + lost**2)
        widths = np.sqrt(_FREEDOM * (scatters + _VARIANCE_ROWS) / (sizes + _VARIANCE_ROWS))
        widths[0] = np.sqrt(_FREEDOM)
        return cls(columns, projection, means @ projection - lost, widths)

    def predict(self, X: Rows) -> Floats:
        """How much likelier each class makes the rows than the first does, up to a constant."""
        residuals = dense(X[:, self.columns]) @ self.projection
        surprise = [
            np.log1p(np.square((residuals - centre) / width), dtype=np.float32).sum(axis=1)
            for centre, width in zip(self.centres, self.widths, strict=True)
        ]
        return np.transpose(surprise[0] - surprise)
