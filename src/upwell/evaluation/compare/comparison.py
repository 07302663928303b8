"""What is best on this data, and does oversampling help? The one call that finds out."""

from numbers import Integral
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from upwell.domains.registry import shortest_name
from upwell.evaluation.compare.candidates import (
    Classifiers,
    Samplers,
    build_pipelines,
    choose_classifiers,
    choose_samplers,
)
from upwell.evaluation.compare.fitting import fit_all
from upwell.evaluation.compare.rows_and_splits import Design, MaxRows
from upwell.evaluation.compare.score_table import Outcome
from upwell.evaluation.leaks import refuse_synthetic_rows
from upwell.evaluation.result import Comparison
from upwell.models.rows import Groups, LabelledRows
from upwell.runtime.types import TableLike
from upwell.scoring.lookup import PATTERNS, MetricLike, find_metric
from upwell.scoring.metrics import ALWAYS_REPORTED, METRICS, Metric, Scored
from upwell.scoring.splits import CV
from upwell.synthesis.domain import Domain
from upwell.tables.kinds import Kinds


def compare(
    X: TableLike,
    y: ArrayLike,
    *,
    samplers: Samplers | None = None,
    classifiers: Classifiers | None = None,
    metric: MetricLike = "balanced_accuracy",
    groups: Groups = None,
    time: ArrayLike | None = None,
    live_time: ArrayLike | None = None,
    column_kinds: Kinds | None = None,
    domain: str | Domain = "auto",
    all_real: bool = False,
    cv: CV | None = None,
    max_rows: MaxRows = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
    checkpoint: str | Path | None = None,
    random_state: int = 0,
) -> Comparison:
    """Advise the model that is likeliest to be best on fresh rows, and test oversampling.

    Every method meets every classifier on the same splits. Encoding, scaling, resampling and
    thresholds are learned inside each training fold, and only real rows are scored. No
    resampling, class weights, a moved and a tuned threshold, duplication and SMOTE always run.
    The advice is `RareClassifier` unless the scores are evidence for a rival.

    Parameters
    ----------
    X : table, sparse matrix or array
        Anything that the samplers take. Ids reach no classifier, and free text only
        `RareClassifier`. A class of one row is trained on, but not scored.
    y : labels of two or more classes
    samplers : object with ``fit_resample``, or a list or dict of them, optional
        In place of upwell's samplers and imbalanced-learn's variants of SMOTE. upwell's get the
        training rows as they are, and all others get them as standardised numbers.
    classifiers : classifier, or a list or dict of them, optional
        In place of the defaults: `RareClassifier`, logistic regression, a tree ensemble and, on
        small tables, an SVM. The advice is then one of yours. `RareClassifier` gets raw rows and
        no method, and all others get standardised numbers.
    metric : str or callable, default="balanced_accuracy"
        What decides: also "g_mean", "roc_auc", "average_precision", "f1", "f2", "f1_macro",
        "matthews_corrcoef", "accuracy", "recall_at_1%" (of false alarms, or any other rate),
        "precision_at_50" (in the table's top 50 rows, or any other number), a function of
        (y_true, y_pred) or (y_true, y_score), or a scorer from `make_scorer`. Higher must be
        better. Seven metrics are reported besides.
    groups : a label per row, or False, optional
        Such as the patient. A group is never both learned from and tested. By default an id that
        repeats, periods of time or copies of a row set the groups, and False turns that off.
    time : a sortable value per row, optional
        Models are tested only on rows later than those they learned from.
    live_time : seconds per row, optional
        For rows of counts. Classifiers then see rates, and a sampler that takes it gets it with
        the counts. Where the classes' times differ, longer rows are cut to the shortest class's.
    column_kinds : dict, optional
        Overrides how columns are read, as for the samplers: ``{"ward": "category"}``.
    domain : str, default="auto"
        The kind of data, as for the samplers. The sampler that suits it joins the defaults.
    all_real : bool, default=False
        A table that looks like a sampler's output is refused, unless this is True.
    cv : int, scikit-learn splitter or list of (train, test), optional
        The default is 5×2 cross-validation. A number of folds is repeated up to 10 splits.
        Splits that lack a class on either side are skipped.
    max_rows : int, "auto" or None
        A larger table is sampled. "auto" is 2,000 to 20,000 rows, fewer for wider tables.
    n_jobs : int, optional
        Processes, as in joblib. The result does not depend on it.
    progress : bool, optional
        Show a progress bar. The default is to do so in terminals and notebooks.
    checkpoint : folder, optional
        Each fit's predictions are kept here, so that an interrupted study resumes. They are
        reused only for the same data, splits, settings and library versions.
    random_state : int
        Seeds the splits, and every sampler and classifier that has no seed of its own.

    Returns
    -------
    Comparison
        With `helps`, `verdict`, `best_estimator_`, `code`, `scores` and `to_html`, among others.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from upwell import Oversampler, compare
    >>> X, y = make_classification(200, weights=[0.9], flip_y=0, random_state=0)
    >>> result = compare(X, y, samplers=Oversampler(), classifiers=GaussianNB())
    >>> result.helps
    False
    >>> result.best_estimator_.predict(X).shape
    (200,)
    """
    if not isinstance(random_state, Integral) or not 0 <= random_state < 2**32:
        raise ValueError(f"random_state must be a whole number from 0; got {random_state!r}.")
    seed, per_row = int(random_state), {} if live_time is None else {"live_time": live_time}
    whole = LabelledRows.read(
        X, y, groups=groups, column_kinds=column_kinds, domain=domain, arguments=per_row
    )
    if not all_real:
        refuse_synthetic_rows(whole)
    for name in per_row.keys() - whole.per_row.keys():
        raise ValueError(f"{name} is missing in every row, or domain={domain!r} has no use for it.")
    domain = shortest_name(whole.domain, whole.X, per_row)
    design = Design(whole, time, cv, max_rows, seed, regroup=groups is None)
    name, deciding = "custom" if callable(metric) else metric, _deciding_metric(metric, design)
    samplers = choose_samplers(samplers, design.rows)
    classifiers = choose_classifiers(classifiers, design)
    settings = {"column_kinds": whole.kinds or None, "domain": domain, "random_state": seed}
    models = build_pipelines(samplers, classifiers, deciding, name, design.rows.kinds, **settings)
    folder = None if checkpoint is None else Path(checkpoint).resolve()
    answers = fit_all(design, models, n_jobs, folder, progress)
    outcome = Outcome(design, models, answers, ALWAYS_REPORTED | {name: deciding}, name)
    return Comparison(outcome, whole, groups, samplers, classifiers)


