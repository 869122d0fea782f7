"""Keeping the trie exact as baskets come and go, without mining again."""

from typing import Any, NamedTuple

import numpy as np

from rulestream.rules.arrays import Ints, with_room
from rulestream.rules.association.log import END, FIRST, BasketLog, Rows, Search, find_holders
from rulestream.rules.association.mining import Scratch, grow, new_scratch
from rulestream.rules.association.trie import (
    ALARMS,
    COLUMNS,
    COUNT,
    ELDER,
    ITEM,
    MASK,
    NEXT,
    NO_ROW,
    NODES,
    PARENT,
    ROOT,
    ROW,
    SLOT,
    THRESHOLD,
    UNFOLDED,
    VIA,
    WATCHING,
    WORK,
    YOUNGEST,
    Trie,
    add_child,
    fair_load,
    find_cell,
)
from rulestream.rules.jit import borrowing_kernel, kernel, natural, wide
from rulestream.rules.memory import prefetch

MOST_ALARMS = 2**20


class Walk(NamedTuple):
    node_of: Any
    """For each item, its child of the root, or 0."""
    alarms: Any
    """The (node, elder sibling) pairs whose cells reached the threshold."""
    found: Any
    slots: Any
    families: Any


class Updater:
    """A step that returns False has run out of room or of its budget of work, and has left the trie useless."""

    def __init__(self, trie: Trie, log: BasketLog, budget: int) -> None:
        self.trie, self._log, self._budget = trie, log, budget
        node_of = np.zeros(len(log.item_counts), np.int32)
        singles = np.arange(1, trie.nodes[ROOT, YOUNGEST] + 1)
        node_of[trie.nodes[singles, ITEM]] = singles
        found, slots, families = np.empty((3, len(trie.nodes) + 1), np.int32)
        self._walk = Walk(node_of, np.empty((MOST_ALARMS, 2), np.int32), found, slots, families)
        # The root has so many children that they stay on offer, in a scratch of their own.
        self._scratch = self._singles = new_scratch(0, 0)

    def count(self, added: Ints, removed: Ints, threshold: int) -> bool:
        """Count baskets in and out, while the log still holds them all."""
        self.trie.state[THRESHOLD] = max(self.trie.state[THRESHOLD], threshold)
        self._walk = self._walk._replace(node_of=with_room(self._walk.node_of, len(self._log.item_counts)))
        steps = (added, 1), (removed, -1)  # in this order, so that no cell falls below zero
        return all(_count(self.trie, self._log.rows, *step, self._walk, self._budget) for step in steps)

    def promote(self) -> bool:
        """Take in the itemsets that have become frequent, once the log holds just the window."""
        log, counts = self._log, self._log.item_counts
        if len(self._scratch.slot_of) < len(counts) or len(self._scratch.met_slots) <= len(log.rows.items):
            self._scratch = new_scratch(len(counts), len(log.rows.items))
            items = np.flatnonzero(self._walk.node_of)
            slots = self.trie.nodes[self._walk.node_of[items], SLOT]
            self._singles = self._scratch._replace(
                slot_of=self._scratch.slot_of.copy(), item_of=self._scratch.item_of.copy()
            )
            self._singles.slot_of[items], self._singles.item_of[slots] = slots, items
        risen = np.flatnonzero((counts >= self.trie.state[THRESHOLD]) & (self._walk.node_of[: len(counts)] == 0))
        return _promote(self.trie, log.search(), risen, self._walk, self._scratch, self._singles, self._budget)


@borrowing_kernel
def _count(trie: Trie, rows: Rows, baskets: Any, change: int, walk: Walk, budget: int) -> bool:
    """Add `change` to every node and cell that the baskets hold."""
    cells, state, found, slots, families = trie.cells, trie.state, walk.found, walk.slots, walk.families
    alarming = state[THRESHOLD] if change > 0 else 2**31
    for basket in baskets:
        end = pairs = 0
        for at in range(rows.bounds[basket, FIRST], rows.bounds[basket, END]):
            node = slots[natural(end)] = walk.node_of[natural(rows.items[natural(at)])]
            prefetch(cells, node * COLUMNS)
            end += node > 0
        for one in range(end):  # elders have the lower numbers; counting them sorts without a branch
            place = 0
            for other in range(end):
                place += slots[other] < slots[one]
            found[natural(place)], families[one] = slots[one], 0
        turn = 0
        while turn < end:
            node, family, children = natural(found[natural(turn)] * COLUMNS), families[natural(turn)], end
            cells[node + natural(COUNT)] += change
            slots[natural(turn)] = cells[node + natural(SLOT)]
            row, mask = cells[node + natural(ROW)], cells[node + natural(MASK)]
            for elder in range(family, turn if row != NO_ROW else 0):
                slot = slots[natural(elder)]
                cell = natural(row + (slot & mask))
                value = cells[cell]
                while value < 0 and cells[natural(~value * COLUMNS + VIA)] != slot:
                    cell = natural(~value * COLUMNS + NEXT)
                    value = cells[cell]
                if value < 0:
                    place = end
                    while place > children and found[natural(place - 1)] > ~value:
                        found[natural(place)] = found[natural(place - 1)]
                        place -= 1
                    found[natural(place)], families[natural(end)] = ~value, children
                    end += 1
                else:
                    cells[cell] = value + change
                    if value + change >= alarming:
                        if state[ALARMS] == len(walk.alarms):
                            return False
                        walk.alarms[state[ALARMS], 0], walk.alarms[state[ALARMS], 1] = found[turn], found[elder]
                        state[ALARMS] += 1
            pairs += turn - family
            turn += 1
        state[WORK] += 4 * pairs + 12 * end
        if state[WORK] > budget:
            return False
    return True


