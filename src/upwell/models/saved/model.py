"""A fitted RareClassifier as a document and arrays, and back. Every name here is the format's."""

import os
import re
from collections.abc import Hashable
from operator import attrgetter
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from upwell.domains.registry import domain_named
from upwell.models.rare.arrays import check, require
from upwell.models.rare.blend import Blend
from upwell.models.rare.classifier import RareClassifier
from upwell.models.rare.features import HASHED_WORDS, BlendFeatures, Vocabulary
from upwell.models.rare.level_rates import LevelRates
from upwell.models.saved.archive import Arrays, Json, read_archive, write_archive
from upwell.models.saved.columns import (
    read_notation,
    read_reader,
    read_timing,
    read_value,
    write_notation,
    write_reader,
    write_timing,
    write_value,
)
from upwell.models.saved.layout import InputLayout
from upwell.runtime.types import Indices
from upwell.scoring.thresholds import HeldOut
from upwell.tables.encoding import Encoder
from upwell.tables.matching import TrainingColumns

_BLEND = {
    **{
        f"{trees}/{name}": f"members.{trees}.{name}"
        for trees in ("forest", "boosting", "greedy")
        for name in ("roots", "children", "features", "thresholds", "values")
    },
    "scaling/centre": "members.scaler.centre",
    "scaling/scale": "members.scaler.scale",
    "references/stretch": "members.references.stretch",
    "references/cells": "members.references.cells",
    "references/columns": "members.references.columns",
    "references/row_starts": "members.references.row_starts",
    "references/class_starts": "members.references.class_starts",
    "references/neighbours": "members.references.neighbours",
    "kernel/coefficients": "members.references.dual",
    "linear/coefficients": "members.coefficients",
    **{
        f"residuals/{name}": f"members.residuals.{name}"
        for name in ("columns", "projection", "centres", "widths")
    },
    "blend/weights": "weights",
    "blend/intercepts": "intercepts",
    "blend/ranks": "ranks",
}
"""Each array's name in the file, which never changes, and in a `Blend`, which may."""
_FILE = ("columns", "target", "header", "separator", "spectra", "pixel_bits")
"""The fields of the layout that the document holds as they are."""


def save_model(model: RareClassifier, path: str | os.PathLike[str]) -> None:
    """See `RareClassifier.save`. With several labels, each one's arrays are in a folder."""
    check_is_fitted(model)
    if model._members is None:
        return write_archive(Path(path), *_written(model))
    models, labels, arrays = model.per_label_, [], Arrays()
    for number, (name, member) in enumerate(model._members.items()):
        document, own = _written(models[name]) if name in models else (member, {})
        labels.append({"name": name, "model": document})
        arrays |= {f"labels/{number}/{key}": array for key, array in own.items()}
    return write_archive(Path(path), {"labels": labels}, arrays)


