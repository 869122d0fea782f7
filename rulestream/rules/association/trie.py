"""The layout of the itemset trie, and the steps that mining and updating share.

A node is an itemset with its exact count. Its children extend it by the item of one of its *elder siblings*, so each
itemset has one place, and a new node, always the youngest, disturbs no other.

For the extensions that are not children, a node has a row of cells with one counter for each elder. A sparse row is
folded: several elders share a cell, which then bounds each of their counts from above. While no cell reaches the
threshold, no itemset outside the trie can be frequent. A negative cell links to a child, whose `NEXT` is a cell too.
"""

from typing import Any, NamedTuple

import numpy as np

from rulestream.rules.arrays import Ints
from rulestream.rules.jit import borrowing_kernel, natural

# The columns of a node. SLOT is its place among its siblings, and VIA the slot of the elder whose item it took.
COUNT, SLOT, ROW, MASK, VIA, NEXT, PARENT, ITEM, YOUNGEST, ELDER = range(10)
COLUMNS = 10
ROOT = 0
UNFOLDED = 2**31 - 1
NO_ROW = -1

# The entries of `Trie.state`. WORK and UPKEEP are in rough nanoseconds: spent so far, and to count every basket in.
NODES, CELLS, THRESHOLD, MAX_LENGTH, WATCHING, WORK, UPKEEP, ALARMS = range(8)

MOST_CELLS = 2**26  # 256 MB; a trie that needs more is mined afresh each time
MAX_DEPTH = 34  # an itemset this long has more subsets than a trie can hold


class Trie(NamedTuple):
    nodes: Any
    cells: Any
    """All the memory, of which `nodes` is the start, so that one index reaches a row's cell or a node's `NEXT`."""
    state: Any

    @property
    def nbytes(self) -> int:
        return 4 * int(self.state[NODES] * COLUMNS + self.state[CELLS] - self.nodes.size)


def new_trie(nodes: int, cells: int, threshold: int, max_length: int) -> Trie:
    """An empty trie. Its room is only reserved: pages cost nothing until used. Without cells it cannot be updated."""
    memory = np.empty(nodes * COLUMNS + cells, np.int32)
    memory[:COLUMNS] = 0
    state = np.zeros(8, np.int64)
    state[[NODES, CELLS, THRESHOLD, MAX_LENGTH, WATCHING]] = 1, nodes * COLUMNS, threshold, max_length, cells > 0
    return Trie(memory[: nodes * COLUMNS].reshape(nodes, COLUMNS), memory, state)


@borrowing_kernel
def add_child(trie: Trie, parent: int, item: int, via: int, count: int) -> int:
    """Add a node. Its counter leaves the cell that it shared in the parent's row, if there is one."""
    nodes, node = trie.nodes, trie.state[NODES]
    trie.state[NODES] += 1
    elder = nodes[parent, YOUNGEST]
    nodes[parent, YOUNGEST] = node
    nodes[node, COUNT], nodes[node, SLOT] = count, nodes[elder, SLOT] + 1 if elder else 0
    nodes[node, ROW], nodes[node, VIA] = NO_ROW, via
    nodes[node, PARENT], nodes[node, ITEM], nodes[node, YOUNGEST], nodes[node, ELDER] = parent, item, 0, elder
    if parent != ROOT and nodes[parent, ROW] != NO_ROW:
        cell = find_cell(trie, parent, via)
        nodes[node, NEXT] = trie.cells[cell] - count
        trie.cells[cell] = ~node
    return int(node)


@borrowing_kernel
def find_cell(trie: Trie, node: int, slot: int) -> int:
    """The cell that counts a node's extension by the elder in `slot`, or that links to that child."""
    cell = trie.nodes[node, ROW] + (slot & trie.nodes[node, MASK])
    while trie.cells[cell] < 0 and trie.nodes[~trie.cells[cell], VIA] != slot:
        cell = ~trie.cells[cell] * COLUMNS + NEXT
    return int(cell)


@borrowing_kernel
def fair_load(threshold: int) -> float:
    """What a folded cell may hold on average, so that chance alone seldom takes it to the threshold."""
    return threshold * min(threshold, 40) / 320


@borrowing_kernel
def lay_row(trie: Trie, node: int, tally: Any, slots: Any, touched: int) -> None:
    """Give a node its row, from the `tally` of the first `touched` of `slots`. Without room, stop watching."""
    state, total = trie.state, 0
    for at in range(touched):
        total += tally[natural(slots[at])]
    state[UPKEEP] += 4 * total + 12 * trie.nodes[node, COUNT]
    if not state[WATCHING]:
        return
    elders, needed, width = trie.nodes[node, SLOT], total / fair_load(state[THRESHOLD]), 16
    while width < needed and width < elders:
        width *= 2
    width, mask = (width, width - 1) if width < elders else (elders, UNFOLDED)
    row = state[CELLS]
    if row + width > len(trie.cells):
        state[WATCHING] = False
        return
    state[CELLS] += width
    trie.nodes[node, ROW], trie.nodes[node, MASK] = row, mask
    for cell in range(width):
        trie.cells[natural(row + cell)] = 0
    for at in range(touched):
        trie.cells[natural(row + (slots[at] & mask))] += tally[natural(slots[at])]


@borrowing_kernel
def sort_range(values: Any, first: int, end: int) -> None:
    """Insertion sort: the lists are short or nearly sorted, and each is about to be visited in pairs anyway."""
    for at in range(first + 1, end):
        value = values[at]
        while at > first and values[at - 1] > value:
            values[at] = values[at - 1]
            at -= 1
        values[at] = value


def frequent_nodes(trie: Trie, threshold: int) -> tuple[Ints, Ints, Ints]:
    """The parent, item and count of each node that reaches the threshold, renumbered, with parents first."""
    nodes = trie.nodes[: trie.state[NODES]]
    counts = nodes[:, COUNT].copy()
    if counts[1:].min(initial=threshold) >= threshold:  # as after mining; a node's parent and item never change
        return nodes[:, PARENT], nodes[:, ITEM], counts
    places, parents, items, counts = (np.empty(trie.state[NODES] + 1, np.int32) for _ in range(4))
    size = _copy_frequent(trie, threshold, places, parents, items, counts)
    return parents[:size], items[:size], counts[:size]


@borrowing_kernel
def _copy_frequent(trie: Trie, threshold: int, places: Any, parents: Any, items: Any, counts: Any) -> int:
    nodes, size = trie.nodes, 1
    places[ROOT] = parents[0] = items[0] = 0
    for node in range(1, trie.state[NODES]):
        parent = places[nodes[node, PARENT]]
        kept = (parent >= 0) & (nodes[node, COUNT] >= threshold)
        parents[size], items[size], counts[size] = parent, nodes[node, ITEM], nodes[node, COUNT]
        places[node] = size if kept else -1
        size += kept
    return size
