"""How sure a study's scores are.

Repeating a cross-validation brings no new rows, so ten folds are not ten observations. The rows
are. They are dealt into parts, every score is taken again with one part left out of all test
folds, and the spread of those scores (a jackknife) gives the variances and covariances.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import stats

from upwell.runtime.types import Floats, Mask

LEVEL = 0.95
DRAWS = 10_000

TRAINING_FACTOR = 1.5
"""A row also trains the models that score the other rows, which the jackknife cannot see. That
can up to double the variance. With this factor, errors on simulated noise have the stated size."""


class Gain(NamedTuple):
    """How far one pipeline is ahead of the best of some others, with a 95% interval."""

    pipeline: int
    rival: int
    estimate: float
    low: float
    high: float
    helps: bool = False
    ruled_out: bool = False
    """No pipeline that it was chosen from can be far ahead."""

    def __str__(self) -> str:
        return f"{self.estimate:+.3f} (95% interval {self.low:+.3f} to {self.high:+.3f})"


@dataclass(frozen=True)
class Estimates:
    """One metric of every pipeline."""

    means: Floats
    left_out: Floats
    """Pipelines by parts: the mean over splits without that part's rows."""
    by_split: Floats
    """Pipelines by splits."""
    one_row: float
    """How far a single rare row can move the metric."""

    @property
    def parts(self) -> int:
        return self.left_out.shape[1]

    @property
    def by_part(self) -> Floats:
        """The jackknife's pseudo-values: a score for each part, close to independent."""
        return np.round(self.parts * self.means[:, None] - (self.parts - 1) * self.left_out, 9)

    @cached_property
    def covariance(self) -> Floats:
        """Of the means, from the choice of rows and the choice of splits."""
        rows = np.atleast_2d(np.cov(self.by_part)) / self.parts
        splits = self.by_split.shape[1]
        luck = np.atleast_2d(np.cov(self.by_split)) / splits if splits > 1 else 0
        # Four rows that all agree have no spread and prove little. Allow for one that does not.
        return TRAINING_FACTOR * rows + luck + np.eye(len(rows)) * self.one_row**2 / 2

    def margins(self) -> Floats:
        """Half the width of each pipeline's own interval."""
        errors = np.sqrt(np.diag(self.covariance) + self.one_row**2 / 2)
        return stats.t.ppf((1 + LEVEL) / 2, self.parts - 1) * errors

    def surely_above(self, value: float) -> Mask:
        """Which pipelines are above `value`, by bounds that hold for all at once."""
        return self.means - _joint_margins(self.covariance, self.parts - 1, 1) > value

    def leads_over(self, pipeline: int) -> tuple[Floats, Floats]:
        """How far each pipeline is ahead of this one, and the standard error of that."""
        covariance = self.covariance
        variances = np.diag(covariance) + covariance[pipeline, pipeline] - 2 * covariance[pipeline]
        return self.means - self.means[pipeline], np.sqrt(variances.clip(0))

    def gains(
        self, pipelines: Sequence[int], rivals: Sequence[int], families: int = 1
    ) -> list[Gain]:
        """Each pipeline against the best rival, with intervals that hold for all at once.

        To be ahead of the best rival is to be ahead of every one, so the rivals need no
        correction and the bounds are the least favourable. `families` is the number of such
        comparisons that share the error rate.
        """
        covariance, identity = self.covariance, np.eye(len(self.means))
        leads = self.means[list(pipelines), None] - self.means[list(rivals)]
        margins = np.empty_like(leads)
        for column, rival in enumerate(rivals):
            contrasts = identity[list(pipelines)] - identity[rival]
            margins[:, column] = _joint_margins(
                contrasts @ covariance @ contrasts.T, self.parts - 1, families
            )
        most = 1 if np.all((self.means >= 0) & (self.means <= 1)) else np.inf
        best = int(leads[0].argmin())
        ends = np.clip([(leads - margins).min(axis=1), (leads + margins)[:, best]], -most, most)
        lines = zip(pipelines, leads[:, best].tolist(), *ends.tolist(), strict=True)
        return [Gain(pipeline, rivals[best], *numbers) for pipeline, *numbers in lines]


def _joint_margins(covariance: Floats, freedom: int, families: int) -> Floats:
    """Dunnett's margins: near copies of one method cost less than unrelated ones."""
    errors = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(errors, errors)
    rng = np.random.default_rng(0)
    normal = rng.multivariate_normal(np.zeros(len(errors)), correlation, DRAWS, method="eigh")
    largest = normal.max(axis=1) / np.sqrt(rng.chisquare(freedom, DRAWS) / freedom)
    return np.quantile(largest, 1 - (1 - LEVEL) / 2 / families) * errors