@kernel
def _promote(
    trie: Trie, search: Search, risen: Any, walk: Walk, scratch: Scratch, singles: Scratch, budget: int
) -> bool:
    """Make nodes of the `risen` items and of the extensions that raised alarms, and grow what lies below them."""
    nodes, state = trie.nodes, trie.state
    for turn in range(-len(risen), state[ALARMS]):
        if turn < 0:
            parent, item, via = wide(ROOT), wide(risen[turn]), wide(0)
        else:
            parent, elder = wide(walk.alarms[turn, 0]), walk.alarms[turn, 1]
            item, via = wide(nodes[elder, ITEM]), wide(nodes[elder, SLOT])
            if trie.cells[find_cell(trie, parent, via)] < state[THRESHOLD]:
                continue  # promoted already, or fallen back
        if state[NODES] == len(nodes) or state[WORK] > budget:
            return False
        if parent != ROOT and _is_crowded(trie, parent):
            node = parent
            _clear_below(trie, node)
            length, held = _find_holders(trie, node, wide(-1), search, scratch)
        else:
            length, held = _find_holders(trie, parent, item, search, scratch)
            node = add_child(trie, parent, item, via, held)
        if parent != ROOT:
            _offer_elders(trie, node, wide(True), scratch)
        offer = singles if parent == ROOT else scratch
        grown = grow(trie, node, length, search.rows, search.holders[:held], wide(-1), offer)
        if parent != ROOT:
            _offer_elders(trie, node, wide(False), scratch)
        else:
            walk.node_of[item], singles.slot_of[item], singles.item_of[nodes[node, SLOT]] = (
                node,
                nodes[node, SLOT],
                item,
            )
        if not grown or not state[WATCHING]:
            return False
    state[ALARMS] = 0
    return True


@borrowing_kernel
def _find_holders(trie: Trie, node: int, extra: int, search: Search, scratch: Scratch) -> tuple[int, int]:
    """The length of the node's itemset, with the `extra` item unless that is -1, and the number of its holders."""
    items, length = scratch.touched, wide(extra >= 0)
    items[0] = extra
    while node != ROOT:
        items[length] = trie.nodes[node, ITEM]
        node, length = trie.nodes[node, PARENT], length + 1
    held, scanned = find_holders(search, items, length)
    trie.state[WORK] += 10 * scanned
    return int(length), held


@borrowing_kernel
def _offer_elders(trie: Trie, node: int, offered: int, scratch: Scratch) -> None:
    trie.state[WORK] += 2 * trie.nodes[node, SLOT]
    elder = trie.nodes[node, ELDER]
    while elder:
        item, slot = trie.nodes[elder, ITEM], trie.nodes[elder, SLOT]
        scratch.slot_of[item], scratch.item_of[slot] = slot if offered else -1, item
        elder = trie.nodes[elder, ELDER]


@borrowing_kernel
def _is_crowded(trie: Trie, node: int) -> bool:
    """Whether the node has outgrown its folded row, whose cells would then raise false alarms."""
    row, mask, total = trie.nodes[node, ROW], trie.nodes[node, MASK], 0
    if mask == UNFOLDED:
        return False
    for cell in range(mask + 1):
        total += max(trie.cells[row + cell], 0)
    return bool(total > 3 * fair_load(trie.state[THRESHOLD]) * (mask + 1))


@borrowing_kernel
def _clear_below(trie: Trie, node: int) -> None:
    child = trie.nodes[node, YOUNGEST]
    while child:
        trie.nodes[child, COUNT] = -1
        child = trie.nodes[child, ELDER]
    trie.nodes[node, YOUNGEST] = 0
