"""What to use on a table, and why, without running a classifier."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from upwell.dimension.analysis import METHODS, DimensionAnalysis, check_method
from upwell.dimension.cost import is_quick
from upwell.dimension.matrix import numbers_of
from upwell.dimension.outcome import Estimate, UndefinedDimensionError
from upwell.domains.registry import find_domain
from upwell.evaluation.advice import FAVOURITE, Recommendation, measure_imbalance, recommend
from upwell.evaluation.diagnosis_result import Conformance, Diagnosis
from upwell.evaluation.leaks import giveaway_columns, giveaway_note, refuse_synthetic_rows
from upwell.evaluation.model_code import code_for
from upwell.generators.base import Majority
from upwell.generators.manifolds.choice import ESTIMATOR, Choice, choose
from upwell.models.rare.classifier import RareClassifier
from upwell.models.rows import LabelledRows
from upwell.runtime.types import Matrix, Seed, TableLike
from upwell.samplers.manifold import ManifoldOversampler
from upwell.scoring.metrics import minority_classes
from upwell.synthesis.synthesiser import Synthesiser
from upwell.tables.codec import Codec
from upwell.tables.kinds import Kinds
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
    domain: str = "auto",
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
    column_kinds : dict, optional
        Overrides how columns are read, as for the samplers.
    domain : str, default="auto"
        The kind of data, as for the samplers. It decides which sampler is advised.
    live_time : seconds per row, optional
        For rows of counts, as in `compare`. The advised code passes it on.
    all_real : bool, default=False
        A table that looks like a sampler's output is refused, unless this is True.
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
    requested, per_row = _requested(estimators), {"live_time": live_time}
    rows = LabelledRows.read(X, y, column_kinds=column_kinds, domain=domain, arguments=per_row)
    if not all_real:
        refuse_synthetic_rows(rows)
    return diagnose_rows(rows, giveaway_columns(rows), requested, max_factors, random_state)


def diagnose_rows(
    rows: LabelledRows,
    giveaways: list[Hashable],
    requested: Collection[str] = (),
    max_factors: int | None = None,
    random_state: Seed = 0,
) -> Diagnosis:
    """`diagnose`, for rows whose ids and leaks are already known."""
    table, labels = Table.open(rows.X, rows.kinds), Labels.read(rows.y)
    reading, choice = _read_as_sampler(table, labels, rows.kinds, random_state)
    study = _Study(table, reading.codec, max_factors, random_state)

    whole, analysis = study.conformance(np.arange(len(table)))
    if analysis is None:
        estimates = {name: Estimate(name, None, "undefined", whole.note) for name in METHODS}
    else:
        estimates = {name: _estimate(analysis, name, name in requested) for name in METHODS}
    repeats = rows.group_column is not None and (
        f"The id {rows.group_column!r} repeats. Keep its rows together in every split, as compare "
        "and ResampledClassifier do, or scores will be too good."
    )
    return Diagnosis(
        class_counts=labels.counts,
        imbalance=measure_imbalance(labels.counts),
        columns=reading.columns,
        rules=list(reading.rules.descriptions),
        estimates=estimates,
        whole=whole,
        rare={
            labels.classes[code]: study.conformance(np.flatnonzero(labels.codes == code))[0]
            for code in minority_classes(rows.counts)[:MAX_TESTED_CLASSES]
        },
        choice=choice,
        scree={} if analysis is None else _scree(analysis, estimates),
        recommendation=_recommend(rows, labels),
        domain=rows.domain.name,
        group_column=rows.group_column,
        giveaways=giveaways,
        warnings=[text for text in (giveaway_note(giveaways), repeats) if text],
    )


def _recommend(rows: LabelledRows, labels: Labels) -> Recommendation:
    per_row = {name: name for name in rows.domain_values}
    stated = rows.domain.name != find_domain(rows.X, "auto", rows.domain_values).name
    model = RareClassifier(
        column_kinds=rows.kinds or None,
        domain=rows.domain.name if stated else "auto",
        random_state=0,
    )
    code = code_for(model, per_row, per_row, f"{FAVOURITE}()")
    return recommend(labels.counts, code, rows.domain.sampler_name(rows.X), rows.domain.advice)


def _requested(estimators: str | Collection[str]) -> set[str]:
    names = {estimators} if isinstance(estimators, str) else set(estimators)
    return set(METHODS) if "all" in names else {check_method(name) for name in names - {"quick"}}


def _read_as_sampler(
    table: Table, labels: Labels, column_kinds: Kinds, random_state: Seed
) -> tuple[Synthesiser, Choice]:
    """Fit ManifoldOversampler up to its choice, so that the diagnosis cannot disagree with it."""

    def only_choose(rare: Matrix, majority: Majority, rng: np.random.Generator) -> Any:
        return choose(rare, majority)

    sampler = ManifoldOversampler(
        sampling_strategy="minority", column_kinds=column_kinds, random_state=random_state
    )
    reading = Synthesiser.learn_table(table, labels, replace(sampler.recipe(), fit=only_choose))
    (choice,) = reading.models.values()
    assert isinstance(choice, Choice)
    return reading, choice


@dataclass(frozen=True)
class _Study:
    """Measures any rows of one table in the same way."""

    table: Table
    codec: Codec
    max_factors: int | None
    random_state: Seed

    def conformance(self, rows: NDArray[np.intp]) -> tuple[Conformance, DimensionAnalysis | None]:
        sample = self._sample(rows)
        part = self.table if len(sample) == len(self.table) else take_rows(self.table, sample)
        try:
            analysis = DimensionAnalysis(
                numbers_of(part, self.codec),
                max_factors=self.max_factors,
                random_state=self.random_state,
            )
        except UndefinedDimensionError as error:
            return Conformance(len(sample), note=str(error)), None
        found, columns = analysis.estimate(ESTIMATOR), analysis.correlations.columns
        notes = [found.note, f"sampled from {len(rows):,} rows" * (len(sample) < len(rows))]
        score = None if found.count is None else found.count / columns
        note = "; ".join(filter(None, notes))
        return Conformance(len(sample), columns, found.count, score, note), analysis

    def _sample(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        core = self.table.core
        width = core.shape[1] if sparse.issparse(core) else len(self.codec.valid.scale)
        most = MAX_SIDE if width > MAX_SIDE else len(rows)
        if not sparse.issparse(core):
            most = min(most, MAX_CELLS // width)
        if len(rows) <= most:
            return rows
        rng = np.random.default_rng(self.random_state)
        return np.sort(rng.choice(rows, most, replace=False))


def _estimate(analysis: DimensionAnalysis, method: str, requested: bool) -> Estimate:
    if requested or is_quick(method, analysis.correlations):
        return analysis.estimate(method)
    return Estimate(method, None, "skipped", "slow at this size")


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
