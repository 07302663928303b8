"""What to use on a table, and why, without running a classifier."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from upwell.dimension.analysis import METHODS, DimensionAnalysis, check_method, is_quick
from upwell.dimension.matrix import numbers_of
from upwell.dimension.outcome import Estimate, UndefinedDimensionError
from upwell.domains.registry import shortest_name
from upwell.evaluation.advice import FAVOURITE, Recommendation, measure_imbalance, recommend
from upwell.evaluation.diagnosis_result import Conformance, Diagnosis
from upwell.evaluation.leaks import giveaway_columns, giveaway_note, refuse_synthetic_rows
from upwell.evaluation.model_code import code_for
from upwell.generators.manifolds.choice import ESTIMATOR, Choice, choose
from upwell.models.periods import TIME, by_period
from upwell.models.rare.classifier import RareClassifier
from upwell.models.rows import LabelledRows
from upwell.runtime.types import Indices, Seed, TableLike
from upwell.samplers.manifold import ManifoldOversampler
from upwell.scoring.metrics import minority_classes
from upwell.synthesis.domain import Domain
from upwell.synthesis.synthesiser import Synthesiser
from upwell.tables.codec import Codec
from upwell.tables.encoding import learn_codec
from upwell.tables.kinds import TEXT, Kinds
from upwell.tables.labels import Labels
from upwell.tables.table import Table, take_rows

# Rows are sampled to keep the eigendecomposition's side, and the cells read, within these.
MAX_SIDE = 1_200
MAX_CELLS = 50_000_000
MAX_TESTED_CLASSES = 10
MIN_SCREE_POINTS = 20


def diagnose(
    X: TableLike,
    y: ArrayLike,
    *,
    estimators: Literal["quick", "all"] | Collection[str] = "quick",
    max_factors: int | None = None,
    column_kinds: Kinds | None = None,
    domain: str | Domain = "auto",
    live_time: ArrayLike | None = None,
    all_real: bool = False,
    random_state: Seed = 0,
) -> Diagnosis:
    """Say what to use on a table, and describe its imbalance and dimension. No model is fitted.

    Parameters
    ----------
    X : table, sparse matrix or array
        Anything that the samplers take.
    y : labels of two or more classes
    estimators : "quick", "all" or names, default="quick"
        "quick" runs each of the twelve estimators of `intrinsic_dimension` that takes a few
        seconds at most on a table of this shape. Named ones run as well, whatever they cost.
    max_factors : int, optional
        The largest dimension to consider. By default only the table limits it.
    column_kinds, domain, live_time, all_real
        As for `compare`. The advised code passes them on.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the simulations, and the sample of rows if the table is too large to use whole.

    Returns
    -------
    Diagnosis
        Print it, or use its `recommendation`, `code`, `to_dict`, `to_html` and `plot`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from upwell import diagnose
    >>> X, y = load_wine(return_X_y=True)
    >>> diagnose(X[:138], y[:138]).recommendation.headline
    'Use RareClassifier.'
    """
    names = {estimators} if isinstance(estimators, str) else set(estimators)
    requested = METHODS if "all" in names else {check_method(name) for name in names - {"quick"}}
    per_row = {"live_time": live_time}
    rows = LabelledRows.read(X, y, column_kinds=column_kinds, domain=domain, arguments=per_row)
    if not all_real:
        refuse_synthetic_rows(rows)
    split = by_period(rows, regroup=True)
    return diagnose_rows(rows, split, giveaway_columns(rows), requested, max_factors, random_state)


def diagnose_rows(
    rows: LabelledRows,
    split: LabelledRows,
    giveaways: list[Hashable],
    requested: Collection[str] = (),
    max_factors: int | None = None,
    random_state: Seed = 0,
) -> Diagnosis:
    """`diagnose`, for rows whose ids and leaks are known. `split` has their times and groups."""
    table, labels = replace(Table.open(rows.X, rows.kinds), labels=rows.labels), Labels.read(rows.y)
    called = rows.columns.called
    giveaways = list(map(called, giveaways))
    warnings = [giveaway_note(giveaways)] if giveaways else []
    if split.group_column is not None:
        warnings.append(f"{split.group_note} Group your own splits too, or scores will mislead.")
    # ManifoldOversampler is fitted up to its choice, so that the diagnosis cannot disagree with it.
    sampler = ManifoldOversampler(
        sampling_strategy="minority", column_kinds=rows.kinds, random_state=random_state
    )
    sampler.domain = "auto" if rows.domain.per_row else rows.stated_domain
    recipe = replace(sampler.recipe(), fit=lambda own, rest, _: cast(Any, choose(own, rest)))
    try:
        reading = Synthesiser.learn_table(table, labels, recipe)
        codec, rules = reading.codec, list(reading.rules.descriptions)
        choice = cast(Choice, next(iter(reading.models.values())))
    except ValueError as error:
        if TEXT not in rows.kinds.values():
            raise
        codec, rules, choice = learn_codec(table, rows.kinds)[0], [], Choice("none", str(error))
        warnings.append(f"{FAVOURITE} reads the free text, but no sampler can add rows here.")

    measure = partial(_conformance, table, codec, max_factors, random_state)
    whole, analysis = measure(np.arange(len(table)))
    estimates = {}
    for name in METHODS:
        if analysis is None:
            estimates[name] = Estimate(name, None, "undefined", whole.note)
        elif name in requested or is_quick(name, analysis.correlations):
            estimates[name] = analysis.estimate(name)
        else:
            estimates[name] = Estimate(name, None, "skipped", "slow at this size")
    return Diagnosis(
        class_counts=labels.counts,
        imbalance=measure_imbalance(labels.counts),
        columns=dict(zip(map(called, table.names), codec.kinds, strict=True))
        | dict.fromkeys(map(called, split.times), TIME),
        rules=rules,
        estimates=estimates,
        whole=whole,
        rare={
            labels.classes[code]: measure(np.flatnonzero(labels.codes == code))[0]
            for code in minority_classes(rows.counts)[:MAX_TESTED_CLASSES]
        },
        choice=choice,
        scree={} if analysis is None else _scree(analysis, estimates),
        recommendation=_recommend(rows, labels),
        domain=rows.domain.name,
        group_column=split.group_column,
        giveaways=giveaways,
        warnings=warnings,
    )


def _recommend(rows: LabelledRows, labels: Labels) -> Recommendation:
    domain = shortest_name(rows.domain, rows.X, rows.domain_values)
    model = RareClassifier(column_kinds=rows.kinds or None, domain=domain, random_state=0)
    code = code_for(model, rows.domain_values, f"{FAVOURITE}()")
    return recommend(labels.counts, code, rows.domain.sampler_name(rows.X), rows.domain.advice)


def _conformance(
    table: Table, codec: Codec, max_factors: int | None, seed: Seed, rows: Indices
) -> tuple[Conformance, DimensionAnalysis | None]:
    """m(D) of some of a table's rows, or of a sample if they are too many."""
    is_sparse = sparse.issparse(table.core)
    width = table.core.shape[1] if is_sparse else len(codec.valid.scale)
    size = min(len(rows), MAX_SIDE) if width > MAX_SIDE else len(rows)
    size = size if is_sparse else min(size, MAX_CELLS // max(width, 1))
    sampled = f"sampled from {len(rows):,} rows" if size < len(rows) else ""
    if sampled:
        rows = np.sort(np.random.default_rng(seed).choice(rows, size, replace=False))
    numbers = numbers_of(table if size == len(table) else take_rows(table, rows), codec)
    try:
        analysis = DimensionAnalysis(numbers, max_factors=max_factors, random_state=seed)
    except UndefinedDimensionError as error:
        return Conformance(size, note=str(error)), None
    found, columns = analysis.estimate(ESTIMATOR), analysis.correlations.columns
    score = None if found.count is None else found.count / columns
    note = "; ".join(filter(None, [found.note, sampled]))
    return Conformance(size, columns, found.count, score, note), analysis


def _scree(analysis: DimensionAnalysis, estimates: dict[str, Estimate]) -> dict[str, list[float]]:
    """The curves, up to well past the point where they cross."""
    curves = {
        "eigenvalues": analysis.correlations.eigenvalues,
        "chance_quantile": analysis.reference.component_quantile,
        "chance_mean": analysis.reference.component_mean,
    }
    if estimates["fact"].count is not None:
        curves["factor_eigenvalues"] = analysis.factor_eigenvalues
        curves["factor_chance_quantile"] = analysis.reference.factor_quantile
    crossing = max(estimates[method].count or 0 for method in ("comp", "fact", "pa"))
    points = min(max(2 * crossing, MIN_SCREE_POINTS), analysis.correlations.rank)
    return {name: curve[:points].tolist() for name, curve in curves.items()}
