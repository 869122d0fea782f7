"""The one walk of a trie of patterns over some sequences, which mines, updates counts and finds occurrences.

It is PrefixSpan. A node's *projection* lists where its pattern ends in each sequence, and how far the next step may
reach. Without a limit on steps, the first end in a sequence reaches all that a later one does, so it stands alone.

A node that is *watched* also has a row of cells for the extensions that have no node. Several share a cell, which
bounds each of them from above. While every cell is below the threshold, no frequent pattern is missing.
"""

from typing import Any, NamedTuple

import numpy as np

from rulestream.rules.jit import borrowing_kernel, kernel, natural, wide
from rulestream.rules.memory import prefetch

PARENT, EVENT, COUNT, LENGTH, CHILD, SIBLING, ROW, WIDTH, HIGHEST, TASK = range(NODE_COLUMNS := 10)
"""A node's columns. No cell of its row is above `HIGHEST`."""
UNWATCHED = 2**31 - 1
"""The `HIGHEST` of a node without a row."""

VISIT, GROW, REPORT = 1, 2, 4
"""The bits of `TASK`: walk to the node, find its extensions afresh, and list its occurrences."""

OWNER, AT, END, FROM = range(4)
"""An occurrence: its sequence, the position of its last event, the end of its reach, and the position before its last.
In a report, the column `END` holds the node."""

SEEN, HOLDERS, VISITS, NEXT = range(4)
"""For each event: the last projected sequence with it, how many had it, how often, and where its projection goes on."""

CELLS_PER_THRESHOLD = 4
"""A row is so wide that an average cell holds at most a quarter of the threshold."""


class Job(NamedTuple):
    sign: int = 0
    """1 counts the sequences in, and -1 out."""
    threshold: int = 1
    max_length: int = 0
    watch: bool = False
    narrow: bool = False
    """Drop from each projection the events that are not frequent in it. Only plain mining may."""
    most_nodes: int = 2**31
    most_cells: int = 2**31


@kernel
def walk(nodes: Any, size: int, cells: Any, used: int, codes: Any, reach: Any, offsets: Any, job: Job) -> Any:
    """Returns the nodes and cells with their new sizes, and the report. The size is -1 if a limit was passed."""
    vocabulary = _highest(codes) // 2 + 1
    tally, touched = np.zeros((vocabulary, 4), np.int64), np.empty(vocabulary + 1, np.int64)
    entries, report, reported = np.empty((len(offsets), 4), np.int32), np.empty((0, 4), np.int32), wide(0)
    for owner in range(len(offsets) - 1):
        _enter(entries, owner, owner, offsets[owner] - 1, offsets[owner + 1], wide(-1))
    stack, depth, stamp = np.empty((1, 5), np.int32), wide(1), wide(0)
    _push(stack, wide(0), wide(0), wide(0), len(offsets) - 1, len(offsets) - 1, len(codes))
    while depth:
        depth -= 1
        node, first, end = wide(stack[depth, 0]), wide(stack[depth, 1]), wide(stack[depth, 2])
        top, codes_top = wide(stack[depth, 3]), wide(stack[depth, 4])
        if nodes[node, TASK] & REPORT:
            report = _with_rows(report, reported + end - first)
            for entry in range(first, end):
                _enter(
                    report,
                    reported,
                    wide(entries[entry, OWNER]),
                    wide(entries[entry, AT]),
                    node,
                    wide(entries[entry, FROM]),
                )
                reported += 1
        if not nodes[node, TASK] & (VISIT | GROW):
            continue
        kinds = _tally(entries, first, end, codes, tally, touched, stamp)
        stamp += end - first
        if job.sign:
            _count_in(nodes, node, cells, tally, touched, kinds, job.sign)
        elif nodes[node, TASK] & GROW:
            width = _row_width(tally, touched, kinds, job.threshold, vocabulary) if job.watch else wide(0)
            nodes, cells = _with_rows(nodes, size + kinds), _with_items(cells, used + width)
            size = _grow(nodes, size, node, cells, used, width, tally, touched, kinds, job)
            used += width
            if size > job.most_nodes or used > job.most_cells:
                return nodes, wide(-1), cells, used, report

        stack = _with_rows(stack, depth + kinds)
        below, start, visits, child = depth, top, wide(0), wide(nodes[node, CHILD])
        while child:
            event = nodes[child, EVENT]
            if nodes[child, TASK] and event < vocabulary and tally[event, HOLDERS]:
                _push(stack, depth, child, top, top, top, top)
                tally[event, NEXT] = top
                top += tally[event, VISITS if len(reach) else HOLDERS]
                depth, visits = depth + 1, visits + tally[event, VISITS]
            child = wide(nodes[child, SIBLING])
        if top > start:
            entries = _with_rows(entries, top)
            if job.narrow:
                codes = _with_items(codes, codes_top + visits + 1)
                end, codes_top = _narrow(entries, first, end, codes, codes_top, tally)
            _project(entries, first, end, codes, reach, tally, stamp)
            stamp += end - first
            for frame in range(below, depth):
                child = wide(stack[frame, 0])
                _push(stack, frame, child, wide(stack[frame, 1]), tally[nodes[child, EVENT], NEXT], top, codes_top)
        for kind in range(kinds):
            event = touched[kind]
            tally[event, HOLDERS] = tally[event, VISITS] = tally[event, NEXT] = 0
    return nodes, size, cells, used, report[:reported]


