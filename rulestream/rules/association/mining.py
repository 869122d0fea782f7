"""Growing the trie from the baskets: one scan gives a node's children, and bitmaps give all that lies below them."""

from typing import Any, NamedTuple

import numpy as np

from rulestream.rules.association.limits import Limits
from rulestream.rules.association.log import END, FIRST, BasketLog, ItemIndex, Rows, look_ahead
from rulestream.rules.association.trie import (
    ITEM,
    MAX_DEPTH,
    MAX_LENGTH,
    MOST_CELLS,
    NODES,
    ROOT,
    SLOT,
    THRESHOLD,
    WORK,
    Trie,
    add_child,
    lay_row,
    new_trie,
    sort_range,
)
from rulestream.rules.bits import intersect, words_for
from rulestream.rules.jit import borrowing_kernel, kernel, natural, wide
from rulestream.rules.memory import STRIDE, copy_stride, fill_stride


class Scratch(NamedTuple):
    slot_of: Any
    """For each item, the slot of the elder that has it, or -1."""
    item_of: Any
    tally: Any
    touched: Any
    chosen: Any
    met_slots: Any
    met_rows: Any


def new_scratch(items: int, occurrences: int) -> Scratch:
    item_of, tally, touched = np.zeros((3, items + 1), np.int32)
    met_slots, met_rows = np.empty((2, occurrences + STRIDE), np.int32)
    return Scratch(
        np.full(items, -1, np.int32), item_of, tally, touched, np.empty(items + 1, np.int64), met_slots, met_rows
    )


def mine_within(log: BasketLog, limits: Limits, threshold: int, watch: bool, guess: int = 0) -> Trie:
    """A trie that is complete from `threshold` or, where that overflows, from one that shows where the limit bites.

    It has room for twice the limit, so the search ends at any threshold that gives between one and two times as many.
    """
    too_low, attempt, fitting = threshold - 1, max(threshold, guess), None
    while True:
        trie = new_trie(2 * limits.max_itemsets + 2, MOST_CELLS if watch else 0, attempt, _depth(limits))
        if _fill(trie, log.rows, log.index()):
            fitting = trie
        else:
            too_low = attempt
        if fitting is None:
            attempt += attempt // 2 + 1
        elif fitting.state[THRESHOLD] == too_low + 1 or fitting.state[NODES] - 1 > limits.max_itemsets:
            return fitting
        else:
            attempt = (too_low + int(fitting.state[THRESHOLD])) // 2


def has_more(log: BasketLog, limits: Limits, threshold: int, itemsets: int) -> bool:
    """Whether more than so many itemsets reach the threshold. It stops when it has found them."""
    return not _fill(new_trie(itemsets + 1, 0, threshold, _depth(limits)), log.rows, log.index())


def _depth(limits: Limits) -> int:
    return min(limits.max_length or MAX_DEPTH, MAX_DEPTH)


def _fill(trie: Trie, rows: Rows, index: ItemIndex) -> bool:
    """Fill an empty trie with every frequent itemset. False if they do not fit."""
    frequent = np.flatnonzero(index.counts >= trie.state[THRESHOLD])
    if len(frequent) >= len(trie.nodes):
        return False
    common_first = frequent[np.argsort(-index.counts[frequent], kind="stable")]
    scratch = new_scratch(len(frequent), len(rows.items))
    scratch.item_of[:-1] = common_first
    elders = Rows(np.empty_like(rows.items), np.repeat(rows.bounds[:, :1], 2, axis=1))
    return _grow_all(trie, elders, index, scratch)


@kernel
def _grow_all(trie: Trie, elders: Rows, index: ItemIndex, scratch: Scratch) -> bool:
    """Items take their turns from common to rare and then join `elders`, so a scan meets only what it needs."""
    for slot in range(len(scratch.slot_of)):
        add_child(trie, wide(ROOT), wide(scratch.item_of[slot]), slot, wide(index.counts[scratch.item_of[slot]]))
    for slot in range(len(scratch.slot_of)):
        item = scratch.item_of[slot]
        holders = index.baskets[index.bounds[item, FIRST] : index.bounds[item, END]]
        if not grow(trie, slot + 1, wide(1), elders, holders, slot, scratch):
            return False
    return True


@kernel
def grow(trie: Trie, node: int, length: int, rows: Rows, holders: Any, joining: int, scratch: Scratch) -> bool:
    """Grow everything below a childless node of `length` items, from the baskets that hold it. False if out of room.

    The rows hold items if `joining` is -1. Otherwise they hold the slots of elders, and that slot is added to them.
    """
    levels = trie.state[MAX_LENGTH] - length
    if levels <= 0:
        return True
    met = _gather(rows, holders, joining, scratch)
    trie.state[WORK] += 15 * len(holders) + 3 * met
    first = trie.state[NODES]
    children = _adopt_frequent(trie, node, met, levels > 1, scratch)
    if children <= 0 or levels == 1:
        return children >= 0
    words = words_for(len(holders))
    bitmaps = np.empty((min(levels, children, MAX_DEPTH) * children + 1) * words, np.int64)
    _draw_bitmaps(bitmaps, words, children, met, scratch)
    return _descend(trie, first, children, levels - 1, bitmaps, words, np.empty((MAX_DEPTH, 4), np.int64), scratch)


