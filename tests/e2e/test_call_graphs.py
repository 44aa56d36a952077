"""Stacks that perf must get whole: dumps after an exec, and deferred frames around cuts."""

import pytest

from harness import PerfData, perf_script

DEFERRED_CALLCHAIN = 22
RUNS = 8  # where the old and the new libc lie is random, and one order in two breaks the unwinding


def share_that_reaches_main(path):
    text = "\n".join(perf_script(path, "-F", "comm,ip,sym", "--no-inline", "--comms", "sorter"))
    stacks = [stack for stack in text.split("\n\n") if " compare\n" in stack]
    assert stacks
    return sum(" main" in stack for stack in stacks) / len(stacks)


@pytest.mark.parametrize("launcher", [(), ("sh", "-c", '"$@"; true', "sh"), ("env", "env")], ids=["direct", "fork", "execs"])
def test_dumped_stacks_lead_through_libc_after_an_exec(lab, launcher):
    for _ in range(RUNS):
        lab.record("-e", "cpu-clock:u", "-F", 997, "--call-graph", "dwarf", "--no-unwind", "--", *launcher, lab.workload("sorter"), 40)
        assert share_that_reaches_main(lab.data) > 0.9


def test_the_recorders_own_mappings_are_not_the_commands(lab):
    lab.record("-e", "cpu-clock:u", "--", "true")
    mapped = [record.filename for record in PerfData(lab.data).records("MMAP2")]
    assert any(path.endswith("/true") for path in mapped) and str(lab.fastrec) not in mapped


@pytest.mark.parametrize(
    "cut", [("--switch-output=50ms",), ("--switch-max-bytes=1M",), ("--max-size=1G",), ("-e", "cs/overwrite/")], ids=str
)
def test_no_cut_parts_a_sample_from_its_deferred_frames(lab, cut):
    lab.record("-e", "cpu-clock", "--call-graph", "fp,defer", *cut, "--", lab.workload("spin"), 200)
    files = sorted(lab.dir.glob("perf.data*"))
    assert not any(kind == DEFERRED_CALLCHAIN for path in files for kind, _ in PerfData(path).blocks())
    assert any("spin_outer" in line for path in files for line in perf_script(path, "-F", "ip,sym"))
