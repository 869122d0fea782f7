"""Bitmaps for kernels. They are padded to whole 512-bit vectors, which LLVM splits up where the CPU's are narrower."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import int64
from numba.core import cgutils
from numba.extending import intrinsic

from rulestream.rules.arrays import Bools, Ints
from rulestream.rules.jit import borrowing_kernel
from rulestream.rules.memory import address

LANES = 8


@borrowing_kernel
def words_for(bits: int) -> int:
    return (bits + 64 * LANES - 1) // (64 * LANES) * LANES


def _count_common(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Generate the loop. The arguments are two or three (array, start) pairs and a length; a third gets the AND."""
    word = ir.IntType(64)
    vector = ir.VectorType(word, LANES)
    starts = [address(context, builder, signature, arguments, at, word) for at in range(0, len(arguments) - 1, 2)]

    def call(name: str, result: Any, value: Any) -> Any:
        return builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [vector]), name), [value]
        )

    total = cgutils.alloca_once_value(builder, vector(None))
    with cgutils.for_range_slice(builder, word(0), arguments[-1], word(LANES)) as (step, _):
        one, other, *targets = (builder.bitcast(builder.gep(start, [step]), vector.as_pointer()) for start in starts)
        common = builder.and_(builder.load(one, align=8), builder.load(other, align=8))
        for target in targets:
            builder.store(common, target, align=8)
        builder.store(builder.add(builder.load(total), call("llvm.ctpop.v8i64", vector, common)), total)
    return call("llvm.vector.reduce.add.v8i64", word, builder.load(total))


def _overlap(_: Any, one: Any, one_start: Any, other: Any, other_start: Any, words: Any) -> Any:
    return int64(one, int64, other, int64, int64), _count_common


def _intersect(
    _: Any, one: Any, one_start: Any, other: Any, other_start: Any, to: Any, to_start: Any, words: Any
) -> Any:
    return int64(one, int64, other, int64, to, int64, int64), _count_common


overlap = intrinsic(_overlap)
"""`overlap(one, start, other, start, words)`: the bits that two bitmaps share. A start counts words in a flat array."""

intersect = intrinsic(_intersect)
"""`intersect(one, start, other, start, to, start, words)`: the same, and write those bits to a third."""


def overlaps(these: Any, those: Any) -> Ints:
    """The bits that each of these bitmaps shares with each of those: a matrix product, one bit an entry."""
    counts = np.empty((len(these), len(those)), np.int64)
    _fill_overlaps(these, those, counts)
    return counts


@borrowing_kernel
def _fill_overlaps(these: Any, those: Any, counts: Any) -> None:
    words = these.shape[1]
    for one in range(len(these)):
        for other in range(len(those)):
            counts[one, other] = overlap(these, one * words, those, other * words, words)


def unpack(bitmaps: Any) -> Bools:
    return np.unpackbits(bitmaps.view(np.uint8), axis=-1, bitorder="little").view(np.bool_)
