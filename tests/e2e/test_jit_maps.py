"""Perf maps as fastread reads them, for made-up recordings."""

import json
import os
import socket
import struct
import sys
import time
from pathlib import Path

import pytest

from harness import SANITIZED
from made_up import CLOCK_DATA, HOSTNAME, MadeUp, MadeUpRotated

GIB = 1 << 30
DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
RUST_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"


def rows(done):
    return [row for event in json.loads(done.stdout)["events"] for row in event["rows"]]


def symbols(done):
    return {row["sym"] for row in rows(done)}


@pytest.fixture
def jit(lab):
    """A map's path, and a recording with a sample at each of its first addresses."""
    pid = lab.spawn("sleep", "600").pid  # held, so that no other process can own the map
    made = MadeUp()
    made.map(pid, 0x5000, 0x1000, "//anon", offset=0x5000)
    for address in range(0x5000, 0x5003):
        made.sample(pid, address)
    made.write(lab.data)
    path = Path(f"/tmp/perf-{pid}.map")
    yield path
    path.unlink()


def test_a_huge_perf_map_is_refused(lab, jit):
    jit.write_text("5000 3 name\n")
    os.truncate(jit, 3 * GIB)
    for command in (["report"], ["report", "--folded"], ["trace"]):
        assert lab.read(*command).stderr.count("map is larger than the limit of 512 MiB") == 1


def test_a_long_line_of_a_perf_map_is_cut(lab, jit):
    jit.write_text(f"5000 1 {'x' * 300_000}\n5001 1 next\n5002 1 last")
    assert symbols(lab.read("report", "--json")) == {"x" * (65536 - len("5000 1 ")), "next", "last"}


def nested_pairs(levels):
    """A C++ type in which each level is a pair of the one below, after one substitution for the function's name."""
    return "1PI" + "S0_I" * levels + "iiE" + "".join(f"S{base36(level + 1)}_E" for level in range(levels))


def base36(number):
    return (base36(number // 36) if number >= 36 else "") + DIGITS[number % 36]


def nested_tuples(levels):
    """A Rust name whose generic argument is a tuple of the level below and a reference back to that."""
    start = "INvC1a1f"
    positions = range(len(start) + levels - 1, len(start) - 1, -1)
    return f"_R{start}{'T' * levels}u" + "".join(f"B{RUST_DIGITS[position]}_E" for position in positions) + "E"


@pytest.mark.parametrize(
    "small, plain, costly",
    [
        (f"_Z1fI{nested_pairs(1)}Evv", "f<P<P<int, int>, P<int, int> > >", f"_Z1fI{nested_pairs(60)}Evv"),
        ("_Z1fIDpiEvv", "f<(int)...>", f"_Z1fIDp{nested_pairs(60)}Evv"),  # searched through before any output
        (nested_tuples(2), "a::f::<(((), ()), ((), ()))>", nested_tuples(50)),
        ("_RNvC1a1fINvC1a1gFG_EuE", "a::f", "_RNvC1a1fINvC1a1gFGZZZZZZZZZZ_EuE"),  # counts without output
    ],
    ids=["c++", "c++ pack", "rust", "rust binder"],
)
def test_a_name_that_doubles_at_each_level_stays_mangled(lab, jit, small, plain, costly):
    jit.write_text(f"5000 1 {small}\n5001 1 {costly}\n5002 1 _ZN5space5laterEv\n")
    done = lab.read("report", "--json")
    assert symbols(done) == {plain, costly, "space::later"}
    assert "more than 64 KiB or 100 ms to demangle" in done.stderr


def test_compiled_at_run_time_code_has_names(lab):
    pid = lab.spawn("sleep", "60").pid  # held, so that no other process can own the map
    listing = Path(f"/tmp/perf-{pid}.map")
    made = MadeUp()
    made.map(pid, 0x5000, 0x1000, "//anon", offset=0x5000)
    for address in (0x5010, 0x5110, 0x5900):
        made.sample(pid, address)
    listing.write_text("5000 20 old\nnonsense\n0x5100 0x40 Class::run(int, int)\r\n5000 30 new\n")
    try:
        found = {(row["dso"], row["sym"]) for row in rows(lab.read("report", "--json", made.write(lab.data)))}
    finally:
        listing.unlink()
    assert found == {(f"[JIT] tid {pid}", symbol) for symbol in ("new", "Class::run(int, int)", None)}


def test_a_last_line_that_a_buffer_has_cut_gives_no_name(lab, jit):
    start = "5000 1 whole\n"
    jit.write_text(start + "\n" * (4096 - len(start + "5001 1 cu")) + "5001 1 cu")
    assert symbols(lab.read("report", "--json")) == {"whole", None}


def test_the_last_of_many_entries_for_an_address_wins(lab, jit):
    jit.write_text("".join(f"{0x5001 - i % 7:x} {1 + i % 7:x} old{i}\n" for i in range(500_000)) + "5000 2 new\n")
    assert symbols(lab.read("report", "--json")) == {"new", None}


@pytest.mark.parametrize(
    "host, boot_seconds_ago, why",
    [("elsewhere", 0, "another host"), (socket.gethostname(), 10**8, "another boot")],
)
def test_a_map_of_another_host_or_boot_is_used_only_if_vouched_for(lab, jit, host, boot_seconds_ago, why):
    pid = int(jit.stem.split("-")[1])
    made = MadeUp()
    made.feature(HOSTNAME, made.string(host))
    made.feature(CLOCK_DATA, made.pack("IIQQ", 1, 1, time.time_ns() - boot_seconds_ago * 10**9, made.now))
    made.map(pid, 0x5000, 0x1000, "//anon")
    made.sample(pid, 0x5000)
    made.write(lab.data)
    jit.write_text("5000 1 name\n")
    done = lab.read("report", "--json")
    assert symbols(done) == {None} and why in json.loads(done.stdout)["unresolved"][0]["reason"]
    assert symbols(lab.read("report", "--json", "--symfs", "/")) == {"name"}


def test_memory_is_flat_over_many_files_of_short_processes(lab):
    """Each file has a JIT with a large map, whose children end at once."""
    run = lab.home / ".debug/.fastrec/jit" / f"{7:016x}"
    run.mkdir(parents=True)
    (run / "large").write_text("".join(f"{0x5000 + i:x} 1 function\n" for i in range(2000)))
    paths = []
    for sequence in range(1000):
        made, parent = MadeUpRotated(sequence, run_id=7), 1000 + 21 * sequence
        (run / f"{parent}.index").write_text("begin 1 0\nmap 1 1\n")
        os.link(run / "large", run / f"{parent}-1.map")
        made.map(parent, 0x5000, 0x1000, "//anon")
        for pid in range(parent + 1, parent + 21):
            made.add(7, struct.pack("<IIIIQ", pid, parent, pid, parent, made.now) + made.stamp(pid))
            made.sample(pid, 0x5000)
            made.add(4, struct.pack("<IIIIQ", pid, parent, pid, parent, made.now) + made.stamp(pid))
        paths.append(made.write(lab.dir / f"part.{sequence:04}"))

    def peak_kib(count):
        argv = (lab.fastread, "report", "--json", "--sort", "sym", "-i", *paths[:count])
        script = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
        *report, peak = lab.run(sys.executable, "-S", "-c", script, *argv).stdout.splitlines()
        [row] = json.loads("".join(report))["events"][0]["rows"]
        assert (row["sym"], row["samples"]) == ("function", 20 * count)
        return int(peak)

    # Keeping the maps would take 250 MiB.
    assert peak_kib(1000) - peak_kib(100) < 16 * 1024 or SANITIZED
