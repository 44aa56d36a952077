"""fastread on the layouts that other versions of perf write, on other machines."""

import json
import os
from pathlib import Path

import pytest

from harness import perf_script
from made_up import CONTEXT_USER, GROUP_DESC, PERIOD, PMU_MAPPINGS, VERSION, MadeUp

SAMPLES = 60
ABOUT_LOSS = r"^Warning:$|^Processed \d+ (events|samples) and lost|^Check IO/CPU overload!$"
ABOUT_THE_MACHINE = r"^No kallsyms or vmlinux with build-id \w+ was found$|^unwind: target platform=\w+ is not"


def fill(made):
    """Two rings, copied in turn."""
    made.comm(7, "seven")
    made.map(7, 0x400000, 0x1000, "/made/up")
    for number in range(SAMPLES):
        time = 2000 + number // 20 * 20 + number % 10 * 2 + number // 10 % 2
        made.sample(7, 0x400010, chain=[CONTEXT_USER, 0x400010, 0x400020], time=time, event=number % len(made.attrs))
        if number % 20 == 19:
            made.add(68)
    made.now = 3000
    return made


def short_attrs(path):
    return fill(MadeUp(attr_size=96, fields=PERIOD)).write_file(path)


def long_attrs(path):
    return fill(MadeUp(attr_size=152, events=2)).write_file(path)


def group(path):
    made = MadeUp(attr_size=112, events=2)
    made.feature(GROUP_DESC, made.pack("I", 1) + made.string("{anon_group}") + made.pack("II", 0, 2))
    return fill(made).write_file(path)


def hybrid(path):
    made = MadeUp(kind=0, config=4 << 32, events=3)
    pmus = made.pack("II", 2, 4) + made.string("cpu_core") + made.pack("I", 7) + made.string("cpu_atom")
    made.feature(PMU_MAPPINGS, pmus)
    made.feature(30, made.pack("I", 2) + b"".join(map(made.string, ("cpu_core", "0-1", "cpu_atom", "2-3"))))
    return fill(made).write_file(path)


def little_endian_32_bit(path):
    return fill(MadeUp(attr_size=80, events=2)).write_file(path, long_bits=32)


def big_endian_32_bit(path):
    return fill(MadeUp(">", attr_size=80)).write_file(path, long_bits=32)


def lost_samples(path):
    made = fill(MadeUp(attr_size=112, events=3))
    made.lose(2)
    return made.write_file(path)


def pipe_with_features(path):
    made = MadeUp(attr_size=136)
    made.feature(VERSION, made.string("6.12"))
    made.add(80, made.pack("Q", 32))
    return fill(made).write(path)


def pipe_with_event_types(path):
    made = MadeUp(attr_size=80)
    made.add(65, made.pack("Q", 0) + b"cycles\0\0")
    fill(made).throttle()
    return made.write(path)


def compressed(path):
    made = fill(MadeUp())
    made.compress(81)
    return made.write_file(path)


def compressed_pipe_of_the_second_type(path):
    made = fill(MadeUp(events=2))
    made.compress(83)
    return made.write(path)


def read_in_every_way(lab, path, *allowed):
    """Returns the number of samples, which all commands and perf agree on."""
    found = json.loads(lab.read("check", "--json", path).stdout)
    count = found["samples"]
    events = json.loads(lab.read("report", "--json", path).stdout)["events"]
    assert sum(row["samples"] for event in events for row in event["rows"]) == count
    lines = lab.read("trace", path).stdout.splitlines()
    times = [int(line.split()[0].replace(".", "")) for line in lines if line[0] != "\t"]
    assert len(times) >= count and times == sorted(times)
    lab.read("unpack", path, "-o", "plain")
    allow = "|".join([*allowed, ABOUT_LOSS] if found["lost_samples"] or found["lost_records"] else allowed)
    assert len(perf_script(lab.dir / "plain", "-F", "tid", "-G", allow=allow)) == count
    return count


@pytest.mark.parametrize(
    "layout",
    [
        short_attrs,
        long_attrs,
        group,
        hybrid,
        little_endian_32_bit,
        big_endian_32_bit,
        lost_samples,
        pipe_with_features,
        pipe_with_event_types,
        compressed,
        compressed_pipe_of_the_second_type,
    ],
)
def test_reads_the_layout(lab, layout):
    assert read_in_every_way(lab, layout(lab.data)) == SAMPLES


def is_recording(path):
    with path.open("rb") as file:
        return file.read(8) in (b"PERFILE2", b"2ELIFREP", b"PERFFILE")


if folder := os.environ.get("FASTREC_RECORDINGS"):
    OUTSIDE = [path for path in sorted(Path(folder).resolve().iterdir()) if path.is_file() and is_recording(path)]
    assert OUTSIDE, f"{folder} holds no recording"

    @pytest.mark.parametrize("path", OUTSIDE, ids=lambda path: path.name)
    def test_reads_a_recording_from_elsewhere(lab, path):
        assert read_in_every_way(lab, path, ABOUT_THE_MACHINE) > 0
