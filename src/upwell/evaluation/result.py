"""What `compare` returns, and the files it can become."""

import json
from copy import deepcopy
from functools import cached_property
from pathlib import Path

import pandas as pd
from sklearn.base import BaseEstimator

from upwell.evaluation.compare import page
from upwell.evaluation.compare.candidates import Candidate, Model
from upwell.evaluation.compare.classic_tests import classic_tests
from upwell.evaluation.compare.score_table import Outcome
from upwell.evaluation.compare.verdict import Verdict
from upwell.evaluation.diagnose.diagnosis import diagnose_rows
from upwell.evaluation.diagnose.sections import findings
from upwell.evaluation.model_code import code_for
from upwell.files.atomic import atomic_write
from upwell.models.rows import Groups, LabelledRows
from upwell.models.training import Sampler
from upwell.report.pages import render
from upwell.report.sections import Section


class Comparison:
    """The result of `compare`. It prints as the verdict, and shows as the report in a notebook.

    Attributes
    ----------
    helps : bool
        True only if some oversampled pipeline is shown to beat guessing and every pipeline
        without oversampling, whatever its classifier. `RareClassifier` is on neither side. False
        means not shown, and the verdict says whether a gain is ruled out.
    verdict : str
        What to use and why, in plain words.
    winner : (method, classifier)
        What is likeliest to be best on fresh rows: "RareClassifier" for both, unless the scores
        are evidence for a rival or you gave other classifiers.
    best_estimator_ : RareClassifier or ResamplingPipeline
        The winner, fitted on all rows when it is first asked for. It takes raw rows, and matches
        their columns by name.
    code : str
        Python that fits the winner on `X` and `y`, and defines ``predict(rows)``.
    scores : DataFrame
        Columns method, classifier, split, metric, value.
    summary : DataFrame
        Columns method, classifier, metric, mean, low, high, with 95% intervals.
    gains : DataFrame
        For each classifier alone, its best oversampler against its best method without.
    failures : DataFrame
        Columns method, classifier, failed_splits, error. These have no scores.
    group_column : str or None
        The id that repeats and set the groups, if none were given.
    left_out : dict
        The columns that were left out, with their kinds: "id", "time", "constant" or "text",
        which only `RareClassifier` reads.
    giveaways : list
        The columns that each alone give a class away. That does not leave them out.
    samplers, classifiers : dict
        What was compared, by name.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from upwell import compare
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> result = compare(X.assign(id=X.index), y == 2, samplers=[], classifiers=GaussianNB())
    >>> result.left_out
    {'id': 'id'}
    """

    def __init__(
        self,
        outcome: Outcome,
        rows: LabelledRows,
        groups: Groups,
        samplers: dict[str, Sampler],
        classifiers: dict[str, BaseEstimator],
    ) -> None:
        self._outcome, self._rows, self._groups = outcome, rows, groups
        self._verdict = verdict = Verdict(outcome)
        design, pipelines = outcome.design, outcome.pipelines
        self.metric, self.helps, self.verdict = outcome.metric, verdict.helps, str(verdict)
        self.winner = pipelines[verdict.winner]
        self.samplers, self.classifiers = samplers, classifiers
        self.group_column = design.rows.group_column
        self.left_out, self.giveaways = design.left_out, design.giveaways
        self.code = self.code_for(*self.winner)
        self.scores, self.summary = outcome.scores(), outcome.summary()
        self.failures = outcome.failures
        methods = [pipeline.method for pipeline in pipelines]
        gains = [
            (name, methods[g.pipeline], methods[g.rival], g.estimate, g.low, g.high, g.helps)
            for name, g in verdict.by_classifier.items()
        ]
        columns = ["classifier", "method", "against", "gain", "low", "high", "helps"]
        self.gains = pd.DataFrame(gains, columns=columns)

    @cached_property
    def best_estimator_(self) -> Model:
        rows, model = self._rows, self.pipeline(*self.winner)
        return model.fit(rows.X, rows.y, groups=self._groups, **rows.domain_values)

    @cached_property
    def tests(self) -> dict[str, object]:
        """The 5×2 t test, the Bayesian signed test, and Friedman's test with Nemenyi's."""
        return classic_tests(self._verdict)

    def pipeline(self, method: str, classifier: str) -> Model:
        """Any model that was scored.

        Parameters
        ----------
        method, classifier : str
            As named in `scores`.

        Returns
        -------
        RareClassifier or ResamplingPipeline
            An unfitted copy.
        """
        return deepcopy(self._scored(method, classifier))

    def _scored(self, method: str, classifier: str) -> Model:
        if (method, classifier) not in self._outcome.pipelines:
            raise ValueError(f"The scores have no {method!r} with classifier {classifier!r}.")
        return self._outcome.models[Candidate(method, classifier)]

    def code_for(self, method: str, classifier: str) -> str:
        """Like `code`, for any model that was scored.

        Parameters
        ----------
        method, classifier : str
            As named in `scores`.

        Returns
        -------
        str
        """
        groups = "" if self._groups is None else "False" if self._groups is False else "groups"
        otherwise = f"result.pipeline({method!r}, {classifier!r})"
        model = self._scored(method, classifier)
        return code_for(model, self._rows.domain_values, otherwise, groups)

    def to_dict(self) -> dict[str, object]:
        """Everything, in a form that JSON can hold.

        Returns
        -------
        dict
        """
        return json.loads(self.to_json())

    def to_json(self, path: str | Path | None = None) -> str:
        """`to_dict` as JSON.

        Parameters
        ----------
        path : str or Path, optional
            A file to write it to as well.

        Returns
        -------
        str
        """
        plain = "helps", "verdict", "metric", "group_column", "giveaways", "code", "tests"
        frames = "gains", "failures", "summary", "scores"
        found = {
            **{name: getattr(self, name) for name in plain},
            "winner": self.winner._asdict(),
            "left_out": [{"name": name, "kind": kind} for name, kind in self.left_out.items()],
            **{name: getattr(self, name).to_dict("records") for name in frames},
        }
        return _written(json.dumps(found, indent=1, allow_nan=False, default=str) + "\n", path)

    def to_csv(self, path: str | Path | None = None) -> str:
        """`scores` as CSV.

        Parameters
        ----------
        path : str or Path, optional
            A file to write it to as well.

        Returns
        -------
        str
        """
        # A spreadsheet would run a name that starts like a formula.
        scores = self.scores.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
        return _written(scores.to_csv(index=False, lineterminator="\n"), path)

    def to_html(self, path: str | Path | None = None) -> str:
        """The report as one self-contained page.

        Parameters
        ----------
        path : str or Path, optional
            A file to write it to as well.

        Returns
        -------
        str
        """
        return _written(self._repr_html_(whole=True), path)

    def _repr_html_(self, whole: bool = False) -> str:
        title = self._sections[0].title if whole else None
        return render("result.html", title, sections=self._sections)

    @cached_property
    def _sections(self) -> list[Section]:
        """The diagnosis appears without its advice, which the verdict may have overruled."""
        diagnosis = diagnose_rows(self._rows, self._outcome.design.rows, self.giveaways)
        return [*page.sections(self), *findings(diagnosis, plotted=True)]

    def __repr__(self) -> str:
        return self.verdict


def _written(text: str, path: str | Path | None) -> str:
    if path is not None:
        with atomic_write(path) as draft:
            draft.write_text(text, encoding="utf-8")
    return text
