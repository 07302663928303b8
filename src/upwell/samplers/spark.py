"""Any sampler on a Spark DataFrame."""

from dataclasses import replace
from typing import TYPE_CHECKING

from upwell.runtime.threads import thread_limit
from upwell.samplers.base import BaseOversampler
from upwell.samplers.default import Oversampler
from upwell.synthesis.summary import Summary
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
    """Return a Spark DataFrame's real rows, untouched, and then new minority rows, in its schema.

    The fit runs now, on a bounded sample of each class. The new rows are made on the executors
    whenever the result is computed, and are the same each time.

    Parameters
    ----------
    df : pyspark.sql.DataFrame
        The features and the target. A Spark ML vector column counts as one column per entry,
        named like "features[0]". Columns and entries that the schema marks as nominal are
        categories, unless the sampler's `column_kinds` says otherwise. It may be on Spark Connect.
    target : str
        The name of the column that holds the class, as in `df.columns`, without quoting.
    sampler : upwell sampler, default=None
        It is fitted in place, as by `fit_resample`. None is `Oversampler()`.
    provenance : bool, default=False
        Add the columns `upwell_synthetic`, true for new rows, and `upwell_seed_row`, the position
        of the real row that a row is, or of its parent. `df` is checkpointed to fix its order.

    Returns
    -------
    pyspark.sql.DataFrame
        Lazy, with the nullability and metadata of `df`.

    Examples
    --------
    >>> from pyspark.sql import SparkSession
    >>> from upwell import Oversampler, resample_spark
    >>> spark = SparkSession.builder.getOrCreate()  # doctest: +SKIP
    >>> df = spark.range(1000).selectExpr("randn(0) as size", "id < 20 as fraud")  # doctest: +SKIP
    >>> balanced = resample_spark(df, "fraud", Oversampler(random_state=0))  # doctest: +SKIP
    >>> balanced.where("fraud").count()  # doctest: +SKIP
    980
    """
    from upwell.distributed.spark import SparkTable

    sampler = Oversampler() if sampler is None else sampler
    if not isinstance(sampler, BaseOversampler):
        raise ValueError(f"resample_spark needs one of upwell's samplers, not {sampler!r}.")
    if not isinstance(target, str):
        raise ValueError(f"target must be the name of a column, not {target!r}.")
    recipe = sampler.recipe()
    table, seed = SparkTable(df, target, {}, provenance), recipe.seed
    summary = table.scan(lambda rows: Summary.of(rows.X, rows.y, seed=seed, start=rows.start))
    recipe = replace(recipe, column_kinds=table.columns.kinds(recipe.column_kinds))
    with thread_limit(sampler.n_jobs):
        sampler._adopt(Synthesiser.learn(summary, recipe))
    sampler._warn_if_idle()
    return table.extend(sampler.synthesiser_)
