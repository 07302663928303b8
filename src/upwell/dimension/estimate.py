"""A table's intrinsic dimension, and its conformance to the manifold property."""

import warnings

from upwell.dimension.analysis import METHODS, DimensionAnalysis, check_method
from upwell.dimension.outcome import DimensionCapWarning, UndefinedDimensionError
from upwell.runtime.types import Seed, TableLike


def intrinsic_dimension(
    X: TableLike, method: str = "comp", *, max_factors: int | None = None, random_state: Seed = 0
) -> int:
    """Estimate how many dimensions the rows of a table really spread along.

    Parameters
    ----------
    X : array, sparse matrix or frame
        One example per row; pictures are flattened. Constant columns, identifiers and free text
        are left out, categories are encoded, and a missing cell takes its column's mean.
    method : str, default="comp"
        One of "pl", "fact", "comp", "map", "vss", "bic", "abic", "pa", "cd", "kaiser", "oc" and
        "af". For several, `upwell.dimension.analysis.DimensionAnalysis` shares the work.
    max_factors : int, optional
        The largest count to consider. By default only the table limits it.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the simulations of "comp", "fact", "pa", "oc", "af" and "cd".

    Returns
    -------
    int
        The count. It can be 0, when the columns are no more correlated than by chance.

    Raises
    ------
    UndefinedDimensionError
        A ValueError, if the method has no value on this table.

    Warns
    -----
    DimensionCapWarning
        If the count is the largest that could be considered.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from upwell import intrinsic_dimension
    >>> intrinsic_dimension(load_wine().data)
    3
    """
    return _count_and_columns(X, method, max_factors, random_state)[0]


def conformance(
    X: TableLike, method: str = "comp", *, max_factors: int | None = None, random_state: Seed = 0
) -> float:
    """The score m(D): the intrinsic dimension as a share of the columns that vary.

    The lower it is, the closer the rows lie to a manifold of few dimensions (equation 2 of
    Bellinger, Drummond and Japkowicz, 2018). Constant columns do not count, so padding a table
    leaves its score alone. A score of 0 means that no structure stands out from chance.

    Parameters
    ----------
    X : array, sparse matrix or frame
        The table, read as by `intrinsic_dimension`, whose errors and warnings apply too.
    method : str, default="comp"
        The estimator of the dimension; see `intrinsic_dimension`.
    max_factors : int, optional
        The largest count to consider. By default only the table limits it.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the simulations.

    Returns
    -------
    float
        A score from 0 to 1.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from upwell import conformance
    >>> round(conformance(load_wine().data), 2)  # 3 dimensions in 13 columns
    0.23
    """
    count, columns = _count_and_columns(X, method, max_factors, random_state)
    return count / columns


def _count_and_columns(
    X: TableLike, method: str, max_factors: int | None, random_state: Seed
) -> tuple[int, int]:
    acronym, _ = METHODS[check_method(method)]
    analysis = DimensionAnalysis(X, max_factors=max_factors, random_state=random_state)
    estimate = analysis.estimate(method)
    if estimate.count is None:
        raise UndefinedDimensionError(f"{acronym} is undefined on this table: {estimate.note}")
    if estimate.status == "capped":
        warnings.warn(
            f"{acronym} stopped at {estimate.count} ({estimate.note}), so that is a lower bound",
            DimensionCapWarning,
            stacklevel=3,
        )
    return estimate.count, analysis.correlations.columns