def _written(model: RareClassifier) -> tuple[Json, Arrays]:
    features, layout, encoder = model.features_, model.layout_, model.features_.encoder
    derived = features.domain.derives_features
    if not derived and domain_named(features.domain.name) is not features.domain:
        raise ValueError("A model file can hold only a domain that was given by its name.")
    readers, seed = encoder.readers_, model.random_state
    notations = {name: write_notation(each) for name, each in layout.notations.items()}
    document = {
        "classes": {"labels": write_value(list(model.classes_)), "dtype": model.classes_.dtype.str},
        "majority": model.majority_,
        "false_alarm_rate": model.false_alarm_rate and float(model.false_alarm_rate),
        "seed": seed if isinstance(seed, int) else None,
        "group_column": write_value(model.group_column_),
        "time_columns": write_value(model.time_columns_),
        "grouping": model.grouping_,
        "domain": {"name": features.domain.name, "per_row": features.needs},
        "input": {
            "names": write_value(features.columns.names),
            "count": features.columns.count,
            "stated_kinds": write_value(list(features.kinds.items())),
            "row_shape": layout.row_shape,
        },
        "encoding": {
            "sparse": encoder.sparse_,
            "kinds": list(encoder.columns_.values()),
            "left_out": [j for j, name in enumerate(encoder.columns_) if name in encoder.left_out_],
            "readers": None
            if readers is None
            else [{"column": j, **write_reader(reader)} for j, reader in readers.items()],
            "date_spans": [[j, *ends] for j, ends in encoder.date_spans_.items()],
            "ordinary_spans": [[j, *ends] for j, ends in encoder.ordinary_spans_.items()],
            "scored_columns": list(features.knots),
            "paired_columns": features.pairs.tolist(),
            "rated_columns": list(features.rates),
            "text_columns": [each.position for each in features.vocabularies],
            "timings": list(map(write_timing, features.timings)),
        },
        "file": {name: getattr(layout, name) for name in _FILE}
        | {
            "array_names": features.columns.labels,
            "notations": notations,
            "live_time": layout.live_time,
        },
    }
    if derived:
        document["domain"]["layout"] = write_value(list(vars(features.domain).items()))
    arrays = {name: attrgetter(key)(model.blend_) for name, key in _BLEND.items()} | {
        "classes/shares": model.class_shares_,
        "classes/offsets": model.offsets_,
        "held_out/log_probabilities": model.held_out_.logits,
        "held_out/classes": model.held_out_.codes.astype(np.int64),
        "held_out/weights": model.held_out_.weights,
        "encoding/kept": encoder.kept_,
        "encoding/offset": encoder.offset_,
        "encoding/scale": encoder.scale_,
        "encoding/only_values": encoder.flag_values_,
        "encoding/flagged": features.flagged.astype(np.int64),
        "encoding/typical": model.typical_,
        "file/libsvm_indices": layout.libsvm_indices,
        "file/energy_edges": layout.energy_edges,
    }
    for each in features.vocabularies:
        arrays[f"text/{each.position}/hashes"] = each.hashes.astype(np.int64)
        arrays[f"text/{each.position}/idf"] = each.idf
    arrays |= {f"scores/{j}/knots": knots for j, knots in features.knots.items()}
    for j, rates in features.rates.items():
        arrays[f"levels/{j}/keys"], arrays[f"levels/{j}/rates"] = rates
    return document, {name: array for name, array in arrays.items() if array is not None}


def load_model(path: str | os.PathLike[str]) -> RareClassifier:
    """Read a model that `RareClassifier.save` or `upwell train` wrote. No code in it is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    RareClassifier
        Fitted, and with the predictions that it had when it was saved.

    Raises
    ------
    ValueError
        If the file is no model, or is damaged, too large or from a later release.

    Examples
    --------
    >>> import tempfile, upwell
    >>> X, y = [[1.0], [1.2], [0.9], [1.1], [5.0]], ["ok", "ok", "ok", "ok", "fault"]
    >>> path = tempfile.mkdtemp() + "/model.upwell"
    >>> upwell.RareClassifier(random_state=0).fit(X, y).save(path)
    >>> upwell.load_model(path).predict([[1.0], [6.0]]).tolist()
    ['ok', 'fault']
    """
    return read_archive(Path(path), _read_model)


def _read_labels(labels: list[Json], arrays: Arrays) -> RareClassifier:
    members: dict[Hashable, RareClassifier | bool] = {}
    for number, each in enumerate(labels):
        folder, document = f"labels/{number}/", each["model"]
        own = {k.removeprefix(folder): array for k, array in arrays.items() if k.startswith(folder)}
        members[each["name"]] = document if type(document) is bool else _read_model(document, own)
    models = [each for each in members.values() if isinstance(each, RareClassifier)]
    require(models and all(each.classes_.tolist() == [0, 1] for each in models), "labels")
    return clone(models[0])._adopt_members(members)


