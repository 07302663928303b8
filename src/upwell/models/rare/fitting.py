"""What the blend needs of the training rows: the units of its folds, and synthetic rows."""

import warnings
from dataclasses import replace

import numpy as np

from upwell.models.rare.arrays import Rows
from upwell.models.rare.features import BlendFeatures
from upwell.models.rows import LabelledRows
from upwell.models.training import per_row_taken
from upwell.runtime.types import Indices
from upwell.samplers.default import Oversampler
from upwell.samplers.methods import sampler_for
from upwell.scoring.splits import units_per_class
from upwell.synthesis.recipe import Recipe
from upwell.tables.kinds import Kinds
from upwell.tables.names import named_like_id
from upwell.tables.table import take_rows


class _InnerSampler(Oversampler):
    """Nobody reads its rows, and mending them to rules across columns blurs the class."""

    def recipe(self) -> Recipe:
        return replace(super().recipe(), across_columns=False)


def with_foldable_groups(rows: LabelledRows) -> LabelledRows:
    """Groups that the user did not give yield if the largest class has only one."""
    largest = rows.counts.argmax()
    if rows.group_column is not None and units_per_class(rows.codes, rows.units)[largest] == 1:
        rows = rows.loosened(None)
    if caveat := rows.group_caveat:
        warnings.warn(caveat, stacklevel=5)
    return rows


def warn_of_guessed_id(rows: LabelledRows, stated: Kinds | None) -> None:
    """Only their rows tell subjects from products, so the user must hear which was assumed."""
    name, guessed = rows.group_column, set(rows.ids).difference(stated or (), rows.times)
    called = rows.columns.called(name)
    if name in guessed and not (named_like_id(called) or rows.domain.derives_features):
        message = f"Column {called!r} looks like an id of subjects, so it is no feature."
        remedy = "If its values recur in new rows, give its kind as a category."
        warnings.warn(f"{message} {remedy}", stacklevel=5)


def synthesise(
    rows: LabelledRows, features: BlendFeatures, training: Indices, added: Indices, seed: int
) -> tuple[Rows, Indices]:
    part = rows.take(training)
    sizes = {int(code): int(part.counts[code] + added[code]) for code in np.flatnonzero(added)}
    # Only the domain's own sampler takes per-row values.
    own = part.domain_values
    sampler = sampler_for(rows.domain, rows.X) if own else _InnerSampler(domain=rows.domain)
    sampler.set_params(sampling_strategy=sizes, column_kinds=rows.kinds or None, random_state=seed)
    taken = {name: part.per_row[name] for name in per_row_taken(sampler, own)}
    X, _ = sampler.fit_resample(part.X, part.codes, **taken)
    new = np.flatnonzero(sampler.synthetic_mask_)
    values = {name: sampler.follow_seeds(each)[new] for name, each in own.items()}
    return features.of(take_rows(X, new), values), sampler.seed_indices_[new]
