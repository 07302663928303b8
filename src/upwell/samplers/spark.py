"""Any sampler on a Spark DataFrame."""

from typing import TYPE_CHECKING

from upwell.samplers.base import BaseOversampler
from upwell.samplers.default import Oversampler
from upwell.synthesis.synthesiser import Synthesiser

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def resample_spark(
    df: "DataFrame",
    target: str,
    sampler: BaseOversampler | None = None,
    *,
    provenance: bool = False,
) -> "DataFrame":
    """Return a Spark DataFrame's real rows, untouched, and then new rare rows, in its schema.

    The fit runs now, on a bounded sample of each class. The new rows are made on the executors
    whenever the result is computed, and are the same each time.

    Parameters
    ----------
    df : pyspark.sql.DataFrame
        The features and the target. A Spark ML vector column counts as one column per entry,
        named like "features[0]".
    target : str
        The name of the column that holds the class, as in `df.columns`, without quoting.
    sampler : upwell sampler, default=None
        It is fitted in place, as by `fit_resample`. None is `Oversampler()`.
    provenance : bool, default=False
        Add the columns `upwell_synthetic`, true for new rows, and `upwell_seed_row`, the position
        of the real row that a row is or that seeded it. `df` is checkpointed to fix its order.

    Returns
    -------
    pyspark.sql.DataFrame
    """
    from upwell.distributed.spark import SparkTable

    sampler = Oversampler() if sampler is None else sampler
    if not isinstance(sampler, BaseOversampler):
        raise ValueError(f"resample_spark needs one of upwell's samplers, not {sampler!r}.")
    if not isinstance(target, str):
        raise ValueError(f"target must be the name of a column, not {target!r}.")
    recipe = sampler.recipe()
    table = SparkTable.read(df, target, recipe.seed, provenance)
    sampler._adopt(Synthesiser.learn(table.summary, recipe))
    sampler._warn_if_idle()
    return table.extend(sampler.synthesiser_)
