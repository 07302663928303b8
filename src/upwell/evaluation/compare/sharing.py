"""Work that the pipelines of a study have in common is done once."""

from typing import Any

import joblib
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from upwell.models.rows import LabelledRows
from upwell.models.training import ClassWeight, Draw, Fold, Sampler, TrainingSet


class SharedTrainingSet(TrainingSet):
    """Encoded rows on which many pipelines are fitted.

    Those that follow one another with the same sampler share a draw, and those that would give one
    estimator the very same rows share its fit.
    """

    shared = True

    def __init__(self, rows: LabelledRows, encode: bool = True) -> None:
        super().__init__(rows, encode)
        self._folds: dict[tuple[int, bool], list[Fold]] = {}
        self._last_draw: tuple[Sampler | None, int | None, Draw] = None, None, self.real
        self._last_digest: tuple[Draw | None, str] = None, ""
        self._fits: dict[object, tuple[BaseEstimator, BaseEstimator]] = {}

    def folds(self, seed: int, resampled: bool) -> list[Fold]:
        if (seed, resampled) not in self._folds:
            self._folds[seed, resampled] = super().folds(seed, resampled)
        return self._folds[seed, resampled]

    def draw(self, sampler: Sampler | None, seed: int) -> Draw:
        last = self._last_draw
        if last[0] is not sampler or last[1] != seed:
            last = self._last_draw = sampler, seed, super().draw(sampler, seed)
        return last[2]

    def fit(
        self,
        estimator: BaseEstimator,
        labels: NDArray[Any],
        draw: Draw,
        class_weight: ClassWeight,
        seed: int,
    ) -> BaseEstimator:
        last = self._last_digest
        if last[0] is not draw:
            last = self._last_digest = draw, joblib.hash((draw.X, draw.y), "sha1")
        # Weights follow each new row's parent, which the digest does not cover.
        origin = draw.sampler if "sample_weight" in self.rows.per_row else None
        key = id(estimator), last[1], origin, repr(class_weight), seed
        if key not in self._fits:
            # The estimator is kept so that no other object takes its id.
            self._fits[key] = estimator, super().fit(estimator, labels, draw, class_weight, seed)
        return self._fits[key][1]
