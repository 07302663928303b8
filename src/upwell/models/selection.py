"""Choose a method for one classifier, inside the training data."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import MetadataRouter

from upwell.distributed.dask import is_dask
from upwell.models.arguments import router_to
from upwell.models.folds import internal_splits
from upwell.models.pipeline import ResamplingPipeline, read_rows
from upwell.models.race import Scoring, gains, race
from upwell.models.rows import Groups
from upwell.models.training import per_row_taken
from upwell.runtime.types import TableLike
from upwell.samplers.base import BaseOversampler
from upwell.samplers.checks import check_positive
from upwell.samplers.methods import make_sampler
from upwell.samplers.seeding import draw_seed, unseeded
from upwell.scoring.lookup import find_metric
from upwell.scoring.splits import CV, units_per_class
from upwell.synthesis.recipe import Recipe
from upwell.synthesis.strategy import rows_to_add

Candidates = Mapping[str, BaseOversampler | None]

FEWEST_MINORITY_ROWS = 20
"""Below this, held-out scores are so noisy that no search is made."""


def default_candidates() -> Candidates:
    return {
        "default": make_sampler("default"),
        "narrow": make_sampler("default", spread=0.4),
        "wide": make_sampler("default", spread=1.6),
        "pca": make_sampler("pca"),
        "swim": make_sampler("swim"),
        "none": None,
    }


@dataclass(kw_only=True, eq=False, repr=False)
class OversamplerCV(BaseOversampler):
    """Cross-validate several samplers for one classifier, and leave the default only on evidence.

    Parameters
    ----------
    estimator : classifier
        The classifier or pipeline that the rows are for.
    scoring : str or callable, default=None
        A `metric` of `compare`, such as "g_mean", "recall_at_1%" or a function of (y_true,
        y_pred), or any scikit-learn scorer. None is the mean of g-mean, ROC AUC and average
        precision, which moving the threshold alone cannot win. "f1", "f2", "recall" and
        "precision" are averaged over all classes but the largest.
    candidates : dict, default=None
        Name to upwell sampler, or to None for no resampling. The first is kept unless another
        is clearly better. By default: `Oversampler` at three spreads, PCA, SWIM and none.
        Each keeps its own `sampling_strategy`, unless this sampler's is other than "auto".
    cv : int, splitter or list of (train, test), default=5
        Folds. Splits that lack a class on either side are skipped.
    n_repeats : int, default=2
        Rounds of cross-validation, where `cv` is a number. A candidate that trails the first
        after a round is dropped.
    n_jobs : int, default=None
        Parallel fits, as in joblib.
    sampling_strategy, random_state, column_kinds, bounds, rules, find_rules, domain
        As for `Oversampler`. They apply to every candidate.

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
    group_column_ : str or None
        The id that set the groups of the folds.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from upwell import OversamplerCV
    >>> X, y = make_classification(200, weights=[0.96], flip_y=0, random_state=0)
    >>> OversamplerCV(GaussianNB(), random_state=0).fit(X, y).reason_
    "Kept 'default': 8 rare rows are too few to tell methods apart."
    """

    estimator: BaseEstimator = field(kw_only=False)
    scoring: Scoring = None
    candidates: Candidates | None = None
    cv: CV = 5
    n_repeats: int = 2

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        groups: Groups = None,
        live_time: ArrayLike | None = None,
        **params: object,
    ) -> Self:
        """Choose a sampler and fit it.

        Parameters
        ----------
        X, y, groups, **params
            As for `ResampledClassifier.fit`. `groups` and `params` serve the search alone.
        live_time : array-like of shape (rows,), optional
            Goes to the candidates that take it.

        Returns
        -------
        self
        """
        self._learn(X, y, **self._choose(X, y, groups, {"live_time": live_time, **params}))
        return self

    def fit_resample(
        self,
        X: TableLike,
        y: ArrayLike,
        groups: Groups = None,
        live_time: ArrayLike | None = None,
        **params: object,
    ) -> tuple[Any, Any]:
        """Choose a sampler and resample with it.

        Parameters
        ----------
        X, y, groups, live_time, **params
            As for `fit`.

        Returns
        -------
        X_resampled, y_resampled
            The real rows followed by the new ones, in the containers of X and y.
        """
        per_row = self._choose(X, y, groups, {"live_time": live_time, **params})
        return self._resample(X, y, **per_row)

    def get_metadata_routing(self) -> MetadataRouter:
        """How the arguments of `fit` and `fit_resample` reach the estimator."""
        # scikit-learn routes fit_resample only once imbalanced-learn has told it of that method.
        callers = ["fit_resample"] if "imblearn.pipeline" in sys.modules else []
        return router_to(self.estimator, type(self).__name__, *callers).add_self_request(self)

    def recipe(self) -> Recipe:
        if not hasattr(self, "best_sampler_"):
            raise ValueError("OversamplerCV chooses on a table in memory: fit it on one first.")
        if self.best_sampler_ is None:
            return replace(self._configured(make_sampler(None)).recipe(), sampling_strategy={})
        return self.best_sampler_.recipe()

    def _configured(self, sampler: BaseOversampler) -> BaseOversampler:
        """A copy of a candidate, with the settings that this sampler does not leave at default."""
        defaults = BaseOversampler().get_params()
        given = {name: getattr(self, name) for name in defaults if name != "n_jobs"}
        changed = {name: value for name, value in given.items() if value != defaults[name]}
        return clone(sampler).set_params(**changed)

    def _candidates(self) -> Candidates:
        # CatBoost has scikit-learn's tags only from 1.2.10.
        tagged = hasattr(self.estimator, "__sklearn_tags__") and is_classifier(self.estimator)
        if not (tagged or getattr(self.estimator, "_estimator_type", None) == "classifier"):
            raise ValueError(
                f"estimator must be a scikit-learn classifier, not {self.estimator!r}."
            )
        check_positive("n_repeats", self.n_repeats, whole=True)
        candidates = default_candidates() if self.candidates is None else self.candidates
        allowed = BaseOversampler | None
        if (
            not isinstance(candidates, Mapping)
            or not candidates
            or not all(isinstance(c, allowed) for c in candidates.values())
        ):
            raise ValueError("candidates must be a dict of name to upwell sampler, or to None.")
        return {name: sampler and self._configured(sampler) for name, sampler in candidates.items()}

    def _choose(
        self, X: TableLike, y: ArrayLike, groups: Groups, arguments: dict[str, Any]
    ) -> dict[str, Any]:
        """Make the search, and return the per-row values that the chosen sampler takes."""
        samplers, seed = self._candidates(), draw_seed(self.random_state)
        if is_dask(X):
            raise ValueError(
                "OversamplerCV trains classifiers in memory. Fit it on a sample of the rows, "
                "and give the Dask collection to its best_sampler_."
            )
        given = read_rows(self, X, y, groups, arguments)
        # Bad input is refused before the search.
        if find_metric(self.scoring, given.classes, len(given)) is None:
            get_scorer(self.scoring)
        rows_to_add(given.by_class(given.counts), self.sampling_strategy)
        for name in given.domain_values:
            if not any(name in per_row_taken(s, given.per_row) for s in samplers.values()):
                suited = given.domain.sampler_name(X)
                raise ValueError(f"{name} needs a {suited} among the candidates.")
        repeats = self.n_repeats if isinstance(self.cv, Integral) else 1
        rows, splits = internal_splits(given.prepared(seed)[0], self.cv, seed, repeats)
        minority = int(units_per_class(rows.codes, rows.units).min())
        if minority < FEWEST_MINORITY_ROWS or len(splits) < 2:
            splits = []
        pipelines = {
            name: ResamplingPipeline(self.estimator, unseeded(each), encode=False)
            for name, each in samplers.items()
        }
        scores = race(pipelines, self.scoring, rows, splits, repeats, seed, self.n_jobs)
        self.cv_results_ = gains(scores, splits, minority)
        self.best_name_, reason = self._verdict(
            minority, "rows" if rows.groups is None else "groups"
        )
        self.reason_ = f"{reason} {rows.group_note}".strip()
        self.best_sampler_, self.group_column_ = samplers[self.best_name_], rows.group_column
        if best := self.best_sampler_:
            best.column_kinds = {**rows.kinds, **(best.column_kinds or {})} or None
        values = given.domain_values
        return {name: values[name] for name in per_row_taken(best, values)}

    def _verdict(self, minority: int, unit: str) -> tuple[str, str]:
        """The chosen candidate's name, and why."""
        results = self.cv_results_
        first, splits = results.index[0], results["splits"].iloc[0]
        finalists = results[results["splits"] == splits]
        surplus = finalists["gain"] - finalists["gain_needed"]
        if surplus.max() > 0:
            best = surplus.idxmax()
            return best, f"Chose {best!r}: it led {first!r} by {results['gain'][best]:.3f}."
        if minority < FEWEST_MINORITY_ROWS:
            why = f"{minority} rare {unit} are too few to tell methods apart"
        elif not splits:
            why = "fewer than two splits have every class on both sides"
        else:
            why = "no candidate led it by more than noise would"
        return first, f"Kept {first!r}: {why}."

    def _why_idle(self) -> str:
        return self.reason_ if self.best_sampler_ is None else super()._why_idle()
