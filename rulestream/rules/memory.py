"""Memory operations for kernels that visit many short rows at random, where waiting and loop exits cost the most."""

from typing import Any

from llvmlite import ir
from numba import int64, void
from numba.core import cgutils
from numba.extending import intrinsic

STRIDE = 16
"""The 32-bit values that `copy_stride` and `fill_stride` write. An array needs this much room beyond its end."""

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(_INT, STRIDE)


def address(context: Any, builder: Any, signature: Any, arguments: Any, place: int, target: Any) -> Any:
    """A pointer to `target`, from the arguments at `place`: an array, and a position in it as if it were flat."""
    data = context.make_array(signature.args[place])(context, builder, arguments[place]).data
    return builder.bitcast(builder.gep(data, [arguments[place + 1]]), target.as_pointer())


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = address(context, builder, signature, arguments, 0, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT, _INT, _INT])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [pointer, *map(_INT, (0, 3, 1))]
        )

    return void(array, int64), generate


def _copy_stride(_: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, target = (address(context, builder, signature, arguments, place, _VECTOR) for place in (0, 2))
        builder.store(builder.load(source, align=4), target, align=4)

    return void(source, int64, target, int64), generate


def _fill_stride(_: Any, target: Any, at: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = builder.insert_element(_VECTOR(None), builder.trunc(arguments[2], _INT), _INT(0))
        values = builder.shuffle_vector(first, first, _VECTOR([0] * STRIDE))
        builder.store(values, address(context, builder, signature, arguments, 0, _VECTOR), align=4)

    return void(target, int64, int64), generate


prefetch = intrinsic(_prefetch)
"""`prefetch(array, at)`: start loading a value that will soon be needed."""

copy_stride = intrinsic(_copy_stride)
"""`copy_stride(source, at, target, at)`, between arrays of int32."""

fill_stride = intrinsic(_fill_stride)
"""`fill_stride(target, at, value)`, in an array of int32."""