@borrowing_kernel
def encode(events: Any, times: Any, offsets: Any, codes: Any) -> None:
    """A code is twice the event, plus 1 if it is at the same time as the one before."""
    for owner in range(len(offsets) - 1):
        for at in range(offsets[owner], offsets[owner + 1]):
            codes[at] = 2 * events[at] + (at > offsets[owner] and times[at] == times[at - 1])


@borrowing_kernel
def first_after(times: Any, offsets: Any, span: int, found: Any) -> None:
    """For each position, the first of its sequence that is more than `span` later, or else the sequence's end."""
    for owner in range(len(offsets) - 1):
        later = offsets[owner]
        for at in range(offsets[owner], offsets[owner + 1]):
            while later < offsets[owner + 1] and times[later] - times[at] <= span:
                later += 1
            found[at] = later


@borrowing_kernel
def _start(entries: Any, entry: int, first: int, codes: Any) -> tuple[int, bool]:
    """The first position that only this entry reaches, and whether the entry is the first of its sequence."""
    start = entries[entry, AT] + 1
    while start < entries[entry, END] and codes[natural(start)] & 1:
        start += 1
    if entry > first and entries[entry - 1, OWNER] == entries[entry, OWNER]:
        return max(start, entries[entry - 1, END]), False
    return start, True


@borrowing_kernel
def _tally(entries: Any, first: int, end: int, codes: Any, tally: Any, touched: Any, stamp: int) -> int:
    """Count the events in a projection. They are listed in `touched`, and their number is returned."""
    kinds = 0
    for entry in range(first, end):
        prefetch(codes, entries[min(entry + 12, end - 1), AT] + 1)
        start, is_first = _start(entries, entry, first, codes)
        stamp += is_first
        for at in range(start, entries[entry, END]):
            event = natural(codes[natural(at)] >> 1)
            touched[natural(kinds)] = event
            kinds += tally[event, VISITS] == 0
            tally[event, VISITS] += 1
            tally[event, HOLDERS] += tally[event, SEEN] != stamp
            tally[event, SEEN] = stamp
    return kinds


@borrowing_kernel
def _narrow(entries: Any, first: int, end: int, codes: Any, top: int, tally: Any) -> tuple[int, int]:
    """Point a projection at a copy of the events that get projections. Returns its new end, and that of the codes."""
    kept = first
    for entry in range(first, end):
        prefetch(codes, entries[min(entry + 12, end - 1), AT] + 1)
        copy, tied = top, 0
        for at in range(_start(entries, entry, entry, codes)[0], entries[entry, END]):
            code = codes[natural(at)]
            wanted = tally[natural(code >> 1), NEXT] > 0
            tied &= code
            codes[natural(top)] = code & ~1 | tied
            top, tied = top + wanted, tied | wanted
        _enter(entries, kept, wide(entries[entry, OWNER]), copy - 1, top, wide(-1))
        kept += top - copy > 1  # one event extends no child
    return kept, top


@borrowing_kernel
def _project(entries: Any, first: int, end: int, codes: Any, reach: Any, tally: Any, stamp: int) -> None:
    for entry in range(first, end):
        start, is_first = _start(entries, entry, first, codes)
        stamp += is_first
        owner, before, stop = wide(entries[entry, OWNER]), wide(entries[entry, AT]), wide(entries[entry, END])
        for at in range(start, stop):
            event = natural(codes[natural(at)] >> 1)
            if tally[event, NEXT] and (len(reach) or tally[event, SEEN] != stamp):
                _enter(entries, tally[event, NEXT], owner, at, wide(reach[at]) if len(reach) else stop, before)
                tally[event, NEXT] += 1
                tally[event, SEEN] = stamp