@borrowing_kernel
def _gather(rows: Rows, holders: Any, joining: int, scratch: Scratch) -> int:
    """List each occurrence of an elder's item in these baskets, so that later passes are flat loops."""
    slots, met_rows, met = scratch.met_slots, scratch.met_rows, 0
    for row in range(len(holders)):
        look_ahead(rows, holders, row, len(holders))
        basket = natural(holders[row])
        first, size, step = rows.bounds[basket, FIRST], rows.bounds[basket, END] - rows.bounds[basket, FIRST], 0
        while step == 0 or step < size:
            copy_stride(rows.items, first + step, slots, met + step)
            fill_stride(met_rows, met + step, row)
            step += STRIDE
        met += size
        if joining >= 0:
            rows.items[natural(first + size)], rows.bounds[basket, END] = joining, first + size + 1
    if joining >= 0:
        return met
    kept = 0
    for at in range(met):
        slot = scratch.slot_of[natural(slots[at])]
        slots[natural(kept)], met_rows[natural(kept)] = slot, met_rows[at]
        kept += slot >= 0
    return kept


@borrowing_kernel
def _adopt_frequent(trie: Trie, node: int, met: int, ordered: bool, scratch: Scratch) -> int:
    """Give the node its row and its children, and return their number, or -1 if out of room."""
    tally, chosen, touched, children = scratch.tally, scratch.chosen, 0, 0
    for at in range(met):
        tally[natural(scratch.met_slots[at])] += 1
    if trie.nodes[node, SLOT] < 4 * met:
        for slot in range(trie.nodes[node, SLOT]):
            scratch.touched[natural(touched)] = slot
            touched += tally[slot] > 0
    else:  # among so many elders, it is cheaper to go through the occurrences again, marking each slot once
        for at in range(met):
            slot = scratch.touched[touched] = scratch.met_slots[at]
            touched += tally[slot] > 0
            tally[slot] = -abs(tally[slot])
        for at in range(touched):
            tally[scratch.touched[at]] *= -1
    for at in range(touched):
        slot = scratch.touched[at]
        chosen[children] = slot - (wide(tally[slot]) << 32)
        children += tally[slot] >= trie.state[THRESHOLD]
    lay_row(trie, node, tally, scratch.touched, touched)
    for at in range(touched):
        tally[scratch.touched[at]] = 0
    if trie.state[NODES] + children > len(trie.nodes):
        return -1
    if ordered:  # common first, so that the rare children, with the fewest baskets, have the most elders
        sort_range(chosen, wide(0), children)
    for at in range(children):
        slot, count = chosen[at] & 0xFFFFFFFF, -(chosen[at] >> 32)
        add_child(trie, node, wide(scratch.item_of[slot]), slot, count)
        chosen[at] = slot
    return children


@borrowing_kernel
def _draw_bitmaps(bitmaps: Any, words: int, children: int, met: int, scratch: Scratch) -> None:
    """Bitmap 0 takes the occurrences of whatever is not a child, which spares the loop a branch."""
    place = scratch.tally
    for word in range((children + 1) * words):
        bitmaps[word] = 0
    for child in range(children):
        place[scratch.chosen[child]] = child + 1
    for at in range(met):
        row = scratch.met_rows[at]
        bitmaps[natural(place[natural(scratch.met_slots[at])] * words + (row >> 6))] |= 1 << (row & 63)
    for child in range(children):
        place[scratch.chosen[child]] = 0


@borrowing_kernel
def _descend(
    trie: Trie, first: int, size: int, levels: int, bitmaps: Any, words: int, stack: Any, scratch: Scratch
) -> bool:
    """Eclat, depth first. The current family is `size` nodes from `first`, with their bitmaps from `base`."""
    tally, slots, chosen, threshold = scratch.tally, scratch.touched, scratch.chosen, trie.state[THRESHOLD]
    depth, base, turn = 0, words, 0
    while turn < size or depth:
        if turn == size:
            depth -= 1
            first, size, base, turn = stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3]
            continue
        node, own, below, touched, children = first + turn, base + turn * words, base + size * words, 0, 0
        for elder in range(turn):
            count = intersect(bitmaps, own, bitmaps, base + elder * words, bitmaps, below + children * words, words)
            tally[elder], slots[natural(touched)], chosen[natural(children)] = count, elder, elder
            touched += count > 0
            children += count >= threshold
        trie.state[WORK] += turn * (3 + words // 8) + 15
        lay_row(trie, node, tally, slots, touched)
        eldest = trie.state[NODES]
        fits = eldest + children <= len(trie.nodes)
        for child in range(children if fits else 0):
            elder = chosen[child]
            add_child(trie, node, wide(trie.nodes[first + elder, ITEM]), elder, wide(tally[elder]))
        for elder in range(turn):
            tally[elder] = 0
        if not fits:
            return False
        turn += 1
        if children and depth + 1 < levels:
            stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3] = first, size, base, turn
            depth, first, size, base, turn = depth + 1, eldest, children, below, 0
    return True
