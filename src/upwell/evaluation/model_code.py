"""A few lines of Python that fit a pipeline, from the way that scikit-learn prints it."""

import ast
import sys
from collections.abc import Collection

from sklearn import config_context
from sklearn.base import BaseEstimator

from upwell.models.arguments import parts

_LONGEST = 100_000


def code_for(
    pipeline: BaseEstimator, per_row: Collection[str], otherwise: str, groups: str = ""
) -> str:
    """Code that fits `model` on `X`, `y`, `per_row` values and `groups`, and defines `predict`.

    The expression `otherwise` stands in for a pipeline that does not print as Python.
    """
    with config_context(print_changed_only=True):
        expression = BaseEstimator.__repr__(pipeline, _LONGEST).replace("\n", "\n" + " " * 8)
    imports = _imports(expression, pipeline)
    passed = "".join(f", {name}={name}" for name in per_row)
    return (
        (f"{imports}\nmodel = {expression}\n" if imports else f"model = {otherwise}\n")
        + f"model.fit(X, y{passed}{groups and ', groups=' + groups})\n\n\n"
        + f"def predict({', '.join(['rows', *per_row])}):\n    return model.predict(rows{passed})\n"
    )


def _imports(expression: str, pipeline: BaseEstimator) -> str | None:
    """The imports that the expression needs, or None if it is abridged or cannot be run."""
    try:
        nodes = list(ast.walk(ast.parse(expression, mode="eval")))
    except SyntaxError:
        return None
    known = {"np": "import numpy as np\n", "nan": "from math import nan\n"}
    known["TimeSeries"] = "from upwell import TimeSeries\n"
    for kind in {type(part) for part in parts(pipeline) if hasattr(part, "get_params")}:
        path = kind.__module__.split(".")
        # The shortest path that offers the class is the public one.
        for module in (".".join(path[:depth]) for depth in range(len(path), 0, -1)):
            if getattr(sys.modules.get(module), kind.__name__, None) is kind:
                known[kind.__name__] = f"from {module} import {kind.__name__}\n"
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    if names - known.keys() or any(getattr(node, "value", None) is ... for node in nodes):
        return None
    return "".join(sorted(known[name] for name in names))
