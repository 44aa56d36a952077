"""What a recording or a command line lacks is treated alike by all of fastread's commands."""

import json

import pytest

from made_up import PERIOD, READ, MadeUp, MadeUpRotated


def periods(lab, *args):
    [event] = json.loads(lab.read("report", "--json", *args).stdout)["events"]
    return event["samples"], event["period"]


def test_unpack_does_not_give_a_sample_the_counts_of_a_missing_file(lab):
    for sequence, values in ((0, (10, 20)), (2, (5000, 5010))):
        made = MadeUpRotated(sequence, run_id=5, fields=READ | PERIOD)
        made.comm(7, "app")
        for value in values:
            made.sample(7, 0x1000, period=10, value=value)
        made.write(lab.dir / f"part{sequence}", is_last=sequence == 2)

    lab.read("unpack", "-o", "plain", "--pid", "7", "part0", "part2")
    assert periods(lab, "plain") == periods(lab, "part0", "part2") == (4, 40)


@pytest.mark.parametrize("name", ["cpu.pb.gz", "samples.txt"])
def test_each_export_tells_of_throttling(lab, name):
    made = MadeUp()
    made.comm(7, "app")
    made.sample(7, 0x1000)
    made.throttle()
    made.write(lab.data)
    assert "the kernel throttled sampling 1 time" in lab.read("export", "-o", name).stderr


@pytest.mark.parametrize("command", [["report"], ["diff", "perf.data", "perf.data"]])
def test_sorting_by_a_cgroup_that_was_not_recorded_names_the_flag(lab, command):
    made = MadeUp()
    made.sample(7, 0x1000)
    made.write(lab.data)
    assert "record with --all-cgroups" in lab.read(*command, "--sort", "cgroup").stderr
    assert not lab.read(*command, "--sort", "comm").stderr


def test_an_escaped_comma_does_not_make_a_range_of_cpus(lab):
    MadeUp().write(lab.data)
    assert "is not a list of CPUs" in lab.read("report", "--cpu", "0\\,2", status=2).stderr
