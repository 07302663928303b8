"""The default sampler."""

from upwell.generators.base import Fit
from upwell.generators.borrowing import fit_borrowing
from upwell.samplers.base import BaseOversampler


class Oversampler(BaseOversampler):
    """Move rare rows along their own manifold, with variation borrowed from the majority."""

    def _method(self) -> Fit:
        return fit_borrowing
