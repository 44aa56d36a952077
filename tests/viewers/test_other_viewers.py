"""Viewers that `make test` does not install. `make test-viewers` runs the tests of those whose paths it is given."""

import gzip
import json
import os
import re
import struct

import pytest
from harness import PerfData
from layouts import LAYOUTS, stack_dumps, view

PLAIN_FILES = ["plain", "unpacked", "killed-unpacked", "piped-unpacked"]
HOTSPOT_LOCATION, HOTSPOT_SYMBOL, HOTSPOT_STRING, HOTSPOT_SAMPLE = 3, 4, 5, 13


def record(lab, layout):
    """Returns the file, its workload, and the function in which that spends its time."""
    if layout == "stack-dumps":
        return stack_dumps(lab), "sorter", b"compare"
    return LAYOUTS[layout](lab), "spin", b"spin_hot"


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


@pytest.mark.parametrize("layout", [*PLAIN_FILES, "killed", "rotated-plain", "piped", "stack-dumps"])
def test_hotspot(lab, layout):
    path, _, function = record(lab, layout)
    stats = view(lab, os.environ["HOTSPOT"], "--input", path, "--print-stats").stdout
    assert re.search(rf"^samples: {sample_count(path)}$", stats, re.M)
    stacks = list(hotspot_stacks(view(lab, os.environ["HOTSPOT"], "--input", path).stdout_path.read_bytes()))
    assert any(function in stack for stack in stacks)
    assert sum(b"main" in stack for stack in stacks) > 0.9 * sample_count(path)


def samply_addresses(thread, stack):
    """The frames of a stack, as offsets in their binaries."""
    while stack is not None:
        yield thread["frameTable"]["address"][thread["stackTable"]["frame"][stack]]
        stack = thread["stackTable"]["prefix"][stack]


def addresses_of_main(lab, workload):
    symbols = view(lab, "nm", "--print-size", lab.workload(workload)).stdout
    start, size = (int(number, 16) for number in re.search(r"^(\w+) (\w+) T main$", symbols, re.M).groups())
    return range(start, start + size)


@pytest.mark.parametrize("layout", [*PLAIN_FILES, "killed", "rotated-plain", "stack-dumps"])
def test_samply(lab, layout):
    path, workload, _ = record(lab, layout)
    saved = lab.dir / "profile.json.gz"
    view(lab, os.environ["SAMPLY"], "import", "--save-only", "-o", saved, path)
    profile = json.loads(gzip.decompress(saved.read_bytes()))
    assert sum(thread["samples"]["length"] for thread in profile["threads"]) == sample_count(path)
    assert workload in [library["name"] for library in profile["libs"]]
    main = addresses_of_main(lab, workload)
    stacks = [samply_addresses(thread, stack) for thread in profile["threads"] for stack in thread["samples"]["stack"]]
    assert sum(any(address in main for address in stack) for stack in stacks) > 0.9 * sample_count(path)


@pytest.mark.parametrize("layout", ["plain", "unpacked", "rotated-plain"])
def test_aslr(lab, layout):
    def places(path):
        script = view(lab, os.environ["ASLR_PERF"], "script", "-i", path, "--hide-call-graph", "-F", "ip,sym").stdout
        return re.findall(r"(\w+) spin_hot", script)

    path, injected = LAYOUTS[layout](lab), lab.dir / "injected.data"
    view(lab, os.environ["ASLR_PERF"], "inject", "--aslr", "-i", path, "-o", injected)
    before, after = places(path), places(injected)
    assert len(after) == len(before) > 0 and not set(before) & set(after)
