"""Work that the pipelines of a study have in common is done once."""

from typing import Any

import joblib
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from upwell.models.rows import LabelledRows
from upwell.models.training import ClassWeight, Draw, Fold, Sampler, TrainingSet


class SharedTrainingSet(TrainingSet):
    """Encoded rows on which a study's pipelines are fitted, all with one seed and no weights.

    Those that follow one another with the same sampler share a draw, and those that would give one
    estimator the very same rows share its fit.
    """

    shared = True

    def __init__(self, rows: LabelledRows, encode: bool = True) -> None:
        super().__init__(rows, encode)
        self._folds: dict[bool, list[Fold]] = {}
        self._sampler, self._draw, self._digest = object(), self.real, ""  # of the latest draw
        self._fits: dict[object, BaseEstimator] = {}

    def folds(self, seed: int, resampled: bool) -> list[Fold]:
        if resampled not in self._folds:
            self._folds[resampled] = super().folds(seed, resampled)
        return self._folds[resampled]

    def draw(self, sampler: Sampler | None, seed: int) -> Draw:
        if sampler is not self._sampler:
            self._sampler, self._draw = sampler, super().draw(sampler, seed)
            self._digest = joblib.hash((self._draw.X, self._draw.y), "sha1")
        return self._draw

    def fit(
        self,
        estimator: BaseEstimator,
        labels: NDArray[Any],
        draw: Draw,
        class_weight: ClassWeight,
        seed: int,
    ) -> BaseEstimator:
        if (key := (id(estimator), self._digest, class_weight)) not in self._fits:
            self._fits[key] = super().fit(estimator, labels, draw, class_weight, seed)
        return self._fits[key]
