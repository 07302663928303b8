"""Does oversampling help on this data? The one call that finds out."""

from numbers import Integral
from pathlib import Path

from numpy.typing import ArrayLike
from scipy import sparse

from upwell.domains.registry import find_domain
from upwell.evaluation.compare.candidates import (
    Classifiers,
    Samplers,
    build_pipelines,
    choose_classifiers,
    choose_samplers,
)
from upwell.evaluation.compare.checkpoint import Checkpoint
from upwell.evaluation.compare.fitting import Study
from upwell.evaluation.compare.rows_and_splits import MaxRows, grown_rows, plan
from upwell.evaluation.compare.score_table import Outcome
from upwell.evaluation.compare.verdict import DECIDING_METRICS, Verdict
from upwell.evaluation.leaks import refuse_synthetic_rows
from upwell.evaluation.result import Comparison
from upwell.models.rows import Groups, LabelledRows
from upwell.runtime.types import TableLike
from upwell.scoring.splits import CV
from upwell.tables.kinds import Kinds


def compare(
    X: TableLike,
    y: ArrayLike,
    *,
    samplers: Samplers | None = None,
    classifiers: Classifiers | None = None,
    metric: str = "balanced_accuracy",
    groups: Groups = None,
    time: ArrayLike | None = None,
    live_time: ArrayLike | None = None,
    column_kinds: Kinds | None = None,
    domain: str = "auto",
    all_real: bool = False,
    cv: CV | None = None,
    max_rows: MaxRows = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
    checkpoint: str | Path | None = None,
    random_state: int = 0,
) -> Comparison:
    """Find out whether oversampling beats the best that can be done without it.

    Every method meets every classifier on the same splits. Encoding, scaling, resampling and
    thresholds are learned inside each training fold, and only real rows are scored. No
    resampling, class weights, a moved and a tuned threshold, duplication and SMOTE always run.

    Parameters
    ----------
    X : table, sparse matrix or array
        Anything that the samplers take. Ids and free text reach no classifier.
    y : labels of two or more classes
    samplers : object with ``fit_resample``, or a list or dict of them, optional
        In place of upwell's samplers and imbalanced-learn's variants of SMOTE. upwell's get the
        training rows as they are, and all others get them as standardised numbers.
    classifiers : classifier, or a list or dict of them, optional
        They get standardised numbers. The default is logistic regression, a tree ensemble
        and, on small tables, an SVM.
    metric : str, default="balanced_accuracy"
        What decides the verdict: also "g_mean", "roc_auc", "average_precision", "f1", "f2",
        "f1_macro", "matthews_corrcoef" or "accuracy". Seven metrics are reported besides.
    groups : a label per row, or False, optional
        Such as the patient. A group is never both learned from and tested. By default an id that
        repeats sets the groups, and False turns that off.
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
    if metric not in DECIDING_METRICS:
        raise ValueError(f"metric must be one of {', '.join(DECIDING_METRICS)}; got {metric!r}.")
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
    if domain != "auto" and whole.domain.name == find_domain(X, "auto", per_row).name:
        domain = "auto"
    design = plan(whole, time, cv, max_rows, seed)
    samplers = choose_samplers(samplers, design.rows, domain)
    classifiers = choose_classifiers(
        classifiers,
        rows=grown_rows(design.rows.codes),
        columns=design.columns,
        sparse=sparse.issparse(X),
    )
    settings = {"column_kinds": whole.kinds or None, "domain": domain, "random_state": seed}
    study = Study(design, build_pipelines(samplers, classifiers, metric, **settings))
    saved = None if checkpoint is None else Checkpoint(Path(checkpoint).resolve())
    verdict = Verdict.of(Outcome.of(study, study.run(n_jobs, saved, progress)), metric)
    return Comparison(verdict, whole, groups, samplers, classifiers)
