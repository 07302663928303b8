"""Choose a method for one classifier, inside the training data."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone, is_classifier
from sklearn.metrics import f1_score, get_scorer, make_scorer, precision_score, recall_score

from upwell.distributed.dask import is_dask
from upwell.domains.spectra.live_times import equally_long
from upwell.models.training import fit_resampled, for_fold, held_out_fold, seeded, take_each
from upwell.runtime.random import subkey
from upwell.samplers.base import (
    BaseOversampler,
    NothingToAddWarning,
    Seed,
)
from upwell.samplers.checks import check_positive
from upwell.samplers.default import Oversampler
from upwell.samplers.pca import PCAOversampler
from upwell.samplers.seeding import draw_seed
from upwell.samplers.spectra import SpectraOversampler
from upwell.samplers.swim import SWIM
from upwell.scoring.metrics import rare_classes, score_model
from upwell.scoring.splits import Split, make_splits, ranks, units_per_class
from upwell.synthesis.recipe import Recipe
from upwell.synthesis.strategy import Strategy, rows_to_add
from upwell.tables.kinds import Bounds
from upwell.tables.labels import Labels, label_array
from upwell.tables.table import Table, take_rows

FEWEST_RARE_ROWS = 20
"""Below this, held-out scores are so noisy that no search is made."""

_OWN_METRICS = ("g_mean", "roc_auc", "average_precision")
# scikit-learn's scorers of these names score the label 1, whichever class is rare.
_RARE_CLASS_METRICS = {"f1": f1_score, "recall": recall_score, "precision": precision_score}
# A challenger must lead by this many standard errors, plus this many rare rows' worth of score.
_STANDARD_ERRORS = 0.5
_RARE_ROWS_WORTH = 0.25


def default_candidates() -> dict[str, BaseOversampler | None]:
    return {
        "default": Oversampler(),
        "narrow": Oversampler(spread=0.4),
        "wide": Oversampler(spread=1.6),
        "pca": PCAOversampler(),
        "swim": SWIM(),
        "none": None,
    }


class OversamplerCV(BaseOversampler):
    """Cross-validate several samplers for one classifier, and leave the default only on evidence.

    Parameters
    ----------
    estimator : classifier
        The classifier or pipeline that the rows are for.
    scoring : str or callable, default=None
        "g_mean", or any scikit-learn scorer. None is the mean of g-mean, ROC AUC and average
        precision, which moving the threshold alone cannot win. "f1", "recall" and "precision" are
        averaged over all classes but the largest.
    candidates : dict, default=None
        Name to upwell sampler, or to None for no resampling. The first is kept unless another
        is clearly better. By default: `Oversampler` at three spreads, PCA, SWIM and none.
        Each keeps its own `sampling_strategy`, unless this sampler's is other than "auto".
    cv : int, default=5
        Folds.
    n_repeats : int, default=2
        Rounds of cross-validation. A candidate that trails the first after a round is dropped.
    n_jobs : int, default=None
        Parallel fits, as in joblib.

    Attributes
    ----------
    best_name_ : str
        The chosen candidate's name.
    best_sampler_ : sampler or None
        The chosen candidate. With None, `fit_resample` adds no rows.
    reason_ : str
        Why, in a sentence.
    cv_results_ : DataFrame
        Per candidate: the splits run, the mean score, the gain over the first and the gain needed.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        scoring: Any = None,
        candidates: Mapping[str, BaseOversampler | None] | None = None,
        cv: int = 5,
        n_repeats: int = 2,
        n_jobs: int | None = None,
        sampling_strategy: Strategy = "auto",
        random_state: Seed = None,
        column_kinds: Mapping[Hashable, str] | None = None,
        bounds: Bounds = None,
    ) -> None:
        super().__init__(
            sampling_strategy=sampling_strategy,
            random_state=random_state,
            column_kinds=column_kinds,
            bounds=bounds,
        )
        self.estimator = estimator
        self.scoring = scoring
        self.candidates = candidates
        self.cv = cv
        self.n_repeats = n_repeats
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None, live_time: Any = None) -> Self:
        """Choose a sampler and fit it.

        Rows of one group stay on one side of each fold. `live_time` goes to the candidates that
        are a `SpectraOversampler`.
        """
        self._choose(X, y, groups, live_time)
        self._learn(X, y, live_time=live_time)
        return self

    def fit_resample(
        self, X: Any, y: Any, groups: Any = None, live_time: Any = None
    ) -> tuple[Any, Any]:
        """Choose a sampler and resample with it."""
        self._choose(X, y, groups, live_time)
        return self._resample(X, y, live_time=live_time)

    def recipe(self) -> Recipe:
        if not hasattr(self, "best_sampler_"):
            raise ValueError("OversamplerCV chooses on a table in memory: fit it on one first.")
        if self.best_sampler_ is None:
            return replace(self._configured(Oversampler()).recipe(), sampling_strategy={})
        return self.best_sampler_.recipe()

    def _configured(self, sampler: BaseOversampler) -> BaseOversampler:
        shared = ("sampling_strategy", "random_state", "column_kinds", "bounds")
        given = {name: getattr(self, name) for name in shared if getattr(self, name) is not None}
        if self.sampling_strategy == "auto":
            del given["sampling_strategy"]
        return clone(sampler).set_params(**given)

    def _scorer(self, labels: Labels) -> Any:
        """A scikit-learn scorer, or else None or the name of one of upwell's own metrics."""
        if self.scoring is None or self.scoring in _OWN_METRICS:
            return self.scoring
        if isinstance(self.scoring, str) and self.scoring in _RARE_CLASS_METRICS:
            rare = [labels.classes[code] for code in rare_classes(labels.codes)]
            metric = _RARE_CLASS_METRICS[self.scoring]
            return make_scorer(
                metric, labels=rare, pos_label=None, average="macro", zero_division=0
            )
        return get_scorer(self.scoring)

    def _choose(self, X: Any, y: Any, groups: Any, live_time: Any) -> None:
        if not hasattr(self.estimator, "__sklearn_tags__") or not is_classifier(self.estimator):
            raise ValueError(
                f"estimator must be a scikit-learn classifier, not {self.estimator!r}."
            )
        check_positive("cv", self.cv, whole=True)
        check_positive("n_repeats", self.n_repeats, whole=True)
        candidates = default_candidates() if self.candidates is None else self.candidates
        allowed = BaseOversampler | None
        if (
            not isinstance(candidates, Mapping)
            or not candidates
            or not all(isinstance(c, allowed) for c in candidates.values())
        ):
            raise ValueError("candidates must be a dict of name to upwell sampler, or to None.")
        if is_dask(X):
            raise ValueError(
                "OversamplerCV trains classifiers in memory. Fit it on a sample of the rows, "
                "and give the Dask collection to its best_sampler_."
            )
        table = Table.open(X)
        table.refuse_infinities()
        labels = Labels.read(y, len(table))
        rows_to_add(labels.counts, self.sampling_strategy)  # refuse bad input before the search
        scoring = self._scorer(labels)
        timed = {}
        if live_time is not None:
            if not any(isinstance(c, SpectraOversampler) for c in candidates.values()):
                raise ValueError("live_time needs a SpectraOversampler among the candidates.")
            X, timed["live_time"] = equally_long(X, live_time, y, self.column_kinds)
        samplers = {name: c and self._configured(c) for name, c in candidates.items()}
        units = np.arange(len(table)) if groups is None else ranks(groups, len(table), "groups")
        rare = int(units_per_class(labels.codes, units).min())
        scores: dict[str, list[float]] = {name: [] for name in samplers}
        first, folds = next(iter(samplers)), min(self.cv, rare)
        if rare >= FEWEST_RARE_ROWS:
            self._race(samplers, scores, scoring, X, label_array(y), groups, timed)
        self.cv_results_ = results = _gains(scores, folds, rare)
        surplus = (results["gain"] - results["gain_needed"])[
            results["splits"] == len(scores[first])
        ]
        self.best_name_ = best = surplus.idxmax() if surplus.max() > 0 else first
        self.best_sampler_ = samplers[best]
        if rare < FEWEST_RARE_ROWS:
            unit = "rows" if groups is None else "groups"
            self.reason_ = f"Kept {first!r}: {rare} rare {unit} are too few to tell methods apart."
        elif best == first:
            self.reason_ = f"Kept {first!r}: no candidate led it by more than noise would."
        else:
            self.reason_ = f"Chose {best!r}: it led {first!r} by {results['gain'][best]:.3f}."

    def _race(
        self,
        samplers: dict[str, Any],
        scores: dict[str, list[float]],
        scoring: Any,
        X: Any,
        y: Any,
        groups: Any,
        timed: dict[str, Any],
    ) -> None:
        seed, running = draw_seed(self.random_state), list(samplers)
        for repeat in range(self.n_repeats):
            key = subkey(seed, repeat)
            splits = make_splits(y, folds=self.cv, repeats=1, groups=groups, random_state=key)
            jobs = [(name, number) for name in running for number in range(len(splits))]
            values = Parallel(self.n_jobs)(
                delayed(_score)(
                    self.estimator, samplers[name], scoring, X, y, timed, splits[n], key + n
                )
                for name, n in jobs
            )
            for (name, _), value in zip(jobs, values, strict=True):
                scores[name].append(value)
            first = running[0]
            running[1:] = [n for n in running[1:] if np.mean(scores[n]) > np.mean(scores[first])]
            if len(running) == 1:
                return

    def _warn_if_idle(self) -> None:
        if self.best_sampler_ is None:
            warnings.warn(f"No rows were added. {self.reason_}", NothingToAddWarning, stacklevel=5)
        else:
            super()._warn_if_idle()


