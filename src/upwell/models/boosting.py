"""The conventions of XGBoost, LightGBM and CatBoost: labels, categories and validation sets."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from upwell.models.arguments import parts
from upwell.models.rows import LabelledRows
from upwell.tables.labels import label_array

Conversion = Callable[[Any], Any]


def labels_for(estimator: BaseEstimator, rows: LabelledRows) -> NDArray[Any]:
    """What the estimator calls the classes.

    XGBoost takes only 0, 1, 2 and so on, and LightGBM misreads others in `eval_y`. Other
    estimators get the user's labels.
    """
    lineage = {kind.__name__ for part in parts(estimator) for kind in type(part).__mro__}
    numbered = "XGBModel" in lineage or any(name.endswith("eval_y") for name in rows.arguments)
    return np.arange(len(rows.classes)) if numbered else rows.classes


def relabelled(y: Any, classes: NDArray[Any], labels: NDArray[Any]) -> Any:
    """`y` in the estimator's `labels`."""
    if labels is classes:
        return y
    values = label_array(y)
    if unknown := set(values.tolist()) - set(classes.tolist()):
        raise ValueError(f"The validation rows have the class {unknown.pop()!r}, but y has not.")
    return labels[np.searchsorted(classes, values)]


def relabel_class_weights(model: BaseEstimator, label_of: Mapping[Hashable, Any]) -> None:
    """Make each `class_weight` in the model name the classes as the model will know them."""
    for name, weights in model.get_params().items():
        if name.endswith("class_weight") and isinstance(weights, dict):
            model.set_params(**{name: {label_of.get(k, k): v for k, v in weights.items()}})


def declared_categories(estimator: BaseEstimator, arguments: Mapping[str, Any]) -> list[str | int]:
    """The names or positions of the columns that the estimator is told are categories."""
    if isinstance(estimator, Pipeline):
        return []  # Its earlier steps may have moved the columns.
    settings = {**getattr(estimator, "get_params", dict)(), **arguments}
    for option in ("cat_features", "categorical_feature", "categorical_features"):
        if np.ndim(settings.get(option, 0)) == 1:
            is_mask = np.asarray(settings[option]).dtype == bool
            return list(np.flatnonzero(settings[option]) if is_mask else settings[option])
    return []


def columns_among(
    declared: list[str | int], names: Sequence[Hashable], arguments: Mapping[str, Any]
) -> list[Hashable]:
    """The declared columns that exist. The estimator refuses any others itself."""
    given = arguments.get("feature_name")  # LightGBM's names for an array's columns
    aliases = given if isinstance(given, list) else names
    pairs = enumerate(zip(names, aliases, strict=False))
    return [name for position, (name, alias) in pairs if position in declared or alias in declared]


def with_validation_sets(
    arguments: Mapping[str, Any], features: Conversion, relabel: Conversion
) -> dict[str, Any]:
    """The arguments, with validation rows and labels converted as the training ones are."""
    conversions = {"X_val": features, "eval_X": features, "y_val": relabel, "eval_y": relabel}
    converted = dict(arguments)
    for keyword, value in arguments.items():
        name = keyword.rpartition("__")[2]
        if name == "eval_set":
            converted[keyword] = _eval_set(value, features, relabel)
        elif convert := conversions.get(name):
            several = type(value) is tuple
            converted[keyword] = tuple(map(convert, value)) if several else convert(value)
    return converted


def _eval_set(sets: Any, features: Conversion, relabel: Conversion) -> Any:
    """Convert an (X, y) pair, or each of a list of them. CatBoost's Pool stays as it is."""
    if not isinstance(sets, list | tuple):
        return sets
    if isinstance(sets, tuple) and len(sets) == 2 and not isinstance(sets[0], tuple):
        return features(sets[0]), relabel(sets[1])
    pairs = [tuple(each) if isinstance(each, list) else each for each in sets]
    return [_eval_set(pair, features, relabel) for pair in pairs]
