"""Which estimators finish within a few seconds. The shape decides, so results repeat anywhere."""

from upwell.dimension.correlation import Correlations
from upwell.dimension.factors import is_low_rank


def is_quick(method: str, table: Correlations) -> bool:
    """Whether `method` suits interactive use on this table, once its eigenvalues are known."""
    columns, rank = table.columns, table.rank
    match method:
        case "cd":
            return columns <= 64 and table.rows * columns <= 120_000
        case "bic" | "abic":
            # On a singular matrix they are undefined, which takes no time to say.
            return columns <= 100 or rank < columns
        case "vss":
            return columns <= 200
        case "fact":
            return columns * rank**2 <= 3e8 if is_low_rank(table) else columns <= 1_200
        case "map":
            return not table.is_wide or columns * rank**3 <= 1e11
    return True
