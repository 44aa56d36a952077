"""Inputs that would cost fastread far more than their size: each is refused, and the rest is still read."""

import json
import os
import re
import struct

import pytest

from made_up import KERNEL, NO_PID, MadeUp

GIB = 1 << 30
TEXT = 0xFFFFFFFF81000000


def symbols(done):
    return {row["sym"] for event in json.loads(done.stdout)["events"] for row in event["rows"]}


def test_kallsyms_is_read_once_and_only_so_far(lab):
    made = MadeUp()
    made.map(NO_PID, TEXT, 0x1000, "[kernel.kallsyms]_text")
    made.map(NO_PID, TEXT + 0x1000, 0x1000, "[module]")
    made.sample(0, TEXT, KERNEL)
    made.sample(0, TEXT + 0x1000, KERNEL)
    made.write(lab.data)
    assert "limit of 128 MiB" in lab.read("report", "--kallsyms", "/dev/zero").stderr
    listing = f"{TEXT:x} T first\n{TEXT + 0x1000:x} t second\t[module]\n"
    done = lab.run("sh", "-c", 'printf %s "$1" | "$0" report --json --kallsyms /dev/stdin', lab.fastread, listing)
    assert symbols(done) == {"first", "second"}


def make_elf(path, symbol_count=1, name=b"f", strings_size=None, notes=0, segments=1, section_count=None, tail=b""):
    """Its symbols all have one name, and cover the address 0."""
    strings = b"\0" + name + b"\0" + tail
    table = struct.pack("<IBBHQQ", 1, 0x12, 0, 1, 0, 16) * symbol_count
    loads = struct.pack("<IIQQQQQQ", 1, 5, 0, 0, 0, 64, 64, 1) * segments
    table_at = 64 + len(loads)
    strings_at = table_at + len(table)
    body = loads + table + strings + bytes(-len(strings) % 8)

    def section(kind, flags=0, offset=0, size=0, link=0):
        return struct.pack("<IIQQQQIIQQ", 0, kind, flags, 0, offset, size, link, 0, 1, 24 if kind == 2 else 0)

    sections = [section(0, size=section_count or 0), section(1, 6, 0, 64), section(2, 0, table_at, len(table), 3)]
    sections += [section(3, 0, strings_at, strings_size or len(strings))] + [section(7, 0, 0, 1 << 20)] * notes
    counts = (64, 56, segments, 64, 0 if section_count else len(sections), 0 if tail else 3)
    header = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack("<HHIQQQI6H", 3, 62, 1, 0, 64, 64 + len(body), 0, *counts)
    path.write_bytes(header + body + b"".join(sections))
    os.truncate(path, 3 * GIB)


@pytest.mark.parametrize(
    "shape, limit",
    [
        ({"strings_size": 2 * GIB}, "a table in the file is larger"),
        ({"section_count": 40_000_000}, "65,279 sections"),
        ({"segments": 60_000}, "1,024 segments"),
        ({"notes": 60_000}, "1,024 notes"),
        ({"symbol_count": 200_000, "name": b"x" * 1_000_000}, "its symbols take more than the limit"),
    ],
    ids=["table", "sections", "segments", "notes", "shared name"],
)
def test_a_binary_past_a_limit_is_refused(lab, shape, limit):
    made = MadeUp()
    for number, (name, options) in enumerate((("costly", shape), ("usual", {})), 1):
        make_elf(lab.dir / name, **options)
        made.map(7, number << 12, 0x1000, lab.dir / name)
        made.sample(7, number << 12)
    done = lab.read("report", "--json", made.write(lab.data))
    assert symbols(done) == {None, "f"}
    assert re.fullmatch(f"fastread: costly gets no symbols: .*{limit}.*\n", done.stderr)


def test_names_without_an_end_are_not_searched_for_each_symbol(lab):
    make_elf(lab.dir / "costly", symbol_count=1000, tail=b"x" * 100_000)
    made = MadeUp()
    made.map(7, 0x1000, 0x1000, lab.dir / "costly")
    made.sample(7, 0x1000)
    assert symbols(lab.read("report", "--json", made.write(lab.data))) == {None}


def tracepoint(number, printed='"%d", REC->n'):
    fields = "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
    fields += "\tfield:int n;\toffset:4;\tsize:4;\tsigned:1;\n"
    return f"name: t{number}\nID: {number}\nformat:\n{fields}\nprint fmt: {printed}\n"


@pytest.mark.parametrize("printed", ['"%9999999d", REC->n', '"%*d", REC->n, REC->n'])
def test_a_format_that_pads_without_end_is_printed_by_name(lab, printed):
    made = MadeUp(kind=2)
    made.tracepoint_format("made", tracepoint(0, printed))
    made.sample(0, 0, raw=struct.pack("<iii", 0, 2_000_000_000, 0))
    assert re.search(r" made:t0: n=2000000000$", lab.read("trace", made.write(lab.data)).stdout)


def test_the_most_events_that_a_file_may_have_are_all_named(lab):
    made = MadeUp(kind=2, events=65536)
    made.tracepoint_format("made", *map(tracepoint, range(65536)))
    made.sample(0, 0)
    events = json.loads(lab.read("check", "--json", made.write(lab.data)).stdout)["events"]
    assert [event["name"] for event in events] == [f"made:t{number}" for number in range(65536)]
