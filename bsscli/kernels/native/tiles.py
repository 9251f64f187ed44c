"""Arrays of lanes: views of a group of bins in a numpy array, and scratch memory."""

import operator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import (
    intrinsic,
    lower_builtin,
    make_attribute_wrapper,
    models,
    overload,
    register_model,
    type_callable,
)

from bsscli.kernels import lanes
from bsscli.kernels.lanes import WIDTH
from bsscli.kernels.native.values import (
    Lanes,
    aggregate,
    common,
    convert,
    items,
    llvm_type,
    of_dtype,
    pack,
    shuffle_mask,
    vector_type,
)

_I8, _I64 = ir.IntType(8), ir.IntType(64)


class _Tile(types.Type):  # type: ignore[misc]
    """An array of lanes. A view of a numpy array interleaves real and imaginary parts; scratch keeps them apart."""

    def __init__(self, item: Lanes, ndim: int, scratch: bool) -> None:
        self.item, self.ndim, self.scratch = item, ndim, scratch
        super().__init__(f"tile({item}, {ndim}, {scratch})")

    def after(self, index: Any) -> Any:
        """What indexing gives, or None for an index that tiles do not take."""
        kinds = list(index) if isinstance(index, types.BaseTuple) else [index]
        if len(kinds) > self.ndim or not all(isinstance(kind, types.Integer) for kind in kinds):
            return None
        return self.item if len(kinds) == self.ndim else _Tile(self.item, self.ndim - len(kinds), self.scratch)


class _Address(types.Type):  # type: ignore[misc]
    """An opaque pointer."""


register_model(_Address)(lambda manager, kind: models.PrimitiveModel(manager, kind, ir.PointerType()))


@register_model(_Tile)
class _TileModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Tile) -> None:
        sizes = types.UniTuple(types.intp, kind.ndim)
        super().__init__(manager, kind, [("data", _Address("address")), ("shape", sizes), ("strides", sizes)])


def _tile(context: Any, builder: Any, kind: _Tile, data: Any, shape: Any, strides: Any) -> Any:
    members = [data, aggregate(builder, shape), aggregate(builder, strides)]
    return aggregate(builder, members, context.get_value_type(kind))


def _moved(builder: Any, address: Any, offset: Any) -> Any:
    """An opaque pointer some bytes on from any pointer."""
    moved = builder.gep(address, [offset], source_etype=_I8)
    moved.type = ir.PointerType()
    return moved


def _strides(builder: Any, item_bytes: int, shape: list[Any]) -> list[Any]:
    """The size of a C-contiguous array in bytes, and then its strides."""
    strides = [_I64(item_bytes)]
    for size in reversed(shape):
        strides.insert(0, builder.mul(strides[0], size))
    return strides


