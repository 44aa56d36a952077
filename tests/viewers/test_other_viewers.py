"""Viewers that `make test` does not install. `make test-viewers` runs the tests of those whose paths it is given."""

import gzip
import json
import os
import re
import shutil
import struct

import pytest
from harness import PerfData
from harness.holding import hold, opening_hangs
from layouts import LAYOUTS, stack_dumps, view

PLAIN_FILES = ["plain", "unpacked", "killed-unpacked", "piped-unpacked"]
HOTSPOT_LOCATION, HOTSPOT_SYMBOL, HOTSPOT_STRING, HOTSPOT_SAMPLE = 3, 4, 5, 13
OFF_CPU = (1, 10)  # its type and config
DWARF = ("--call-graph", "dwarf")
STACK_FILES = ["stack-dumps", "unwound", pytest.param("partly-unwound", marks=pytest.mark.root)]


def stack_counts(lab):
    return json.loads(lab.read("check", "--json").stdout)["stacks"]


def unwound(lab):
    lab.record("-e", "cpu-clock:u", *DWARF, "--", lab.workload("sorter"), 200)
    assert stack_counts(lab)["whole"] > sample_count(lab.data) / 2
    return lab.data


def partly_unwound(lab):
    """Two copies of a program run. The recorder cannot open one, so that one's samples keep their dumps."""
    copy = lab.dir / "spin"
    shutil.copy(lab.workload("spin"), copy)
    programs = [lab.hold("spin", 200), hold(lab, copy, "-w", 200)]
    with opening_hangs(copy):
        recorder = lab.start("-N", "-e", "cpu-clock:u", *DWARF, "-p", ",".join(str(each.pid) for each in programs))
        for program in programs:
            program.go().wait()
        assert recorder.wait() == 0
    counts = stack_counts(lab)
    assert min(counts["whole"], counts["kept_dumps"]) > sample_count(lab.data) / 5
    return lab.data


def record_waits(lab, call_graph):
    """Returns how many samples are of waits."""
    lab.record("-e", "cpu-clock", "--off-cpu", "--call-graph", call_graph, "--", lab.workload("waiter"), 200)
    return sum(sample.attr[0:3:2] == OFF_CPU for sample in PerfData(lab.data).samples())


def record(lab, layout):
    """Returns the file, its workload, and the function in which that spends its time."""
    if layout == "stack-dumps":
        return stack_dumps(lab), "sorter", b"compare"
    if layout == "unwound":
        return unwound(lab), "sorter", b"compare"
    return (partly_unwound if layout == "partly-unwound" else LAYOUTS[layout])(lab), "spin", b"spin_hot"


def sample_count(path):
    return PerfData(path).counts()["SAMPLE"]


def hotspot_stacks(stream):
    """Yields each sample's function names. A message is a little-endian length, a type and big-endian fields."""
    strings, names, at = {}, {}, len(b"QPERFSTREAM\0") + 4
    while at < len(stream):
        size, kind = struct.unpack_from("<IB", stream, at)
        body, at = stream[at + 5 : at + 4 + size], at + 4 + size
        if kind == HOTSPOT_STRING:
            strings[struct.unpack_from(">i", body)[0]] = body[8:]
        elif kind == HOTSPOT_SYMBOL:
            location, name = struct.unpack_from(">ii", body)
            names[location] = strings.get(name)
        elif kind == HOTSPOT_LOCATION:
            location, parent = struct.unpack_from(">i24xi", body)
            names.setdefault(location, names.get(parent))
        elif kind == HOTSPOT_SAMPLE:
            (depth,) = struct.unpack_from(">20xI", body)
            yield [names.get(location) for location in struct.unpack_from(f">24x{depth}i", body)]


