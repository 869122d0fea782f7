"""Linking each itemset to the itemsets with one item fewer."""

from typing import Any

import numpy as np

from rulestream.rules.arrays import Ints
from rulestream.rules.jit import borrowing_kernel


def link(parents: Ints, items: Ints) -> tuple[Ints, Ints, Ints]:
    """The offsets, members and subsets of a `Lattice`, from itemsets that each extend an earlier one by an item."""
    offsets, single_of = np.zeros(len(parents) + 1, np.int64), np.empty(items.max() + 1, np.int32)
    _measure(parents, items, offsets, single_of)
    members, subsets = np.empty((2, offsets[-1]), np.int32)
    keys, table = np.zeros(len(parents), np.uint64), np.empty(4 << len(parents).bit_length() - 1, np.int32)
    salt = 0
    while not _link(parents, items, single_of, offsets, salt, keys, table, members, subsets):
        salt += 1
    return offsets, members, subsets


@borrowing_kernel
def _measure(parents: Any, items: Any, offsets: Any, single_of: Any) -> None:
    for itemset in range(1, len(parents)):
        parent = parents[itemset]
        offsets[itemset + 1] = offsets[itemset] + offsets[parent + 1] - offsets[parent] + 1
        if parent == 0:
            single_of[items[itemset]] = itemset


@borrowing_kernel
def _link(
    parents: Any, items: Any, single_of: Any, offsets: Any, salt: int, keys: Any, table: Any, members: Any, subsets: Any
) -> bool:
    """An itemset's key is the XOR of its items' keys, so a subset's is one XOR away. False if two keys are equal."""
    mask = np.uint64(len(table) - 1)
    for at in range(len(table)):
        table[at] = 0
    for itemset in range(1, len(parents)):
        key = keys[parents[itemset]] ^ _scramble(items[itemset] + (salt << 32))
        keys[itemset], place = key, key & mask
        while table[place]:
            if keys[table[place]] == key:
                return False
            place = (place + np.uint64(1)) & mask
        table[place] = itemset
    for itemset in range(1, len(parents)):
        parent, added = parents[itemset], single_of[items[itemset]]
        first, earlier = offsets[itemset], 0
        for position in range(offsets[parent + 1] - offsets[parent]):
            member = members[offsets[parent] + position]
            key = keys[itemset] ^ keys[member]
            place = key & mask
            while keys[table[place]] != key:
                place = (place + np.uint64(1)) & mask
            entry = first + position + (member > added)
            members[entry], subsets[entry] = member, table[place]
            earlier += member < added
        members[first + earlier], subsets[first + earlier] = added, parent
    return True


@borrowing_kernel
def _scramble(number: Any) -> Any:
    """SplitMix64's mixing function."""
    bits = (np.uint64(number) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
