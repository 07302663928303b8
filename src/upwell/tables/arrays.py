"""The codec of a numeric matrix."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upwell.runtime.threads import row_slices, run_all
from upwell.runtime.types import Floats, Indices
from upwell.tables.inference import Setting
from upwell.tables.learning import learn_valid_values
from upwell.tables.rules.repair import RuleSet
from upwell.tables.rules.variables import Layout
from upwell.tables.validity import ValidValues


@dataclass(frozen=True)
class ArrayCodec:
    valid: ValidValues
    dtype: np.dtype[Any]

    @classmethod
    def learn(
        cls, sample: NDArray[Any], names: Sequence[Hashable], setting: Setting
    ) -> tuple["ArrayCodec", Floats]:
        raw = np.ascontiguousarray(sample, np.float64)
        return cls(learn_valid_values(raw, names, sample.dtype, setting), sample.dtype), raw

    @property
    def kinds(self) -> list[str]:
        return list(self.valid.kinds)

    def layout(self, raw: Floats, names: Sequence[Hashable]) -> Layout:
        return Layout(names)

    def sink(self, count: int, rules: RuleSet, real: NDArray[Any] | None = None) -> "_ArraySink":
        first = 0 if real is None else len(real)
        out = np.empty((first + count, len(self.valid.scale)), self.dtype)
        if real is not None:
            run_all(lambda rows: np.copyto(out[rows], real[rows]), row_slices(*real.shape))
        return _ArraySink(self.valid, rules, out, out[first:])


@dataclass(frozen=True)
class _ArraySink:
    valid: ValidValues
    rules: RuleSet
    out: NDArray[Any]
    new: NDArray[Any]

    def write(self, at: int, z: NDArray[np.float32], seeds: Indices, key: int) -> None:
        target = self.new[at : at + len(z)]
        # Other types go through floats, so that the kernels are not compiled again for each.
        floats = target if target.dtype.char in "fd" else np.empty(z.shape)
        self.valid.write(z, seeds, key, floats)
        self.rules.impose(floats, seeds)
        if floats is not target:
            target[:] = floats

    def finish(self) -> NDArray[Any]:
        return self.out