def _score(
    estimator: Any,
    sampler: Any,
    scoring: Any,
    X: Any,
    y: Any,
    timed: dict[str, Any],
    split: Split,
    seed: int,
) -> float:
    train, test = split
    model, X_train = seeded(estimator, seed), take_rows(X, train)
    if sampler is None:
        model.fit(X_train, y[train])
    else:
        sampler = for_fold(seeded(sampler, seed, always=True), y, train)
        per_row = take_each(timed, train) if isinstance(sampler, SpectraOversampler) else {}
        fit_resampled(model, sampler, X_train, y[train], per_row)
    with held_out_fold("OversamplerCV"):
        if callable(scoring):
            return float(scoring(model, take_rows(X, test), y[test]))
        values = score_model(model, take_rows(X, test), y[test])
    return float(np.mean([values[name] for name in ([scoring] if scoring else _OWN_METRICS)]))


def _gains(scores: dict[str, list[float]], folds: int, rare: int) -> pd.DataFrame:
    """Each candidate against the first, with Nadeau and Bengio's allowance for shared rows."""
    first, rows = np.array(next(iter(scores.values()))), {}
    for name, values in scores.items():
        gains = np.array(values) - first[: len(values)]
        rows[name] = [len(values), np.nan, np.nan, np.nan]
        if len(values):
            error = gains.std(ddof=1) * np.sqrt(1 / len(gains) + 1 / (folds - 1))
            needed = _STANDARD_ERRORS * error + _RARE_ROWS_WORTH / rare
            rows[name][1:] = float(np.mean(values)), gains.mean(), needed
    return pd.DataFrame.from_dict(rows, "index", columns=["splits", "score", "gain", "gain_needed"])
