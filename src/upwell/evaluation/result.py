"""What `compare` returns, and the files it can become."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from upwell.evaluation.compare.significance import classic_tests
from upwell.evaluation.compare.snippet import write_code
from upwell.evaluation.compare.study import Pipeline
from upwell.evaluation.compare.verdict import Verdict
from upwell.files.atomic import atomic_write


class Comparison:
    """The result of `compare`. It prints as the verdict, and shows as the report in a notebook.

    Attributes
    ----------
    helps : bool
        True only if some oversampled pipeline is shown to beat guessing and every pipeline
        without oversampling, whatever its classifier. False means not shown, and the verdict
        says whether a gain is ruled out.
    verdict : str
        The answer and the advice, in plain words.
    winner : (method, classifier)
        The best oversampled pipeline if `helps`, and otherwise the best one without.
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
    samplers, classifiers : dict
        What was compared, by name.
    """

    def __init__(self, findings: Verdict, X: Any, y: Any) -> None:
        outcome = findings.outcome
        self._findings, self._X, self._y = findings, X, y
        self.metric = findings.metric
        self.helps = findings.helps
        self.verdict = "\n\n".join([findings.headline, *findings.paragraphs])
        self.winner = outcome.pipelines[findings.winner]
        self.samplers, self.classifiers = outcome.study.samplers, outcome.study.classifiers
        self.code = self.code_for(*self.winner)
        self.scores, self.summary = outcome.scores(), outcome.summary()
        self.failures = outcome.failures
        methods = [pipeline.method for pipeline in outcome.pipelines]
        self.gains = pd.DataFrame(
            [
                (
                    name,
                    methods[g.pipeline],
                    methods[g.rival],
                    g.estimate,
                    g.low,
                    g.high,
                    found.helps,
                )
                for name, found in findings.by_classifier.items()
                for g in [found.gain]
            ],
            columns=["classifier", "method", "against", "gain", "low", "high", "helps"],
        )

    @cached_property
    def tests(self) -> dict[str, Any]:
        """The 5×2 t test, the Bayesian signed test, and Friedman's test with Nemenyi's."""
        return classic_tests(self._findings)

    def code_for(self, method: str, classifier: str) -> str:
        """Like `code`, for any method and classifier named in `scores`."""
        outcome = self._findings.outcome
        if (method, classifier) not in outcome.pipelines:
            raise ValueError(
                f"The scores have no method {method!r} with classifier {classifier!r}."
            )
        return write_code(outcome.study, Pipeline(method, classifier), self._y)

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain data."""
        frames = ("gains", "failures", "summary", "scores")
        return {
            "helps": self.helps,
            "verdict": self.verdict,
            "metric": self.metric,
            "winner": self.winner._asdict(),
            "code": self.code,
            "tests": self.tests,
        } | {name: getattr(self, name).to_dict("records") for name in frames}

    def to_json(self, path: str | Path | None = None) -> str:
        """`to_dict` as JSON, also written to `path` if one is given."""
        return _written(json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n", path)

    def to_csv(self, path: str | Path | None = None) -> str:
        """`scores` as CSV, also written to `path` if one is given."""
        scores = self.scores.copy()
        for names in ("method", "classifier"):
            # A spreadsheet would run a name that starts like a formula.
            scores[names] = scores[names].str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
        return _written(scores.to_csv(index=False, lineterminator="\n"), path)

    def to_html(self, path: str | Path | None = None) -> str:
        """The report as one self-contained page, also written to `path` if one is given."""
        from upwell.report.comparison import render_page

        return _written(render_page(self._report, self.code), path)

    def _repr_html_(self) -> str:
        from upwell.report.comparison import render_fragment

        return render_fragment(self._report, self.code)

    def __repr__(self) -> str:
        return self.verdict

    @cached_property
    def _report(self) -> Any:
        from upwell.evaluation.compare.report_data import summarise

        return summarise(self._findings, self.summary, self.gains, self.tests, self._X, self._y)


def _written(text: str, path: str | Path | None) -> str:
    if path is not None:
        with atomic_write(path) as draft:
            draft.write_text(text, encoding="utf-8")
    return text