def _deciding_metric(given: MetricLike, design: Design) -> Metric:
    """A user's own is tried on right and wrong answers, so that it fails before the study."""
    rows = design.rows
    metric = find_metric(given, rows.classes, int(rows.table_counts.sum()))
    if metric is None or metric.one_sided or metric.lower_is_better:
        names = [name for name, m in METRICS.items() if not (m.one_sided or m.lower_is_better)]
        raise ValueError(
            f"metric must be one of {', '.join(names)}, {PATTERNS}, or in Python a function of "
            f"(y_true, y_pred) or (y_true, y_score), or a make_scorer; got {given!r}."
        )
    if metric.of_rows is None or not design.splits:
        return metric
    test, certain = design.splits[0][1], np.eye(len(rows.classes))
    truth, weights = rows.codes[test], design.weights[test]
    try:
        right, wrong = (
            metric.of_rows(Scored(truth, said, certain[said], True, design.minority, weights))
            for said in (truth, (truth + 1) % len(certain))
        )
    except TypeError as error:
        if "sample_weight" not in str(error):
            raise
        raise ValueError(
            "This table is sampled, so metric must take sample_weight. Or pass max_rows=None."
        ) from error
    if not right > wrong:
        raise ValueError(
            f"metric gives {right:g} to right answers and {wrong:g} to wrong ones, but higher must "
            "be better. Negate a loss."
        )
    return metric
