"""What Numba needs to compile `lanes.py`: a type of number that is an LLVM vector."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typeconv import Conversion
from numba.np.arrayobj import populate_array

from simstudy.numerics.lanes import version

_SCALARS = types.Float, types.Integer, types.Boolean
_LANE, _INDEX = ir.IntType(32), cgutils.intp_t
_INSTRUCTIONS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Vector{count}_{version()}")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, _SCALARS) else None


def _model(manager: Any, kind: Vector) -> Any:
    return extending.models.PrimitiveModel(manager, kind, ir.VectorType(ir.DoubleType(), kind.count))


def _joined(builder: Any, numbers: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(ir.DoubleType(), len(numbers)), None)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, _LANE(lane))
    return vector


def _repeat(context: Any, builder: Any, scalar: Any, kind: Vector, value: Any) -> Any:
    return _joined(builder, [context.cast(builder, value, scalar, types.float64)] * kind.count)


def _define(function: Any, count: int, build: Callable[..., Any]) -> None:
    """Where any of its `count` arguments is a vector, all are made so."""

    def result(*kinds: Any) -> Any:
        return next((kind for kind in kinds if isinstance(kind, Vector)), None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return build(builder, *(context.cast(builder, *pair, signature.return_type) for pair in pairs))

    typer = (lambda a: result(a)) if count == 1 else (lambda a, b: result(a, b))  # Numba reads the parameters
    extending.type_callable(function)(lambda context: typer)
    for kinds in [
        (Vector,) * count,
        *(p for s in _SCALARS if count == 2 for p in ((Vector, s), (s, Vector))),
    ]:
        extending.lower_builtin(function, *kinds)(lower)


def _call(name: str, builder: Any, *vectors: Any) -> Any:
    kind, name = (
        ir.FunctionType(vectors[0].type, [vectors[0].type] * len(vectors)),
        f"llvm.{name}.v{vectors[0].type.count}f64",
    )
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), vectors)


def _in_lanes(typing: Any, shape: Any, lanes: Any) -> Any:
    kind = types.Array(Vector(len(lanes)) if len(lanes) > 1 else types.float64, len(shape), "C")

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lengths = cgutils.unpack_tuple(builder, values[0])
        strides = [item := _INDEX(8 * len(lanes))]
        for length in reversed(lengths):
            strides.insert(0, builder.mul(strides[0], length))
        memory = context.nrt.meminfo_alloc_aligned(builder, strides[0], 64)  # to a line of the cache
        array = context.make_array(kind)(context, builder)
        data = builder.bitcast(context.nrt.meminfo_data(builder, memory), array.data.type)
        return populate_array(array, data, lengths, strides[1:], item, memory)._getvalue()

    return kind(types.UniTuple(types.intp, len(shape)), lanes), build


def _copy(loads: bool, *kinds: Any) -> Any:
    """The signature and the code of `load` or `store`, or None for arrays that it cannot take."""
    if [kinds[1].dtype, kinds[2].dtype] != [types.float64, types.intp] or {k.layout for k in kinds} != {"C"}:
        return None
    count = getattr(kinds[0].dtype, "count", 1)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        own, array, jobs = (context.make_array(kinds[i])(context, builder, values[i]) for i in range(3))
        mine = builder.bitcast(own.data, ir.VectorType(ir.DoubleType(), count).as_pointer())
        arguments = [mine, own.nitems, array.data, jobs.data, values[3], builder.sub(jobs.nitems, _INDEX(1))]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        function = cgutils.get_or_insert_function(builder.module, kind, f"lanes_copy_{loads}_{count}")
        if function.is_declaration:  # one body for all calls, which is quicker to compile
            function.linkage = "internal"
            function.attributes.add("noinline")
            _copy_body(ir.IRBuilder(function.append_basic_block()), loads, count, *function.args)
        builder.call(function, arguments)

    return types.none(*kinds, types.intp), build


def _copy_body(builder: Any, loads: bool, count: int, *arguments: Any) -> None:
    """Whole squares are transposed in registers, and the rest is copied a number at a time."""
    (own, size, array, jobs, first, last), starts = arguments, []
    for lane in range(count):
        place = builder.add(first, _INDEX(lane))
        job = builder.gep(jobs, [builder.select(builder.icmp_signed("<", place, last), place, last)])
        starts.append(builder.gep(array, [builder.mul(builder.load(job), size)]))
    whole = builder.and_(size, _INDEX(-count))
    with cgutils.for_range_slice(builder, _INDEX(0), whole, _INDEX(count)) as (index, _):
        mine = [builder.gep(own, [builder.add(index, _INDEX(lane))]) for lane in range(count)]
        theirs = [builder.bitcast(builder.gep(start, [index]), own.type) for start in starts]
        sources, targets = (theirs, mine) if loads else (mine, theirs)
        square = _transposed(builder, [builder.load(each, align=8) for each in sources])
        for vector, target in zip(square, targets, strict=True):
            builder.store(vector, target, align=8)
    with cgutils.for_range_slice(builder, whole, size, _INDEX(1)) as (index, _):
        numbers = builder.bitcast(builder.gep(own, [index]), array.type)
        for lane, start in enumerate(starts):
            pair = builder.gep(start, [index]), builder.gep(numbers, [_INDEX(lane)])
            builder.store(builder.load(pair[not loads]), pair[loads])
    builder.ret_void()


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Each round interleaves the first half of the rows with the second."""
    half = len(rows) // 2
    order = [lane + other for lane in range(2 * half) for other in (0, 2 * half)]
    masks = [
        ir.Constant(ir.VectorType(_LANE, 2 * half), part) for part in (order[: 2 * half], order[2 * half :])
    ]
    for _ in range(half.bit_length()):
        rows = [builder.shuffle_vector(rows[i], rows[i + half], mask) for i in range(half) for mask in masks]
    return rows


extending.register_model(Vector)(_model)
for _scalar in _SCALARS:
    extending.lower_cast(_scalar, Vector)(_repeat)
for _name, _instruction in _INSTRUCTIONS.items():
    for _prefix in "", "i":
        _define(getattr(operator, _prefix + _name), 2, getattr(ir.IRBuilder, _instruction))
for _name, _count in ("sqrt", 1), ("log", 1), ("copysign", 2):
    _define(getattr(math, _name), _count, partial(_call, _name))

_INTRINSICS = {
    "in_lanes": extending.intrinsic(_in_lanes),
    "load": extending.intrinsic(lambda typing, into, array, jobs, first: _copy(True, into, array, jobs)),
    "store": extending.intrinsic(
        lambda typing, source, array, jobs, first: _copy(False, source, array, jobs)
    ),
}


def type_of(name: str) -> Any:
    """This module is first imported in the midst of a compilation, which must then learn of it."""
    cpu_target.typing_context.refresh()
    cpu_target.target_context.refresh()
    return cpu_target.typing_context.resolve_value_type(_INTRINSICS[name])
