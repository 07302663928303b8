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
        "comp" and "pa" count the leading eigenvalues above random tables' 0.95 quantile and mean,
        "fact" does as "comp" with communalities on the diagonal, and "kaiser" counts those that
        reach their mean. "oc", "af" and "pl" find the scree's elbow, by optimal coordinates, the
        acceleration factor and profile likelihood. "map", "vss", "bic", "abic" and "cd" take the
        best number of factors by the minimum average partial, very simple structure, BIC,
        sample-size-adjusted BIC and comparison data. `DimensionAnalysis` shares work among them.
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
        A ValueError, if the table is too small for the method, or too wide or collinear for BIC.

    Warns
    -----
    DimensionCapWarning
        If the count is the largest that could be considered.

    Notes
    -----
    Unlike R's packages, no search stops at 8 factors, "pa", "oc" and "af" use random correlations
    as Horn did, and "vss" tries only identifiable models. Chance means normal noise, so very
    sparse noise can show dimensions. Over 10,000 of both rows and columns are refused.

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
    X, method, max_factors, random_state
        As for `intrinsic_dimension`, whose errors and warnings apply too.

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
