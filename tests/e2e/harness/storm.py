"""Finds the calls of tests/workloads/storm.c in recordings."""

import numpy

from harness.machine import TRACEFS
from harness.perfdata import SAMPLE, PerfData, column, sample_size
from harness.records import parse_record

STORM_EVENT = "syscalls:sys_enter_lseek"
FIRST_FD = 1_000_000
# In the tracepoint's data each argument takes 8 bytes, after the common fields and the call's number.
FD_OFFSET, NUMBER_OFFSET = 16, 24


def calls_in_block(data, block, tracepoint, pid):
    """Yields (descriptors, numbers). Samples of one event and size have their raw data in the same place."""
    table = data.table_of(block)
    size = sample_size(block)
    for event, attr in enumerate(data.attrs):
        if (attr.type, attr.config) != (2, tracepoint):
            continue
        rows = table["event"] == event
        if pid is not None:
            rows &= table["pid"] == pid
        if rows.any():
            first = int(rows.argmax()) * size
            raw = parse_record(block[first : first + size], attr).raw_offset
            yield column(block, raw + FD_OFFSET, "<u4")[rows], column(block, raw + NUMBER_OFFSET, "<i8")[rows]


def storm_calls(paths, pid):
    """Returns {thread: numpy array of its call numbers, in file order}, from a file or a list of them.

    pid may be None only if no other storm can be in the recording.
    """
    tracepoint = int((TRACEFS / "events/syscalls/sys_enter_lseek/id").read_text())
    found = []
    for path in paths if isinstance(paths, list) else [paths]:
        data = PerfData(path)
        for kind, block in data.blocks():
            if kind == SAMPLE:
                found.extend(calls_in_block(data, block, tracepoint, pid))
    if not found:
        return {}
    descriptors, numbers = map(numpy.concatenate, zip(*found))
    return {int(fd) - FIRST_FD: numbers[descriptors == fd] for fd in numpy.unique(descriptors) if fd >= FIRST_FD}


def check_storm(paths, pid, threads, calls):
    """Every call is there exactly once, and each thread's are in the order in which it made them."""
    found = storm_calls(paths, pid)
    assert sorted(found) == list(range(threads)), f"found calls of the threads {sorted(found)}"
    for thread, numbers in found.items():
        if not numpy.array_equal(numbers, numpy.arange(calls)):
            distinct = len(numpy.unique(numbers))
            raise AssertionError(
                f"thread {thread}: {calls - distinct} of {calls} calls missing, {len(numbers) - distinct} repeated, "
                f"{int((numpy.diff(numbers) < 0).sum())} out of order"
            )
