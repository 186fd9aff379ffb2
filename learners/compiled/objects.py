"""Python objects that compiled code can read, and calls between them that are bound at run time.

An object's annotated attributes are copied into a block of 64-bit words, after a table of function addresses. Its
methods are compiled against that block, once for each class. One object calls another through the table, so nesting
compiles nothing new, and every method stays in Numba's disk cache.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

from learners.compiled.jit import callback

_WORD = ir.IntType(64)
_SCALARS = {int: types.int64, bool: types.int64, float: types.float64}


class _Reference(types.Type):
    """The type of `self` in a compiled method. `fields` maps each name to its first word and its type."""

    def __init__(self, fields: dict[str, tuple[int, Any]]) -> None:
        self.fields = fields
        super().__init__(f"Reference({fields})")


register_model(_Reference)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORD.as_pointer()))


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:
        return kind.fields[name][1] if name in kind.fields else None


@lower_getattr_generic(_Reference)
def _read_field(context: Any, builder: Any, owner: _Reference, block: Any, name: str) -> Any:
    def word(i: int) -> Any:
        value = builder.load(builder.gep(block, [_WORD(first + i)]))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    first, kind = owner.fields[name]
    if not isinstance(kind, types.Array):
        return builder.bitcast(word(0), context.get_value_type(kind))
    array = context.make_array(kind)(context, builder)
    item = context.get_data_type(kind.dtype)
    shape = [word(1 + axis) for axis in range(kind.ndim)]
    strides = [_WORD(context.get_abi_sizeof(item))]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    data = builder.inttoptr(word(0), item.as_pointer())
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


@intrinsic
def copy_bytes(typing: Any, target: Any, source: Any, size: Any) -> Any:
    """Copy between addresses, in compiled code. From the address 0, zeros are copied."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to, origin = (builder.inttoptr(address, cgutils.voidptr_t) for address in args[:2])
        with builder.if_else(cgutils.is_null(builder, origin)) as (clearing, copying):
            with clearing:
                cgutils.memset(builder, to, args[2], 0)
            with copying:
                cgutils.raw_memmove(builder, to, origin, args[2], 1)

    return types.void(types.int64, types.int64, types.int64), generate


def freeze(instance: object, methods: Mapping[str, tuple[type, ...]]) -> np.ndarray:
    """The block for an object, compiling its methods if need be.

    The block points into the object's arrays, so those must live on, and be changed only in place.
    """
    words: list[int] = [0] * len(methods)
    fields = {}
    compilable = {}
    for owner in reversed(type(instance).__mro__):
        for name, annotation in inspect.get_annotations(owner).items():
            value: Any = getattr(instance, name, None)
            if annotation is np.ndarray:
                assert value.flags.c_contiguous, name
                fields[name] = len(words), types.Array(typeof(value).dtype, value.ndim, "C")
                words += [value.ctypes.data, *value.shape]
            elif annotation in _SCALARS:
                fields[name] = len(words), _SCALARS[annotation]
                words.append(int(np.array(value, annotation).view(np.int64) if annotation is float else value))
        for slot, (name, arguments) in enumerate(methods.items()):
            if name in vars(owner):  # with the fields so far, so that an inherited method is compiled only once
                compilable[slot] = (
                    vars(owner)[name],
                    types.void(_Reference(dict(fields)), *map(_SCALARS.get, arguments)),
                )
    for slot, (method, signature) in compilable.items():
        words[slot] = _compiled(method, signature).address
    return np.array(words, np.int64)


_compiled = functools.cache(callback)


def caller(methods: Mapping[str, tuple[type, ...]], name: str) -> Callable[..., None]:
    """A compiled function that calls a method on `self`, or on the address of another object's block."""
    slot = list(methods).index(name)
    arguments = [_SCALARS[kind] for kind in methods[name]]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        block = builder.inttoptr(args[0], _WORD.as_pointer()) if args[0].type == _WORD else args[0]
        given = zip(cgutils.unpack_tuple(builder, args[1]), signature.args[1], arguments, strict=True)
        values = [block, *(context.cast(builder, value, kind, wanted) for value, kind, wanted in given)]
        address = builder.load(builder.gep(block, [_WORD(slot)]))
        function = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(address, function.as_pointer()), values)
        return context.get_dummy_value()

    def typer(typing: Any, target: Any, *args: Any) -> Any:
        return types.void(target, types.StarArgTuple.from_types(args)), generate

    return intrinsic(typer)
