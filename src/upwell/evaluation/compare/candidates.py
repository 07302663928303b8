"""What a study compares: the methods and the classifiers, by name."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from upwell.evaluation.advice import FAVOURITE
from upwell.evaluation.compare.baselines import SMOTE, Duplication, variants
from upwell.evaluation.compare.rows_and_splits import Design, grown_rows
from upwell.models.arguments import weight_route
from upwell.models.pipeline import ResamplingPipeline
from upwell.models.rare.classifier import RareClassifier
from upwell.models.rows import LabelledRows
from upwell.models.training import Sampler
from upwell.samplers.methods import make_sampler, sampler_for
from upwell.scoring.metrics import Metric
from upwell.scoring.thresholds import TUNABLE
from upwell.tables.kinds import Kinds

Samplers = Sampler | Sequence[Sampler] | Mapping[str, Sampler]
Classifiers: TypeAlias = BaseEstimator | Sequence[BaseEstimator] | Mapping[str, BaseEstimator]

NOTHING = "no resampling"
WEIGHTS = "class weights"
MOVED = "moved threshold"
TUNED = "tuned threshold"
RIVALS = (NOTHING, WEIGHTS, MOVED, TUNED)
"""What can be done without oversampling, simplest first."""
OVERSAMPLING, PLAIN = "oversampling", "no new rows"

Model: TypeAlias = ResamplingPipeline | RareClassifier

SVM_ROWS, SVM_CELLS = 3000, 300_000
"""An SVM's time grows with the square of the rows, so larger tables go without."""
BOOSTING_COLUMNS, BOOSTING_CLASSES = 100, 3
"""Boosting tries every column at every node, for every class. With more, extra trees stay."""


class Candidate(NamedTuple):
    """A method with a classifier, by their names."""

    method: str
    classifier: str

    def __str__(self) -> str:
        if self.method == FAVOURITE:
            return self.classifier
        return f"{self.classifier} with {self.method}"

    @property
    def side(self) -> str:
        """OVERSAMPLING or PLAIN. RareClassifier is on neither side of that question."""
        if self.method == FAVOURITE:
            return FAVOURITE
        return PLAIN if self.method in RIVALS else OVERSAMPLING


def choose_samplers(given: Samplers | None, rows: LabelledRows) -> dict[str, Sampler]:
    """The `given` samplers or the defaults, never without duplication and SMOTE.

    The defaults are SMOTE's variants, upwell's quick samplers, and the one that suits the domain.
    """
    if given is None:
        own = [*map(make_sampler, ("default", "swim", "pca")), sampler_for(rows.domain, rows.X)]
        given = variants(sparse.issparse(rows.X)) | {_name(each): each for each in own}
    named = _by_name(given, "fit_resample", "sampler", taken=(*RIVALS, FAVOURITE))
    return {"duplication": Duplication(), "SMOTE": SMOTE(), **named}


def choose_classifiers(given: Classifiers | None, design: Design) -> dict[str, BaseEstimator]:
    """The `given` classifiers, or RareClassifier and a linear, a kernel and a tree model."""
    if given is not None:
        if not (named := _by_name(given, "predict", "classifier", taken=())):
            raise ValueError("classifiers is empty. Name one, or pass None for the defaults.")
        return named
    chosen: dict[str, Any] = {
        FAVOURITE: RareClassifier(),
        "logistic regression": LogisticRegression(max_iter=300),
    }
    rows, columns = grown_rows(design.rows.codes), design.columns
    small = rows <= SVM_ROWS and rows * columns <= SVM_CELLS
    if small:
        chosen["SVM"] = SVC()
    slow = columns > BOOSTING_COLUMNS or len(design.rows.classes) > BOOSTING_CLASSES
    if small or slow or sparse.issparse(design.rows.X):
        chosen["extra trees"] = ExtraTreesClassifier(n_estimators=30, min_samples_leaf=3)
    else:
        # The usual 20 rows per leaf would keep a tiny class from ever getting a leaf of its own.
        chosen["gradient boosting"] = HistGradientBoostingClassifier(
            learning_rate=0.15,
            max_iter=40,
            max_depth=3,
            min_samples_leaf=5,
            l2_regularization=1.0,
            max_bins=32,
            early_stopping=False,
        )
    return chosen


def build_pipelines(
    samplers: Mapping[str, Sampler],
    classifiers: Mapping[str, BaseEstimator],
    metric: Metric,
    metric_name: str,
    kinds: Kinds,
    **settings: Any,
) -> dict[Candidate, Model]:
    """Each method with each classifier that offers what it needs. RareClassifier stands alone.

    The pipelines' `kinds` leave out the times, which RareClassifier finds by itself.
    """
    models: dict[Candidate, Model] = {}
    for name, given in classifiers.items():
        if isinstance(given, RareClassifier):
            own = {k: v for k, v in given.get_params().items() if v not in (None, "auto")}
            own = {**settings, "false_alarm_rate": metric.rate, **own}
            models[Candidate(FAVOURITE, name)] = clone(given).set_params(**own)
    settings["column_kinds"] = kinds or None
    tuned = metric.function or (metric_name if metric_name in TUNABLE else "balanced_accuracy")
    methods: dict[str, dict[str, Any]] = {
        NOTHING: {},
        WEIGHTS: {"class_weight": "balanced"},
        MOVED: {"threshold": "share"},
        TUNED: {"threshold": tuned},
    }
    methods |= {name: {"sampler": sampler} for name, sampler in samplers.items()}
    return models | {
        Candidate(method, name): ResamplingPipeline(classifier, **own, **settings)
        for method, own in methods.items()
        for name, classifier in classifiers.items()
        if not isinstance(classifier, RareClassifier)
        and (method != WEIGHTS or weight_route(classifier))
        and (method != MOVED or hasattr(classifier, "predict_proba"))
    }


def _by_name(given: Any, needs: str, role: str, taken: tuple[str, ...]) -> dict[str, Any]:
    if isinstance(given, Mapping):
        pairs = [(str(name), item) for name, item in given.items()]
    else:
        items = given if isinstance(given, list | tuple) else [given]
        pairs = [(_name(item), item) for item in items]
    named: dict[str, Any] = {}
    for name, item in pairs:
        if isinstance(item, type) or not hasattr(item, needs):
            raise TypeError(f"A {role} must be an instance with a {needs} method; got {item!r}.")
        unique, copy = name, 1
        while unique in named or unique in taken:
            copy += 1
            unique = f"{name} ({copy})"
        named[unique] = item
    return named


def _name(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        return " + ".join(_name(step) for _, step in estimator.steps)
    return type(estimator).__name__
