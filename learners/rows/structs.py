"""The data of each struct on the device, declared once for both the host and the compiler.

A struct's fields are attributes of the Python class of its name. Its C++ source gets them from the macro
FIELDS_OF_<name>, and the host copies them in the same order. Every field is a whole number of 64-bit words.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from learners.rows.model import RowModel

DTYPES = {
    "double": np.float64,
    "float": np.float32,
    "i64": np.int64,
    "int": np.int32,
    "unsigned": np.uint32,
    "bool": np.bool_,
}


class Array(NamedTuple):
    """An array: its address and its shape."""

    item: str
    axes: int


class Inner(NamedTuple):
    """The next of a model's inner models, whose type is this parameter of the struct's template."""

    parameter: str


Kind = str | Array | Inner  # a string names a number's type, or another struct
NUMBERS = ("i64", "double")

STRUCTS: dict[str, dict[str, Kind]] = {
    "NaiveBayes": {
        "layout": Array("unsigned", 2),
        "columns": Array("unsigned", 1),
        "counts": Array("double", 2),
        "tables": Array("double", 3),
    },
    "Knn": {
        "classes": "i64",
        "nominal": Array("bool", 1),
        "ranges_known": Array("bool", 1),
        "ks": Array("i64", 1),
        "seen": Array("i64", 1),
        "rows": Array("double", 3),
        "ranges": Array("double", 3),
        "labels": Array("int", 2),
    },
    "Scaler": {
        "inputs": "i64",
        "mode": "i64",
        "blank": "double",
        "widths": Array("i64", 1),
        "column_of": Array("i64", 1),
        "slot_of": Array("i64", 1),
        "statistics": Array("double", 2),
    },
    "RandomLayer": {
        "kind": "i64",
        "neurons": "i64",
        "gamma": "double",
        "weights": Array("float", 3),
        "biases": Array("float", 1),
        "means": Array("double", 1),
        "count": Array("double", 1),
    },
    "Sgd": {
        "classes": "i64",
        "scaler": "Scaler",
        "inputs": Array("float", 2),
        "rules": Array("double", 2),
        "weights": Array("float", 4),
        "biases": Array("double", 3),
        "steps": Array("i64", 1),
    },
    "Tree": {
        "grace": "double",
        "confidence": "double",
        "tie": "double",
        "key": "i64",
        "most_leaves": "i64",
        "most_learners": "i64",
        "most_branches": "i64",
        "searchers": "i64",
        "scratch": "i64",
        "layout": Array("unsigned", 2),
        "columns": Array("unsigned", 1),
        "sizes": Array("i64", 2),
        "predictors": Array("i64", 2),
        "guesses": Array("i64", 2),
        "nodes": Array("int", 3),
        "marks": Array("double", 2),
        "counts": Array("double", 3),
        "tables": Array("double", 4),
        "contests": Array("double", 4),
        "chosen": Array("unsigned", 3),
        "draws": Array("i64", 1),
        "memo": Array("i64", 2),
        "adaptive": Array("bool", 1),
        "learner": Inner("Leaf"),
    },
    "Ensemble": {
        "members": "i64",
        "classes": "i64",
        "key": "i64",
        "scratch": "i64",
        "delta": "double",
        "draws": Array("i64", 1),
        "poisson": Array("double", 1),
    },
    "Bagging": {
        "windows": Array("double", 3),
        "base": Inner("Base"),
    },
    "Forest": {
        "warning_delta": "double",
        "records": Array("double", 3),
        "windows": Array("double", 4),
        "guesses": Array("i64", 2),
        "memo": Array("i64", 2),
        "base": Inner("Base"),
    },
    "Filter": {
        "scaler": "Scaler",
        "layer": "RandomLayer",
        "inputs": Array("float", 2),
        "z": Array("double", 2),
        "base": Inner("Base"),
    },
    "Stacking": {
        "voters": Array("double", 2),
        "features": Array("double", 2),
        "below": Inner("Below"),
        "top": Inner("Top"),
    },
}


def field_macros() -> dict[str, str]:
    """The macros that declare each struct's fields in C++."""
    macros = {}
    for struct, fields in STRUCTS.items():
        declarations = [f"{_cpp_type(kind)} {name};" for name, kind in fields.items()]
        macros[f"FIELDS_OF_{struct}"] = " ".join(declarations)
    return macros


def device_type(model: RowModel | None) -> str:
    """The C++ type of a composition, such as Bagging<Tree<NoLearner>>."""
    if model is None:
        return "NoLearner"
    inner = iter(model.inner)
    arguments = [device_type(next(inner, None)) for _, kind in _fields(model) if isinstance(kind, Inner)]
    name = type(model).__name__
    return f"{name}<{', '.join(arguments)}>" if arguments else name


def field_values(owner: Any) -> Iterator[np.ndarray]:
    """The arrays and numbers of an object and of all that it holds, in the order of its struct."""
    inner = iter(owner.inner if isinstance(owner, RowModel) else ())
    for name, kind in _fields(owner):
        if isinstance(kind, Array):
            array = getattr(owner, name)
            assert (array.dtype, array.ndim) == (DTYPES[kind.item], kind.axes), f"{type(owner).__name__}.{name}"
            yield array
        elif isinstance(kind, Inner):
            model = next(inner, None)
            if model is None:
                yield np.array(0, np.int64)  # the one word of NoLearner
            else:
                yield from field_values(model)
        elif kind in NUMBERS:
            yield np.array(getattr(owner, name), DTYPES[kind])
        else:
            yield from field_values(getattr(owner, name))


def _fields(owner: object) -> Iterator[tuple[str, Kind]]:
    """The fields of an object's struct, after those that it inherits."""
    for cls in reversed(type(owner).__mro__):
        yield from STRUCTS.get(cls.__name__, {}).items()


def _cpp_type(kind: Kind) -> str:
    if isinstance(kind, Array):
        return f"Array<{kind.item}, {kind.axes}>"
    return kind.parameter if isinstance(kind, Inner) else kind