@intrinsic  # type: ignore[untyped-decorator]
def pointer(typing: Any, place: Any) -> Any:
    """To an address, or to a tile's data."""

    def generate(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        address = builder.ptrtoint(builder.extract_value(values[0], 0), _I64) if isinstance(place, _Tile) else values[0]
        return builder.inttoptr(address, context.get_value_type(types.voidptr))

    return types.voidptr(place), generate


@lower_builtin(lanes.bins, types.Array, types.Integer)  # type: ignore[untyped-decorator]
def _bins(context: Any, builder: Any, sig: Any, values: Any) -> Any:
    array, item_bytes = context.make_array(sig.args[0])(context, builder, values[0]), sig.args[0].dtype.bitwidth // 8
    start = _moved(builder, array.data, builder.mul(values[1], _I64(WIDTH * item_bytes)))
    shape = items(builder, array.shape)
    return _tile(context, builder, sig.return_type, start, shape[:-1], _strides(builder, item_bytes, shape)[1:-1])


def _allocate(context: Any, builder: Any, task: Any, size: Any) -> Any:
    """Zeroed bytes of the task's scratch memory. If it is too small, the kernel returns."""
    used, capacity = (_moved(builder, task, _I64(8 * word)) for word in (2, 3))
    start = builder.load(used, typ=_I64)
    builder.store(end := builder.add(start, builder.and_(builder.add(size, _I64(63)), _I64(-64))), used)
    with builder.if_then(builder.icmp_signed(">", end, builder.load(capacity, typ=_I64)), likely=False):
        context.call_conv.return_native_none(builder)
    data = _moved(builder, task, start)
    builder.call(
        builder.module.declare_intrinsic("llvm.memset", [data.type, _I64]), [data, _I8(0), size, ir.IntType(1)(0)]
    )
    return data


@lower_builtin(lanes.zeros, types.Any, types.BaseTuple, types.Any)  # type: ignore[untyped-decorator]
def _zeros(context: Any, builder: Any, sig: Any, values: Any) -> Any:
    kind, shape = sig.return_type, [builder.extract_value(values[1], axis) for axis in range(len(sig.args[1]))]
    size, *strides = _strides(builder, kind.item.bits // 8 * kind.item.parts * WIDTH, shape)
    return _tile(context, builder, kind, _allocate(context, builder, values[0], size), shape, strides)


@lower_builtin(lanes.registers, types.BaseTuple, types.Any)  # type: ignore[untyped-decorator]
def _registers(context: Any, builder: Any, sig: Any, values: Any) -> Any:
    kind, shape = sig.return_type, items(builder, values[0])
    size, *strides = _strides(builder, kind.item.bits // 8 * kind.item.parts * WIDTH, shape)
    data = builder.alloca(_I8, size)
    data.align = 64
    return _tile(context, builder, kind, _moved(builder, data, _I64(0)), shape, strides)


overload(lanes.assigned)(lambda task: lambda task: range(task[0], task[1]))
overload(lanes.flat)(lambda tile: lambda tile: numba.carray(pointer(tile), WIDTH * len(tile), np.float32))


def _stored(tile: Any, index: Any, value: Any) -> Any:
    both = isinstance(tile, _Tile) and tile.after(index) == tile.item and common(tile.item, value)
    return types.none if both and both.parts == tile.item.parts else None


type_callable(lanes.bins)(lambda context: lambda array, group: _Tile(of_dtype(array.dtype), array.ndim - 1, False))
type_callable(lanes.zeros)(
    lambda context: (
        lambda task, shape, like: _Tile(getattr(like, "item", None) or of_dtype(like.dtype), len(shape), True)
    )
)
type_callable(lanes.registers)(lambda context: lambda shape, like: _Tile(of_dtype(like.dtype), len(shape), True))
type_callable(len)(lambda context: lambda tile: types.intp if isinstance(tile, _Tile) else None)
type_callable(operator.getitem)(lambda context: lambda tile, at: tile.after(at) if isinstance(tile, _Tile) else None)
type_callable(operator.setitem)(lambda context: _stored)
make_attribute_wrapper(_Tile, "shape", "shape")
lower_builtin(len, _Tile)(lambda context, builder, sig, values: builder.extract_value(values[0], [1, 0]))


def _address(context: Any, builder: Any, sig: Any, values: Any) -> Any:
    kinds, indices = [sig.args[1]], [values[1]]
    if isinstance(sig.args[1], types.BaseTuple):
        kinds, indices = sig.args[1], [builder.extract_value(values[1], axis) for axis in range(len(sig.args[1]))]
    offset = _I64(0)
    for axis, (index, kind) in enumerate(zip(indices, kinds, strict=True)):
        stride = builder.extract_value(values[0], [2, axis])
        offset = builder.add(offset, builder.mul(context.cast(builder, index, kind, types.intp), stride))
    return _moved(builder, builder.extract_value(values[0], 0), offset)


@lower_builtin(operator.getitem, _Tile, types.Any)  # type: ignore[untyped-decorator]
def _load(context: Any, builder: Any, sig: Any, values: Any) -> Any:
    kind, result, address = sig.args[0], sig.return_type, _address(context, builder, sig, values)
    if isinstance(result, _Tile):
        shape, strides = (items(builder, builder.extract_value(values[0], at))[-result.ndim :] for at in (1, 2))
        return _tile(context, builder, result, address, shape, strides)
    if kind.scratch or result.parts == 1:
        return builder.load(address, align=4, typ=llvm_type(result))
    pairs = builder.load(address, align=4, typ=vector_type(result.bits, 2 * WIDTH))
    return pack(
        builder, [builder.shuffle_vector(pairs, pairs, shuffle_mask(range(i, 2 * WIDTH, 2))) for i in (0, 1)], result
    )


@lower_builtin(operator.setitem, _Tile, types.Any, types.Any)  # type: ignore[untyped-decorator]
def _store(context: Any, builder: Any, sig: Any, values: Any) -> Any:
    kind = sig.args[0]
    value = convert(context, builder, sig.args[2], kind.item, values[2])
    if not kind.scratch and kind.item.parts == 2:
        order = shuffle_mask([i // 2 + i % 2 * WIDTH for i in range(2 * WIDTH)])
        value = builder.shuffle_vector(*items(builder, value), order)
    builder.store(value, _address(context, builder, sig, values), align=4)
    return context.get_dummy_value()
