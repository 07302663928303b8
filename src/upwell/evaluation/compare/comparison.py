"""Does oversampling help on this data? The one call that finds out."""

from numbers import Integral
from pathlib import Path
from typing import Any, Literal

from numpy.typing import ArrayLike
from scipy import sparse

from upwell.evaluation.compare.candidates import choose_classifiers, choose_samplers
from upwell.evaluation.compare.checkpoint import Checkpoint
from upwell.evaluation.compare.design import grown_rows, plan
from upwell.evaluation.compare.outcome import Outcome
from upwell.evaluation.compare.study import Study
from upwell.evaluation.compare.verdict import DECIDING_METRICS, Verdict
from upwell.evaluation.result import Comparison
from upwell.tables.kinds import Kinds


def compare(
    X: Any,
    y: ArrayLike,
    *,
    samplers: Any = None,
    classifiers: Any = None,
    metric: str = "balanced_accuracy",
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    live_time: ArrayLike | None = None,
    column_kinds: Kinds | None = None,
    cv: Any = None,
    max_rows: int | Literal["auto"] | None = "auto",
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
    X : table, sparse matrix or array of pictures
        Anything that the samplers take. Ids and free text reach no classifier.
    y : labels of two or more classes
    samplers : object with ``fit_resample``, or a list or dict of them, optional
        In place of upwell's samplers and imbalanced-learn's variants of SMOTE. upwell's get the
        training rows as they are, and all others get them as standardised numbers.
    classifiers : classifier, or a list or dict of them, optional
        They get standardised numbers. The default is logistic regression, a tree ensemble
        and, on small tables, an SVM.
    metric : {"balanced_accuracy", "g_mean", "roc_auc", "average_precision"}
        What decides the verdict. All seven metrics are reported.
    groups : a label per row, optional
        Such as the patient. A group is never both learned from and tested.
    time : a sortable value per row, optional
        Models are tested only on rows later than those they learned from.
    live_time : seconds per spectrum, optional
        Classifiers then see count rates. A sampler that takes it gets it, with the counts. Where
        the classes' times differ, longer spectra are cut to the shortest class's.
    column_kinds : dict, optional
        Overrides how columns are read, as for the samplers: ``{"ward": "category"}``.
    cv : int, scikit-learn splitter or list of (train, test), optional
        The default is 5×2 cross-validation. A number of folds is repeated up to 10 splits.
    max_rows : int, "auto" or None
        A larger table is sampled. "auto" is 2,000 to 20,000 rows, fewer for wider tables.
    n_jobs : int, optional
        Processes, as in joblib. The result does not depend on it.
    progress : bool, optional
        Show a progress bar. The default is to do so in terminals and notebooks.
    checkpoint : folder, optional
        Each fit's predictions are kept here, so that an interrupted study resumes. They are
        reused only for the same data, splits, settings and code.
    random_state : int
        Seeds the splits, and every sampler and classifier that has no seed of its own.

    Returns
    -------
    Comparison
        With `helps`, `verdict`, `code`, `scores` and `to_html`, among others.
    """
    if metric not in DECIDING_METRICS:
        raise ValueError(f"metric must be one of {', '.join(DECIDING_METRICS)}; got {metric!r}.")
    if not isinstance(random_state, Integral) or not 0 <= random_state < 2**32:
        raise ValueError(f"random_state must be a whole number from 0; got {random_state!r}.")
    seed, is_sparse = int(random_state), sparse.issparse(X)
    design = plan(
        X,
        y,
        groups=groups,
        time=time,
        live_time=live_time,
        column_kinds=column_kinds,
        cv=cv,
        max_rows=max_rows,
        seed=seed,
    )
    study = Study(
        design,
        choose_samplers(samplers, design.column_kinds, sparse=is_sparse),
        choose_classifiers(
            classifiers, rows=grown_rows(design.codes), columns=design.columns, sparse=is_sparse
        ),
        seed,
    )
    saved = None if checkpoint is None else Checkpoint(Path(checkpoint).resolve())
    answers = study.run(n_jobs, saved, progress)
    return Comparison(Verdict.of(Outcome.of(study, answers), metric), X, y)
