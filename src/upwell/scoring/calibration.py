"""From a classifier's scores to probabilities at the real class shares."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from upwell.runtime.types import Floats
from upwell.scoring.metrics import Codes

# A handful of rare rows cannot fix a slope alone. This is the width of a prior on its log.
_SLOPE_PRIOR_WIDTH = 0.5


@dataclass(frozen=True)
class Calibration:
    """softmax(slope * evidence + intercepts). The slope is positive, so rankings stand."""

    slope: float
    intercepts: Floats

    @classmethod
    def learn(cls, logs: Floats, codes: Codes, weights: Floats, held_out: bool) -> "Calibration":
        """Scores of rows that the model trained on set the class shares, but not the slope."""
        truth = np.eye(logs.shape[1])[codes]
        weights = weights / weights.mean()
        sizes = weights @ truth

        def loss(parameters: Floats) -> tuple[float, Floats]:
            log_slope, slope = parameters[0], np.exp(parameters[0])
            fitted = log_softmax(slope * logs + parameters[1:], axis=1)
            error = weights[:, None] * (np.exp(fitted) - truth)
            prior = (log_slope / _SLOPE_PRIOR_WIDTH) ** 2 / 2
            value = prior - weights @ (truth * fitted).sum(axis=1)
            by_slope = slope * np.sum(error * logs) + log_slope / _SLOPE_PRIOR_WIDTH**2
            return value, np.append(by_slope, error.sum(axis=0))

        limits = [(-8, 4) if held_out else (0, 0), *[(None, None)] * len(sizes)]
        start = np.append(0, np.log(sizes / sizes.sum()))
        best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=limits).x
        return cls(float(np.exp(best[0])), best[1:])

    def log_probabilities(self, logs: Floats) -> Floats:
        return log_softmax(self.slope * logs + self.intercepts, axis=1)
