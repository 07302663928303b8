"""Which estimators finish within a few seconds. No clock is read, so results repeat anywhere."""

from upwell.dimension import comparison_data
from upwell.dimension.correlation import Correlations
from upwell.dimension.factors import is_low_rank
from upwell.dimension.scree import kaiser


def is_quick(method: str, table: Correlations) -> bool:
    """Whether `method` suits interactive use on this table. Saying "undefined" always does."""
    columns, rank = table.columns, table.rank
    match method:
        case "cd":
            # Kaiser's count foretells how many populations it builds and samples.
            per_factor = columns * (1 + min(table.rows, comparison_data.POPULATION) / 2_000)
            small = columns <= 64 and kaiser(table.eigenvalues) * per_factor <= 900
            return small or columns > comparison_data.MAX_COLUMNS
        case "bic" | "abic":
            return columns <= 100 or rank < columns
        case "vss":
            return columns <= 100
        case "fact":
            return columns * rank**2 <= 3e8 if is_low_rank(table) else columns <= 1_200
        case "map":
            return not table.is_wide or columns * rank**3 <= 1e11
    return True
