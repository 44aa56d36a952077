"""Samples of real counters, where the machine has them. The timer keeps the test itself honest elsewhere."""

import json

import pytest

from harness import PerfData, lacks_hardware, perf_script

HARDWARE, SOFTWARE = 0, 1
PERIOD = 1_000_000


def hardware(name):
    return pytest.param(name, HARDWARE, marks=pytest.mark.pmu)


@pytest.mark.parametrize("event, kind", [("cpu-clock", SOFTWARE), hardware("cycles"), hardware("instructions")])
def test_a_counter_samples_the_hot_function(lab, event, kind):
    lab.require_user_recording()
    args = ("-e", f"{event}:u", "-c", PERIOD, "--", lab.workload("spin"), 200)
    lab.run("perf", "record", "-q", "-B", "-N", "--no-bpf-event", "-o", "theirs", *args, status=None)
    if kind == HARDWARE and "spin_hot" not in lab.read("report", "theirs", status=None).stdout:
        lacks_hardware(f"a counter of {event} that gives perf samples")

    lab.record(*args)
    events = json.loads(lab.read("report", "--json", "--sort", "sym").stdout)["events"]
    samples = sum(found["samples"] for found in events)
    hot = sum(row["samples"] for found in events for row in found["rows"] if row["sym"] == "spin_hot")
    assert PerfData(lab.data).attrs[0].type == kind and all(event in found["name"] for found in events)
    assert sum(found["period"] for found in events) == samples * PERIOD
    assert hot > 0.8 * samples and samples == len(perf_script(lab.data, "-F", "ip")) > 20
