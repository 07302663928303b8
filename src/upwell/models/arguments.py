"""Hand the arguments of `fit` to an estimator in the form that it takes."""

import re
from collections.abc import Collection, Iterator, Mapping
from inspect import signature
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from upwell.models.rows import LabelledRows
from upwell.tables.notations.base import is_text
from upwell.tables.series import column_names, is_frame, split_columns, to_arrow

_TABLE_LIBRARIES = {"sklearn", "imblearn", "lightgbm", "xgboost", "catboost"}
_NAMES_COLUMNS = re.compile("(cat|text|categorical)_features?|enable_categorical")


def parts(value: object) -> Iterator[object]:
    """An estimator and everything among its parameters, at any depth."""
    yield value
    if hasattr(value, "get_params") and not isinstance(value, type):
        value = value.get_params(deep=False)
    if isinstance(value, dict):
        value = list(value.values())
    for each in value if isinstance(value, list | tuple) else ():
        yield from parts(each)


def needs_encoding(estimator: BaseEstimator, rows: LabelledRows) -> bool:
    """Whether the rows hold series, words or dates, and no step or setting may read them."""
    steps: list[Any] = [each for each in parts(estimator) if hasattr(each, "fit")]
    libraries = {type(step).__module__.partition(".")[0] for step in steps}
    if FunctionTransformer in map(type, steps) or not libraries <= _TABLE_LIBRARIES:
        return False
    if rows.domain.derives_features or not is_frame(rows.X):
        return rows.domain.derives_features
    settings = {k: v for step in steps for k, v in step.get_params().items()} | {**rows.arguments}
    told = [value for name, value in settings.items() if _NAMES_COLUMNS.fullmatch(name)]
    if any(hasattr(step, "transform") for step in steps) or any(map(np.ndim, told)):
        return False
    takes_levels = any(told) or "lightgbm" in libraries
    unread = [is_text, pa.types.is_temporal, *[pa.types.is_dictionary] * (not takes_levels)]
    columns = zip(column_names(rows.X), map(to_arrow, split_columns(rows.X)), strict=True)
    types = {cells.type for name, cells in columns if cells and name not in rows.ids}
    return any(test(dtype) for dtype in types for test in unread)


def router_to(estimator: BaseEstimator, owner: str, *callers: str) -> MetadataRouter:
    """Metadata routing to the estimator's `fit`, from the owner's `fit` and further `callers`."""
    mapping = MethodMapping()
    for caller in ("fit", *callers):
        mapping.add(caller=caller, callee="fit")
    return MetadataRouter(owner=owner).add(estimator=estimator, method_mapping=mapping)


def routed(
    estimator: BaseEstimator, arguments: Mapping[str, Any], optional: Collection[str]
) -> dict[str, Any]:
    """The keywords for `estimator.fit`. It gets `optional` ones only if it asks for them."""
    if get_config()["enable_metadata_routing"] and hasattr(estimator, "get_metadata_routing"):
        router = router_to(estimator, "ResamplingPipeline")
        required = arguments.keys() - {"sample_weight", *optional}
        router.validate_metadata(method="fit", params=dict.fromkeys(required, True))
        return dict(router.route_params(caller="fit", params=arguments).estimator.fit)
    keywords = {}
    for name, value in arguments.items():
        if keyword := keyword_for(estimator, name, name in optional):
            keywords[keyword] = value
        elif name not in optional:
            raise ValueError(f"{type(estimator).__name__}.fit does not take {name}.")
    return keywords


def keyword_for(estimator: BaseEstimator, name: str, optional: bool = False) -> str | None:
    """How `fit` takes an argument without metadata routing. A pipeline's last step gets it."""
    if isinstance(estimator, Pipeline) and "__" not in name:
        step, last = estimator.steps[-1]
        keyword = keyword_for(last, name, optional)
        return keyword and f"{step}__{keyword}"
    if has_fit_parameter(estimator, name):
        return name
    if not any(p.kind is p.VAR_KEYWORD for p in signature(estimator.fit).parameters.values()):
        return None
    # Ensembles refuse groups, and splitters that do not use them warn.
    splitter = get_routing_for_object(getattr(estimator, "cv", None))
    return name if not optional or splitter.consumes("split", [name]) else None


def weight_route(classifier: BaseEstimator) -> str | None:
    """The name of the "class_weight" setting or "sample_weight" argument, if there is either."""
    if isinstance(classifier, Pipeline):
        name, last = classifier.steps[-1]
        route = weight_route(last)
        return route and f"{name}__{route}"
    settings = classifier.get_params() if hasattr(classifier, "get_params") else {}
    # Row weights come first: forests mistake labels such as "4" for numbers in class_weight.
    if has_fit_parameter(classifier, "sample_weight") and settings.get("class_weight") is None:
        return "sample_weight"
    return "class_weight" if "class_weight" in settings else None