@pytest.mark.parametrize("layout", [*PLAIN_FILES, "killed", "rotated-plain", "piped", *STACK_FILES])
def test_hotspot(lab, layout):
    path, _, function = record(lab, layout)
    stats = view(lab, os.environ["HOTSPOT"], "--input", path, "--print-stats").stdout
    assert re.search(rf"^samples: {sample_count(path)}$", stats, re.M)
    stacks = list(hotspot_stacks(view(lab, os.environ["HOTSPOT"], "--input", path).stdout_path.read_bytes()))
    assert any(function in stack for stack in stacks)
    assert sum(b"main" in stack for stack in stacks) > 0.9 * sample_count(path)


@pytest.mark.tracefs
@pytest.mark.parametrize("call_graph", ["fp", "dwarf"])
def test_hotspot_waits(lab, call_graph):
    record_waits(lab, call_graph)
    stacks = list(hotspot_stacks(view(lab, os.environ["HOTSPOT"], "--input", lab.data).stdout_path.read_bytes()))
    assert len(stacks) == sample_count(lab.data)
    assert any(b"block_once" in stack and b"schedule" in stack for stack in stacks)


def samply_addresses(thread, stack):
    """The frames of a stack, as offsets in their binaries."""
    while stack is not None:
        yield thread["frameTable"]["address"][thread["stackTable"]["frame"][stack]]
        stack = thread["stackTable"]["prefix"][stack]


def samply_profile(lab, path):
    saved = lab.dir / "profile.json.gz"
    view(lab, os.environ["SAMPLY"], "import", "--save-only", "-o", saved, path)
    return json.loads(gzip.decompress(saved.read_bytes()))


def addresses_of(lab, workload, function):
    symbols = view(lab, "nm", "--print-size", lab.workload(workload)).stdout
    start, size = (int(number, 16) for number in re.search(rf"^(\w+) (\w+) T {function}$", symbols, re.M).groups())
    return range(start, start + size)


@pytest.mark.parametrize("layout", [*PLAIN_FILES, "killed", "rotated-plain", *STACK_FILES])
def test_samply(lab, layout):
    path, workload, _ = record(lab, layout)
    profile = samply_profile(lab, path)
    assert sum(thread["samples"]["length"] for thread in profile["threads"]) == sample_count(path)
    assert workload in [library["name"] for library in profile["libs"]]
    main = addresses_of(lab, workload, "main")
    stacks = [samply_addresses(thread, stack) for thread in profile["threads"] for stack in thread["samples"]["stack"]]
    assert sum(any(address in main for address in stack) for stack in stacks) > 0.9 * sample_count(path)


@pytest.mark.tracefs
@pytest.mark.parametrize("call_graph", ["fp", "dwarf"])
def test_samply_waits(lab, call_graph):
    """It makes a marker of each sample that is not of the first event."""
    waits = record_waits(lab, call_graph)
    threads = samply_profile(lab, lab.data)["threads"]
    assert sum(thread["samples"]["length"] for thread in threads) == sample_count(lab.data) - waits
    stacks = [
        samply_addresses(thread, data.get("cause", {}).get("stack"))
        for thread in threads
        for name, data in zip(thread["markers"]["name"], thread["markers"]["data"])
        if thread["stringArray"][name] == "offcpu-time"
    ]
    block_once = addresses_of(lab, "waiter", "block_once")
    assert len(stacks) == waits and any(address in block_once for stack in stacks for address in stack)


@pytest.mark.parametrize("layout", ["plain", "unpacked", "rotated-plain"])
def test_aslr(lab, layout):
    def places(path):
        script = view(lab, os.environ["ASLR_PERF"], "script", "-i", path, "--hide-call-graph", "-F", "ip,sym").stdout
        return re.findall(r"(\w+) spin_hot", script)

    path, injected = LAYOUTS[layout](lab), lab.dir / "injected.data"
    view(lab, os.environ["ASLR_PERF"], "inject", "--aslr", "-i", path, "-o", injected)
    before, after = places(path), places(injected)
    assert len(after) == len(before) > 0 and not set(before) & set(after)
