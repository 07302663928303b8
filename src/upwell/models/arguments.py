"""Hand the arguments of `fit`, and the labels, to an estimator in the form that it takes."""

from collections.abc import Callable, Collection, Iterator, Mapping
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from upwell.tables.labels import label_array

# The names under which scikit-learn and LightGBM take validation rows beside `eval_set`.
_VALIDATION_ROWS = ("X_val", "eval_X")


def parts(value: object) -> Iterator[object]:
    """An estimator and everything among its parameters, at any depth."""
    yield value
    if hasattr(value, "get_params") and not isinstance(value, type):
        value = value.get_params(deep=False)
    if isinstance(value, dict):
        value = list(value.values())
    for each in value if isinstance(value, list | tuple) else ():
        yield from parts(each)


def labels_for(estimator: BaseEstimator, classes: NDArray[Any]) -> NDArray[Any]:
    """What the estimator calls the classes.

    XGBoost takes only 0, 1, 2 and so on. All others get the user's labels, which their parameters
    may name, as `class_weight` does.
    """
    lineage = {kind.__name__ for part in parts(estimator) for kind in type(part).__mro__}
    return np.arange(len(classes)) if "XGBModel" in lineage else classes


def relabelled(y: Any, classes: NDArray[Any], labels: NDArray[Any]) -> Any:
    """`y` in the estimator's `labels`."""
    if labels is classes:
        return y
    values = label_array(y)
    if unknown := set(values.tolist()) - set(classes.tolist()):
        raise ValueError(f"The validation rows have the class {unknown.pop()!r}, but y has not.")
    return labels[np.searchsorted(classes, values)]


def with_validation_sets(
    arguments: Mapping[str, Any], features: Callable[[Any], Any], relabel: Callable[[Any], Any]
) -> dict[str, Any]:
    """The arguments, with validation rows and labels treated as the training ones are."""

    def convert(sets: Any) -> Any:
        if not isinstance(sets, list | tuple):
            return sets  # such as CatBoost's Pool
        if isinstance(sets, tuple) and len(sets) == 2 and not isinstance(sets[0], tuple):
            return features(sets[0]), relabel(sets[1])
        return [convert(tuple(each) if isinstance(each, list) else each) for each in sets]

    converted = dict(arguments)
    for name, value in arguments.items():
        if name.rpartition("__")[2] == "eval_set":
            converted[name] = convert(value)
        elif name in _VALIDATION_ROWS:
            several = isinstance(value, tuple)
            converted[name] = tuple(map(features, value)) if several else features(value)
    return converted


def router_to(estimator: BaseEstimator, owner: str) -> MetadataRouter:
    """Metadata routing from the owner's `fit` to the estimator's."""
    mapping = MethodMapping().add(caller="fit", callee="fit")
    return MetadataRouter(owner=owner).add(estimator=estimator, method_mapping=mapping)


def routed(
    estimator: BaseEstimator, arguments: Mapping[str, Any], optional: Collection[str]
) -> dict[str, Any]:
    """The keywords for `estimator.fit`. It gets `optional` ones only if it asks for them."""
    if get_config()["enable_metadata_routing"] and hasattr(estimator, "get_metadata_routing"):
        router = router_to(estimator, "upwell")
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
