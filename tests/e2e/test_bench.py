"""The comparison with perf: its structure, counts and verdicts. Nothing here depends on how fast anything is."""

import json
import re
import sys
from xml.etree import ElementTree

import pytest
from harness import ROOT, STORM_EVENT
from harness.machine import BUILD

COLUMNS = {"missing", "cpu_ns", "steady_cpu_ns", "slowdown", "bytes_per_event", "memory_mib", "finish_ms", "stop_ms"}


def compare(lab, *args, **options):
    return lab.run(sys.executable, ROOT / "bench/compare", "--build", BUILD, "-o", lab.dir, *args, **options)


def results_in(lab):
    return json.loads((lab.dir / "results.json").read_text())


def medians(results, workload, recorder):
    figures = results["workloads"][workload]["recorders"][recorder]["figures"]
    return {name: spread["median"] for name, spread in figures.items()}


@pytest.mark.tracefs
@pytest.mark.exclusive
def test_a_small_storm_is_counted_exactly(lab):
    run = compare(lab, "-w", "storm", "-r", "fastrec,tuned,kernel,bare", "-n", 1, "--scale", 0.002)
    results = results_in(lab)
    for recorder in ("fastrec", "tuned"):
        figures = medians(results, "storm", recorder)
        assert COLUMNS <= set(figures)
        assert (figures["events"], figures["missing"]) == (10000, 0)
        assert 0 < figures["own_memory_mib"] < figures["memory_mib"]
        assert 0 < figures["finish_ms"] <= figures["stop_ms"] and figures["steady_cpu_ns"] < figures["cpu_ns"]
    assert results["workloads"]["storm"]["recorders"]["fastrec"]["command"] == "fastrec -a -e syscalls:sys_enter_lseek"
    assert medians(results, "storm", "bare")["slowdown"] == 1 and medians(results, "storm", "kernel")["slowdown"] > 0
    assert re.search(r"events lost in the worst round, storm +\| +<= 0 \| +0 \| +met", run.stdout)
    assert "storm" in ElementTree.parse(lab.dir / "chart.svg").getroot().itertext()


@pytest.mark.root
def test_rounds_are_interleaved_and_stacks_are_dumped_of_the_workload_alone(lab):
    run = compare(lab, "-w", "dwarf,merge8", "-r", "fastrec", "-n", 2, "--scale", 0.005)
    order = re.findall(r"round (\d), (\w+)", run.stderr)
    assert order == [("1", "dwarf"), ("1", "merge8"), ("2", "dwarf"), ("2", "merge8")]
    row = results_in(lab)["workloads"]["dwarf"]["recorders"]["fastrec"]
    assert row["command"] == "fastrec -p PID --call-graph dwarf,16384 -F 20000"
    assert len(row["figures"]["events"]["rounds"]) == 2 and row["figures"]["events"]["min"] > 0


@pytest.mark.tracefs
def test_calls_are_counted_once_however_often_they_are_stored(lab):
    storm = lab.hold("storm", 2, 500)
    recorder = lab.start("-p", storm.pid, "-e", STORM_EVENT)
    storm.go().wait()
    recorder.wait()

    def count(pid, *paths):
        return json.loads(lab.run(BUILD / "bench/count", pid, 600, *paths).stdout)

    assert count(storm.pid, lab.data, lab.data) == {"samples": 2000, "numbered": 1000, "lost": 0}
    assert count(storm.pid + 1, lab.data)["numbered"] == 0


def test_targets_are_judged_both_ways(lab):
    def row(**figures):
        spreads = {name: dict(median=v[1], min=v[0], max=v[2], rounds=v) for name, v in figures.items()}
        return {"command": "", "figures": spreads}

    workloads = {
        "storm": {
            "fastrec": row(missing=[0, 0, 7], cpu_ns=[70, 80, 90], workload_s=[1, 2.3, 9]),
            "tuned": row(cpu_ns=[90, 100, 110], workload_s=[1.8, 2, 2.2]),
        },
        "merge8": {"ringstress": row(ratio=[3, 4, 5], records_per_s=[8e7, 9e7, 2e8])},
    }
    given = {"machine": dict.fromkeys(("cpu", "kernel", "perf"), "<made up>"), "rounds": 3, "scale": 1, "failures": []}
    given["workloads"] = {name: {"about": "", "recorders": rows} for name, rows in workloads.items()}
    (lab.dir / "given.json").write_text(json.dumps(given))
    assert "2 of the 4 measured must-reach targets" in compare(lab, "--load", "given.json").stdout
    verdicts = {
        target["measure"]: [goal and (goal["measured"], goal["met"]) for goal in (target["must"], target["push"])]
        for target in results_in(lab)["targets"]
    }
    assert verdicts == {
        "events lost in the worst round, storm": [(7, False), None],
        "CPU per event, whole run, storm": [(0.8, True), (0.8, False)],
        "workload's time, within noise, storm": [(1.15, False), None],
        "speed of the merge alone, 8 rings": [(4, True), (90, False)],
    }
    assert "80" in ElementTree.parse(lab.dir / "chart.svg").getroot().itertext()


def test_mistakes_and_failures_are_reported(lab):
    assert "give some of storm," in compare(lab, "-w", "strom", status=2).stderr
    assert "--rounds at least 1" in compare(lab, "-n", 0, status=2).stderr
    assert "none of those recorders" in compare(lab, "-w", "storm10", "-r", "perf", status=1).stderr
    (lab.dir / "empty.json").write_text("{}")
    assert "does not hold results" in compare(lab, "--load", "empty.json", status=1).stderr
    run = compare(lab, "--build", lab.dir, "-w", "merge8", "-n", 1, status=1)
    assert "FAILED: round 1, merge8" in run.stdout and not results_in(lab)["targets"]