def _read_model(document: Json, arrays: Arrays) -> RareClassifier:
    if "labels" in document:
        return _read_labels(document["labels"], arrays)
    blend = Blend.from_arrays({key: arrays[name] for name, key in _BLEND.items()})
    features, classes = _read_features(document, arrays), len(blend.ranks)
    width = len(features.owners)
    require(width == len(arrays["scaling/scale"]), "encoding")
    labels, dtype = read_value(document["classes"]["labels"]), document["classes"]["dtype"]
    plain = re.fullmatch(r"[<>|]([biufMmUS]\d{1,4}(\[\w+\])?|O)", dtype)
    require(plain and len(set(labels)) == len(labels) == classes, "classes")
    codes = _positions(arrays, "held_out/classes", classes)
    for name in ("classes/shares", "classes/offsets"):
        check(name, arrays[name], np.float64, classes)
    logits, weights = arrays["held_out/log_probabilities"], arrays["held_out/weights"]
    check("held_out/log_probabilities", logits, np.float64, len(codes), classes)
    check("held_out/weights", weights, np.float64, len(codes))
    check("encoding/typical", arrays["encoding/typical"], np.float32, width)
    require((arrays["classes/shares"] > 0).all() and (weights > 0).all(), "weights")
    require(document["majority"] in range(classes), "majority")

    domain = features.domain
    model = RareClassifier(
        false_alarm_rate=document["false_alarm_rate"],
        column_kinds=dict(features.kinds) or None,
        domain=domain if domain.derives_features else domain.name,
        random_state=document["seed"],
    )
    # NumPy would cut a Timestamp or a Timedelta down to microseconds.
    timed = np.dtype(dtype).kind in "Mm"
    model.classes_ = np.fromiter((each.to_numpy() if timed else each for each in labels), dtype)
    model.class_shares_, model.majority_ = arrays["classes/shares"], int(document["majority"])
    model.group_column_ = read_value(document["group_column"])
    model.time_columns_ = list(read_value(document.get("time_columns", [])))
    model.grouping_ = str(document.get("grouping", ""))
    model.features_, model.blend_, model.typical_ = features, blend, arrays["encoding/typical"]
    model.held_out_ = HeldOut(logits, codes, weights)
    model.layout_ = _read_layout(document, arrays)
    return model._adopt(arrays["classes/offsets"])


def _positions(arrays: Arrays, name: str, end: int) -> Indices:
    check(name, positions := arrays[name], np.int64, None)
    require(((positions >= 0) & (positions < end)).all(), name)
    return positions


