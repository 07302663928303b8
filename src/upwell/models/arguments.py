"""Hand the arguments of `fit`, and the labels, to an estimator in the form that it takes."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from upwell.models.rows import LabelledRows
from upwell.tables.kinds import CATEGORY
from upwell.tables.labels import label_array
from upwell.tables.table import Table


def parts(value: object) -> Iterator[object]:
    """An estimator and everything among its parameters, at any depth."""
    yield value
    if hasattr(value, "get_params") and not isinstance(value, type):
        value = value.get_params(deep=False)
    if isinstance(value, dict):
        value = list(value.values())
    for each in value if isinstance(value, list | tuple) else ():
        yield from parts(each)


def labels_for(estimator: BaseEstimator, rows: LabelledRows) -> NDArray[Any]:
    """What the estimator calls the classes.

    XGBoost takes only 0, 1, 2 and so on, and LightGBM misreads others in `eval_y`. Otherwise they
    are the user's labels, which parameters such as `class_weight` may name.
    """
    lineage = {kind.__name__ for part in parts(estimator) for kind in type(part).__mro__}
    numbered = "XGBModel" in lineage or any(name.endswith("eval_y") for name in rows.arguments)
    return np.arange(len(rows.classes)) if numbered else rows.classes


def with_declared_categories(estimator: BaseEstimator, rows: LabelledRows) -> LabelledRows:
    """The rows, with the columns that a boosting model takes for categories read as such.

    A sampler would otherwise treat numbered levels as quantities, and invent some in between.
    """
    if isinstance(estimator, Pipeline) or sp.issparse(rows.X):
        return rows
    settings = {**getattr(estimator, "get_params", dict)(), **rows.arguments}
    names = Table.open(rows.X).names
    kinds: dict[Hashable, str] = {}
    for option in ("cat_features", "categorical_feature", "categorical_features"):
        given = np.array(settings.get(option), object)
        columns = given.tolist() if given.ndim == 1 else []
        if columns and isinstance(columns[0], bool):
            columns = np.flatnonzero(columns).tolist()
        kinds |= {name if isinstance(name, str) else names[name]: CATEGORY for name in columns}
    return replace(rows, kinds={**kinds, **rows.kinds})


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

    # scikit-learn and LightGBM also take the rows and labels as arguments of their own.
    changes = {"X_val": features, "eval_X": features, "y_val": relabel, "eval_y": relabel}
    converted = dict(arguments)
    for keyword, value in arguments.items():
        name = keyword.rpartition("__")[2]
        if name == "eval_set":
            converted[keyword] = convert(value)
        elif change := changes.get(name):
            converted[keyword] = (
                tuple(map(change, value)) if type(value) is tuple else change(value)
            )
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
