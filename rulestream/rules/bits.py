"""Bitmaps for kernels. They are padded to whole 512-bit vectors, which LLVM splits up where the CPU's are narrower."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rulestream.rules.jit import borrowing_kernel

LANES = 8


@borrowing_kernel
def words_for(bits: int) -> int:
    return (bits + 64 * LANES - 1) // (64 * LANES) * LANES


def _intersect(_: Any, bitmaps: Any, left: Any, right: Any, target: Any, words: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        word = ir.IntType(64)
        vector = ir.VectorType(word, LANES)
        count = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector, [vector]), "llvm.ctpop.v8i64")
        add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(word, [vector]), "llvm.vector.reduce.add.v8i64"
        )
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range_slice(builder, word(0), arguments[4], word(LANES)) as (at, _):
            one, other, both = (
                builder.bitcast(builder.gep(data, [builder.add(start, at)]), vector.as_pointer())
                for start in arguments[1:4]
            )
            common = builder.and_(builder.load(one, align=8), builder.load(other, align=8))
            builder.store(common, both, align=8)
            builder.store(builder.add(builder.load(total), builder.call(count, [common])), total)
        return builder.call(add, [builder.load(total)])

    return types.int64(bitmaps, types.int64, types.int64, types.int64, types.int64), generate


intersect = intrinsic(_intersect)
"""`intersect(bitmaps, left, right, target, words)`: AND two stretches of an array into a third, and count its bits."""