@borrowing_kernel
def _count_in(nodes: Any, node: int, cells: Any, tally: Any, touched: Any, kinds: int, sign: int) -> None:
    row, mask, child = nodes[node, ROW], nodes[node, WIDTH] - 1, nodes[node, CHILD]
    while child:
        event = nodes[child, EVENT]
        if event < len(tally):
            nodes[child, COUNT] += sign * tally[event, HOLDERS]
            if mask >= 0:  # which undoes what the loop below does for it
                cells[row + (event & mask)] -= sign * tally[event, HOLDERS]
        child = nodes[child, SIBLING]
    if mask >= 0:
        for kind in range(kinds):
            cell = row + (touched[kind] & mask)
            cells[cell] += sign * tally[touched[kind], HOLDERS]
            if sign > 0:
                nodes[node, HIGHEST] = max(nodes[node, HIGHEST], cells[cell])


@borrowing_kernel
def _row_width(tally: Any, touched: Any, kinds: int, threshold: int, vocabulary: int) -> int:
    total, width = 0, 1
    for kind in range(kinds):
        if tally[touched[kind], HOLDERS] < threshold:
            total += tally[touched[kind], HOLDERS]
    while width < vocabulary and width * threshold < CELLS_PER_THRESHOLD * total:
        width *= 2
    return width


@borrowing_kernel
def _grow(
    nodes: Any, size: int, node: int, cells: Any, row: int, width: int, tally: Any, touched: Any, kinds: int, job: Job
) -> int:
    """Give a node to each new extension that is frequent or would crowd its cell. Returns the number of nodes."""
    child = nodes[node, CHILD]
    while child:  # `NEXT` marks the events that have nodes
        event = nodes[child, EVENT]
        if event < len(tally) and tally[event, HOLDERS]:
            tally[event, NEXT] = 1
        child = nodes[child, SIBLING]
    for cell in range(row, row + width):
        cells[cell] = 0
    length, crowded = nodes[node, LENGTH] + 1, 2 * job.threshold // 3
    for kind in range(kinds):
        event = touched[kind]
        count, cell = tally[event, HOLDERS], row + (event & (width - 1))
        if tally[event, NEXT]:
            tally[event, NEXT] = 0
        elif width and cells[cell] + count <= crowded:
            cells[cell] += count
        elif width or count >= job.threshold:
            nodes[size, PARENT], nodes[size, EVENT], nodes[size, COUNT], nodes[size, LENGTH] = (
                node,
                event,
                count,
                length,
            )
            nodes[size, CHILD], nodes[size, SIBLING], nodes[node, CHILD] = 0, nodes[node, CHILD], size
            nodes[size, ROW], nodes[size, WIDTH], nodes[size, HIGHEST] = 0, 0, UNWATCHED
            nodes[size, TASK] = GROW if count >= job.threshold and length != job.max_length else 0
            size += 1
    if width:
        nodes[node, ROW], nodes[node, WIDTH], nodes[node, HIGHEST] = row, width, crowded
    return size


@borrowing_kernel
def _enter(entries: Any, entry: int, owner: int, at: int, end: int, before: int) -> None:
    row = natural(entry)
    entries[row, OWNER], entries[row, AT], entries[row, END], entries[row, FROM] = owner, at, end, before


@borrowing_kernel
def _push(stack: Any, frame: int, node: int, first: int, end: int, top: int, codes_top: int) -> None:
    """A node to visit, its projection, and how much of the entries and the codes is in use at that point."""
    stack[frame, 0], stack[frame, 1], stack[frame, 2], stack[frame, 3], stack[frame, 4] = (
        node,
        first,
        end,
        top,
        codes_top,
    )


@borrowing_kernel
def _highest(codes: Any) -> int:
    highest = 0
    for code in codes:
        highest = max(highest, code)
    return highest


@kernel
def _with_items(array: Any, size: int) -> Any:
    if size <= len(array):
        return array
    larger = np.empty(2 * size, np.int32)
    for at in range(len(array)):
        larger[at] = array[at]
    return larger


@kernel
def _with_rows(array: Any, size: int) -> Any:
    if size <= len(array):
        return array
    larger = np.empty((2 * size, array.shape[1]), np.int32)
    for row in range(len(array)):
        for column in range(array.shape[1]):
            larger[row, column] = array[row, column]
    return larger
