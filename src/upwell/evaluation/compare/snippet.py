"""Python source that fits one of a study's pipelines, as it was scored, on all the rows."""

import inspect
import keyword
import sys
from types import FunctionType
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from upwell.domains.spectra.live_times import equally_long, per_second
from upwell.evaluation.compare.candidates import (
    MOVED,
    TUNED,
    WEIGHTS,
    seeded,
    takes_tables,
    weight_route,
)
from upwell.evaluation.compare.features import encoder_for
from upwell.evaluation.compare.fold import accepted
from upwell.evaluation.compare.study import Pipeline, Study
from upwell.evaluation.compare.thresholds import MovedThreshold
from upwell.tables.labels import label_array

WIDTH = 80


def write_code(study: Study, pipeline: Pipeline, y: Any) -> str:
    """Code that needs `X` and `y`, and leaves a fitted `model` and a function `predict`."""
    source, design, lines = _Source(), study.design, []
    if np.ndim(y) != 1 or (np.asarray(y).dtype == object and design.y.dtype.kind != "U"):
        source.imports.add("import numpy as np")
        lines.append(f"y = np.array({source.name(label_array)}(y).tolist())")
    table, new, arguments = "X", "rows", "rows"
    kinds = f", {design.column_kinds!r}" if design.column_kinds else ""
    if design.cut_to is not None:
        cut = f"{source.name(equally_long)}(X, live_time, y{kinds}, seed={study.seed})"
        lines.append(f"X, live_time = {cut}")
    if design.live_time is not None:
        table, new, arguments = "rates", f"per_second(rows, live_time{kinds})", "rows, live_time"
        lines.append(f"rates = {source.name(per_second)}(X, live_time{kinds})")
    lines.append(f"encoder = {source.name(encoder_for(design.X))}.learn({table}{kinds})")
    training = f"encoder.transform({table}), y"
    if pipeline.method in study.samplers:
        steps, training = _resampling(study, pipeline.method, source, table, kinds)
        lines += steps
    lines += _fitting(study, pipeline, source, training)
    predict = f"def predict({arguments}):\n    return model.predict(encoder.transform({new}))\n"
    imports = sorted(source.imports, key=lambda line: (line.startswith("from"), line))
    return "\n".join([*imports, "", *lines, "", "", predict])


def _resampling(
    study: Study, method: str, source: "_Source", table: str, kinds: str
) -> tuple[list[str], str]:
    """The lines that resample, and the arguments that the classifier is then fitted on."""
    sampler = seeded(study.samplers[method], study.seed)
    known = [name for name in ("groups", "live_time") if getattr(study.design, name) is not None]
    extras = accepted(sampler, known)
    if not takes_tables(sampler):
        given, numbers = f"encoder.transform({table})", "X_more"
    elif "live_time" in extras:
        given, numbers = (
            "X",
            f"encoder.transform(per_second(X_more, sampler.follow_seeds(live_time){kinds}))",
        )
    else:
        given, numbers = table, "encoder.transform(X_more)"
    arguments = ", ".join([given, "y", *(f"{name}={name}" for name in extras)])
    return [
        f"sampler = {source.build(sampler, 'samplers', method)}",
        f"X_more, y_more = sampler.fit_resample({arguments})",
    ], f"{numbers}, y_more"


def _fitting(study: Study, pipeline: Pipeline, source: "_Source", training: str) -> list[str]:
    method, name = pipeline
    classifier = seeded(study.classifiers[name], study.seed)
    lines = [f"model = {source.build(classifier, 'classifiers', name)}"]
    if method in (MOVED, TUNED):
        tuned = ", tuned=True" if method == TUNED else ""
        lines.append(f"model = {source.name(MovedThreshold)}(model{tuned})")
        training += ", groups=groups" if tuned and study.design.groups is not None else ""
    elif method == WEIGHTS:
        route = str(weight_route(classifier))
        if route.endswith("class_weight"):
            lines.append(f"model.set_params({route}='balanced')")
        else:
            training += f", {route}={source.name(compute_sample_weight)}('balanced', y)"
    return [*lines, f"model.fit({training})"]


class _NoSourceError(Exception):
    """The value has no Python expression."""


class _Source:
    """Writes values as expressions, and collects the imports that those need."""

    def __init__(self) -> None:
        self.imports: set[str] = set()
        self._named: dict[str, Any] = {}

    def build(self, estimator: Any, attribute: str, name: str) -> str:
        """The estimator's constructor call or, if it has none, a copy of the one compared."""
        before = set(self.imports)
        try:
            return self._expression(estimator, "")
        except _NoSourceError:
            self.imports = before | {"from sklearn.base import clone"}
            return f"clone(result.{attribute}[{name!r}], safe=False)"

    def name(self, definition: Any) -> str:
        """Import a class or function from the shortest path that offers it."""
        name, path = definition.__name__, (getattr(definition, "__module__", None) or "").split(".")
        if self._named.setdefault(name, definition) is definition:
            for depth in range(1, len(path) + 1):
                module = ".".join(path[:depth])
                if getattr(sys.modules.get(module), name, None) is definition:
                    self.imports.add(f"from {module} import {name}")
                    return name
        raise _NoSourceError

    def _expression(self, value: Any, indent: str) -> str:
        inner = indent + "    "
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not np.isfinite(value):
            return f"float('{value}')"
        if type(value) in (type(None), bool, int, float, str):
            return repr(value)
        if isinstance(value, type | FunctionType | np.ufunc):
            return self.name(value)
        if type(value) is list:
            return _wrap("[", [self._expression(v, inner) for v in value], "]", indent)
        if type(value) is tuple:
            items = [self._expression(v, inner) for v in value]
            return f"({items[0]},)" if len(items) == 1 else _wrap("(", items, ")", indent)
        if type(value) is dict:
            items = [
                f"{self._expression(k, inner)}: {self._expression(v, inner)}"
                for k, v in value.items()
            ]
            return _wrap("{", items, "}", indent)
        if not hasattr(value, "get_params"):
            raise _NoSourceError
        defaults = inspect.signature(type(value)).parameters
        items = []
        for name, setting in value.get_params(deep=False).items():
            if not name.isidentifier() or keyword.iskeyword(name):
                raise _NoSourceError
            default = defaults[name].default if name in defaults else None
            if repr(setting) != repr(default):
                items.append(f"{name}={self._expression(setting, inner)}")
        return _wrap(f"{self.name(type(value))}(", items, ")", indent)


def _wrap(opening: str, items: list[str], closing: str, indent: str) -> str:
    line = f"{opening}{', '.join(items)}{closing}"
    if "\n" not in line and len(indent + line) <= WIDTH:
        return line
    return opening + "".join(f"\n{indent}    {item}," for item in items) + f"\n{indent}{closing}"