def _read_features(document: Json, arrays: Arrays) -> BlendFeatures:
    given, encoding = document["input"], document["encoding"]
    labels = document["file"]["array_names"]
    names, kinds = read_value(given["names"]), list(map(str, encoding["kinds"]))
    columns = TrainingColumns(None if names is None else list(names), int(given["count"]), labels)
    require(
        len(labels) in (0, columns.count) and all(type(n) is str for n in labels), "array_names"
    )
    domain, needs = domain_named(document["domain"]["name"]), tuple(document["domain"]["per_row"])
    require(domain is not None and set(needs) <= set(domain.per_row), "domain")
    assert domain is not None
    seen = columns
    if domain.derives_features:
        layout = dict(read_value(document["domain"]["layout"]))
        require(all(0 < n <= columns.count for n in layout.values() if type(n) is int), "layout")
        domain, seen = type(domain)(**layout), TrainingColumns(None, len(kinds))
    keys: list[Hashable] = seen.names or list(range(len(kinds)))
    readers, cells = None, len(kinds)
    if encoding["readers"] is not None:
        readers = {each["column"]: read_reader(each) for each in encoding["readers"]}
        cells = sum(reader.width for reader in readers.values())
    timings = list(map(read_timing, encoding.get("timings", ())))
    positions = [*(readers or ()), *encoding["left_out"], *encoding["text_columns"]]
    positions += [each.position for timing in timings for each in timing.columns]
    require(all(type(j) is int and 0 <= j < len(kinds) for j in positions), "columns")
    # A complex array has two columns for each cell.
    require(len(kinds) in (seen.count, 2 * seen.count), "count")
    kept, offset, scale = (arrays[f"encoding/{name}"] for name in ("kept", "offset", "scale"))
    check("encoding/kept", kept, np.bool_, cells)
    check("encoding/offset", offset, np.float64, int(kept.sum()))
    check("encoding/scale", scale, np.float64, len(offset))
    require((scale > 0).all(), "encoding/scale")
    flags = arrays["encoding/only_values"]
    check("encoding/only_values", np.where(np.isnan(flags), 0, flags), np.float64, len(offset))
    sparse = bool(encoding["sparse"])
    fitted: Json = {"columns_": dict(zip(keys, kinds, strict=True)), "readers_": readers}
    fitted |= {"offset_": offset, "scale_": scale, "flag_values_": flags}
    for name in ("date_spans", "ordinary_spans"):
        spans = {int(j): (float(low), float(high)) for j, low, high in encoding.get(name, ())}
        require(set(spans) <= set(range(0 if sparse else len(scale))), name)
        fitted[f"{name}_"] = spans
    left_out = [keys[j] for j in encoding["left_out"]]
    encoder = Encoder.restored(seen, left_out, sparse_=sparse, kept_=kept, **fitted)

    vocabularies = []
    for j in encoding["text_columns"]:
        hashes, idf = _positions(arrays, f"text/{j}/hashes", HASHED_WORDS), arrays[f"text/{j}/idf"]
        check(f"text/{j}/idf", idf, np.float32, len(hashes))
        vocabularies.append(Vocabulary(j, hashes, idf))
    rates = {j: _read_rates(j, encoder, arrays) for j in encoding.get("rated_columns", ())}
    knots = {j: arrays[f"scores/{j}/knots"] for j in encoding.get("scored_columns", ())}
    for j, each in knots.items():
        check("knots", each, np.float64, 2, None)
        require(each.size and j in encoder.owners[encoder.measured], "scored_columns")
    pairs = np.array(encoding.get("paired_columns", ()), np.intp).reshape(-1, 2)
    require(np.isin(pairs, encoder.owners[encoder.measured]).all(), "paired_columns")
    require((pairs[:, 0] != pairs[:, 1]).all(), "paired_columns")
    stated = dict(read_value(given["stated_kinds"]))
    flagged = _positions(arrays, "encoding/flagged", len(scale))
    return BlendFeatures(
        columns, stated, domain, needs, encoder, flagged, vocabularies, timings, rates, knots, pairs
    )


def _read_rates(position: int, encoder: Encoder, arrays: Arrays) -> LevelRates:
    keys, rates = (arrays[f"levels/{position}/{name}"] for name in ("keys", "rates"))
    check("keys", keys, np.int64, None)
    check("rates", rates, np.float32, len(keys), None)
    require(position in encoder.owners and (keys[1:] > keys[:-1]).all(), "rated_columns")
    return LevelRates(keys, rates)


def _read_layout(document: Json, arrays: Arrays) -> InputLayout:
    file, count = document["file"], document["input"]["count"]
    shape = tuple(map(int, document["input"]["row_shape"]))
    require(not shape or (min(shape) > 0 and np.prod(shape, dtype=float) == count), "row_shape")
    require(file["pixel_bits"] in ((None, 8, 16) if len(shape) in (2, 3) else (None,)), "pixels")
    for name, dtype, size in (("libsvm_indices", np.int64, 0), ("energy_edges", np.float64, 1)):
        if (rising := arrays.get(f"file/{name}")) is not None:
            check(name, rising, dtype, count + size)
            require((np.diff(rising) > 0).all(), name)
    require(all(type(name) is str for name in file["columns"]), "columns")
    notations = {name: read_notation(each) for name, each in file["notations"].items()}
    return InputLayout(
        shape,
        notations={name: each for name, each in notations.items() if each is not None},
        libsvm_indices=arrays.get("file/libsvm_indices"),
        energy_edges=arrays.get("file/energy_edges"),
        live_time=file["live_time"] and float(file["live_time"]),
        **{name: file[name] for name in _FILE},
    )
