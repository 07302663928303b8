"""What an estimator can answer: a count, a count that was cut off, or no count."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "capped", "undefined", "skipped"]


class UndefinedDimensionError(ValueError):
    """The estimator has no value on this table. The message says why.

    Examples
    --------
    >>> from upwell import UndefinedDimensionError, intrinsic_dimension
    >>> try:
    ...     intrinsic_dimension([[1.0, 2.0], [2.0, 1.0], [3.0, 5.0]], method="bic")
    ... except UndefinedDimensionError:
    ...     print("too few columns")
    too few columns
    """


class DimensionCapWarning(UserWarning):
    """The count is the largest that was allowed, so the estimator's optimum may lie beyond it.

    Examples
    --------
    >>> import warnings
    >>> from upwell import DimensionCapWarning, intrinsic_dimension
    >>> from sklearn.datasets import load_wine
    >>> with warnings.catch_warnings(action="ignore", category=DimensionCapWarning):
    ...     intrinsic_dimension(load_wine().data, method="bic", max_factors=2)
    2
    """


@dataclass(frozen=True)
class Estimate:
    """One estimator's answer.

    Attributes
    ----------
    method : str
        The estimator, as `intrinsic_dimension` names it.
    count : int or None
        The number of dimensions; None if the status is "undefined" or "skipped".
    status : {"ok", "capped", "undefined", "skipped"}
        "capped" marks a lower bound, and "skipped" an estimator that runs only on request.
    note : str
        The reason for any status but "ok".
    """

    method: str
    count: int | None
    status: Status = "ok"
    note: str = ""
