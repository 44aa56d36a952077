"""The comparison with perf: its structure, counts and verdicts. Nothing here depends on how fast anything is."""

import json
import os
import re
import statistics
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import ROOT, STORM_EVENT
from harness.machine import BUILD

COLUMNS = {"missing", "cpu_ns", "steady_cpu_ns", "slowdown", "bytes_per_event", "memory_mib", "finish_ms", "stop_ms"}


def compare(lab, *args, **options):
    return lab.run(sys.executable, ROOT / "bench/compare", "--build", BUILD, "-o", lab.dir, *args, **options)


def evaluate(lab, script, **options):
    """In a process of its own, as the benchmark's modules import each other by their bare names."""
    env = {"PYTHONPATH": ROOT / "bench/compare", "PYTHONDONTWRITEBYTECODE": "1"}
    return lab.run(sys.executable, "-c", textwrap.dedent(script), env=env, **options)


def judged(lab, workloads, rounds):
    """For each target that made-up figures allow: the median, bound and verdict of both goals. None is a lost round."""

    def spread(values):
        kept = {str(place + 1): value for place, value in enumerate(values) if value is not None}
        ordered = sorted(kept.values())
        return dict(median=statistics.median(ordered), min=ordered[0], max=ordered[-1], rounds=kept)

    def row(figures):
        return {"command": "", "figures": {name: spread(values) for name, values in figures.items()}}

    given = dict(machine=dict.fromkeys(("cpu", "kernel", "perf"), "<made up>"), rounds=rounds, scale=1)
    given |= dict(skipped=[], failures=[], workloads={})
    for name, rows in workloads.items():
        given["workloads"][name] = {"about": "", "recorders": {who: row(figures) for who, figures in rows.items()}}
    (lab.dir / "given.json").write_text(json.dumps(given))
    compare(lab, "--load", "given.json")
    return {
        target["measure"]: [g and (g["median"], g["bound"], g["verdict"]) for g in (target["must"], target["push"])]
        for target in results_in(lab)["targets"]
    }


def results_in(lab):
    return json.loads((lab.dir / "results.json").read_text())


def medians(results, workload, recorder):
    figures = results["workloads"][workload]["recorders"][recorder]["figures"]
    return {name: spread["median"] for name, spread in figures.items()}


@pytest.mark.tracefs
@pytest.mark.exclusive
def test_a_small_storm_is_counted_exactly(lab):
    run = compare(lab, "-w", "storm", "-r", "fastrec,tuned,kernel,bare", "-n", 1, "--scale", 0.01)
    results = results_in(lab)
    # perf often leaves the last zstd block of a CPU's stream unwritten.
    for recorder, most_missing in (("fastrec", 0), ("tuned", os.cpu_count() * 128 * 1024 // 96)):
        figures = medians(results, "storm", recorder)
        assert COLUMNS <= set(figures)
        assert figures["events"] == 200_000 and 0 <= figures["missing"] <= most_missing, recorder
        assert 0 < figures["own_memory_mib"] < figures["memory_mib"]
        assert 0 < figures["finish_ms"] <= figures["stop_ms"]
        assert 0 <= figures["put_off_cpu_ns"] <= figures["steady_cpu_ns"] < figures["cpu_ns"]
    assert 0 < medians(results, "storm", "fastrec")["merger_percent"] < 100
    assert results["workloads"]["storm"]["recorders"]["fastrec"]["command"] == "fastrec -a -e syscalls:sys_enter_lseek"
    assert medians(results, "storm", "bare")["slowdown"] == 1 and medians(results, "storm", "kernel")["slowdown"] > 0
    assert re.search(r"events lost in any round, storm +\| +<= 0 \| +0 \| +0 \| +met", run.stdout)
    assert "storm" in ElementTree.parse(lab.dir / "chart.svg").getroot().itertext()


@pytest.mark.tracefs
@pytest.mark.exclusive
def test_no_thread_of_a_recorder_is_in_the_compile_row(lab):
    compare(lab, "-w", "compile", "-r", "fastrec,tuned", "-n", 1, "--scale", 0.04)
    assert all(medians(results_in(lab), "compile", recorder)["events"] > 100 for recorder in ("fastrec", "tuned"))

    unfiltered = f"""
        import dataclasses, pathlib, processes, trials, workloads
        workload = dataclasses.replace(workloads.compiles(0.04), flags=["-e", "raw_syscalls:sys_enter"])
        trials.run(processes.Site(pathlib.Path("{BUILD}"), None, pathlib.Path.cwd()), workload, "fastrec")
    """
    run = evaluate(lab, unfiltered, status=1)
    assert "of the recorder's own events through" in run.stderr


@pytest.mark.root
@pytest.mark.exclusive
def test_call_graphs_are_compared_like_with_like(lab):
    compare(lab, "-w", "callgraph,callgraph-z", "-r", "fastrec,perf,tuned", "-n", 1, "--scale", 0.02)
    results = results_in(lab)
    units = {each["measure"]: each["must"]["unit"] for each in results["targets"] if "steady" in each["measure"]}
    assert units == {"steady CPU per event, callgraph": "x perf", "steady CPU per event, callgraph-z": "x tuned"}
    commands = [results["workloads"][name]["recorders"]["fastrec"]["command"] for name in ("callgraph", "callgraph-z")]
    flags = "-a -g -F 25000 -e cpu-clock -G fastrec-bench-"
    assert [command.rstrip("0123456789") for command in commands] == [f"fastrec {flags}", f"fastrec -z {flags}"]


@pytest.mark.root
def test_every_mapping_is_recorded_and_read(lab):
    compare(lab, "-w", "mappings", "-n", 1)  # at full scale, as too few mappings to wake a reader can measure as free
    figures = medians(results_in(lab), "mappings", "fastrec")
    assert figures.pop("missing") == 0 and len(figures) == 4 and all(figures.values())


@pytest.mark.root
def test_the_cost_of_waits_is_measured_against_the_workload_alone(lab):
    compare(lab, "-w", "waits,waits-dwarf", "-n", 1, "--scale", 0.02)
    for name in ("waits", "waits-dwarf"):
        figures = medians(results_in(lab), name, "fastrec")
        assert figures["events"] > 0 and figures["slowdown"] > 0


@pytest.mark.tracefs
@pytest.mark.exclusive
@pytest.mark.program("go")
def test_the_readers_agree_on_what_they_are_timed_on(lab):
    compare(lab, "-w", "reader", "-n", 1, "--scale", 0.001)
    results = results_in(lab)
    for name in ("report", "report-g", "report-perf", "report-g-perf", "flame"):
        ours, theirs = (medians(results, name, reader) for reader in ("fastread", "perf's tools"))
        assert ours["samples"] == theirs["samples"] >= 5000 and ours["peak_mib"] > 1, name
    assert medians(results, "report", "perf's tools")["agreeing_percent"] == 100
    assert medians(results, "flame", "perf's tools")["stacks"] > 100
    window = medians(results, "window", "fastread")
    assert 0 < window["samples"] < window["file_samples"] and len(results["targets"]) == 7


def test_the_readers_targets(lab):
    workloads = {
        "report": {"fastread": dict(cpu_s=[1, 1, 2]), "perf's tools": dict(cpu_s=[5, 4, 6])},
        "flame": {"fastread": dict(wall_s=[5, 10, 20], peak_mib=[200, 200, 201]), "perf's tools": dict(cpu_s=[120])},
        "window": {"fastread": dict(folder_ms=[30, 25, 30], file_ms=[10, 10, 10])},
    }
    assert judged(lab, workloads, 3) == {
        "speed of reading, report": [(4, 3, "met"), None],
        "speed of a flame graph": [(12, 6, "UNCLEAR"), None],
        "peak memory of a flame graph": [(200, 201, "met"), None],
        "a window out of a folder of files": [(3, 3, "NOT MET"), None],
    }


def test_the_kernel_keeps_the_mappings_apart():
    with subprocess.Popen([BUILD / "bench/mappings", "500"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        os.write(program.stdin.fileno(), b"\n")
        assert [program.stdout.readline(), program.stdout.readline()] == [b"ready\n", b"done\n"]
        maps = Path(f"/proc/{program.pid}/maps").read_text()
    assert len(re.findall(r" r-xp .*/mappings$", maps, re.MULTILINE)) == 500 + 1  # and the program's own code


def test_work_that_is_put_off_counts_and_a_cheap_stop_earns_nothing(lab):
    script = "from trials import steady_cpu_seconds as steady; print(steady(10, 7, 2), steady(10, 1, 2))"
    assert evaluate(lab, script).stdout.split() == ["15", "10"]


def test_threads_that_have_ended_still_count(lab):
    script = """
        import os, probes, threading, time
        def spin():
            while time.thread_time() < 0.05: pass
        thread = threading.Thread(target=spin); thread.start(); thread.join()
        print(-time.thread_time() + probes.cpu_seconds(os.getpid()))
    """
    assert float(evaluate(lab, script).stdout) >= 0.05


@pytest.mark.program("git")
def test_the_baseline_is_built_from_its_commit_and_not_from_the_tree(lab):
    def git(*args):
        return lab.run("git", "-c", "user.name=a", "-c", "user.email=a@example.org", *args).stdout.strip()

    (lab.dir / "Makefile").write_text("build/%:\n\tmkdir -p build && echo then >$@\n")
    git("init", "-q")
    git("add", "Makefile")
    git("commit", "-qm", "Then")
    (lab.dir / "Makefile").write_text("build/%:\n\tfalse\n")
    script = f"from baseline import *; print(build(Path.cwd(), '{git('rev-parse', 'HEAD')}', Path('out')))"
    folder = lab.dir / evaluate(lab, script).stdout.strip()
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"fastrec": "then\n", "ringstress": "then\n"}


def test_without_the_history_the_baseline_is_skipped(lab):
    build = lab.dir / "build"
    build.mkdir()
    (build / "ringstress").symlink_to(BUILD / "ringstress")
    options = ("--build", build, "-w", "pipeline8", "-n", 1, "--scale", 0.002)
    run = compare(lab, *options, env={"GIT_DIR": lab.dir / "absent"})
    assert "SKIPPED: file sizes and the merger's CPU against commit 7df1bb0" in run.stdout
    merger = results_in(lab)["targets"][0]
    assert "merger's CPU" in merger["measure"] and merger["push"] and not merger["must"]


@pytest.mark.root
def test_rounds_are_interleaved_and_stacks_are_dumped_of_the_workload_alone(lab):
    run = compare(lab, "-w", "python,merge8", "-r", "fastrec", "-n", 2, "--scale", 0.005)
    order = re.findall(r"round (\d), (\w+)", run.stderr)
    assert order == [("1", "python"), ("1", "merge8"), ("2", "python"), ("2", "merge8")]
    row = results_in(lab)["workloads"]["python"]["recorders"]["fastrec"]
    assert row["command"] == "fastrec -z -p PID --call-graph dwarf -F 10000"
    assert len(row["figures"]["events"]["rounds"]) == 2 and row["figures"]["events"]["min"] > 0


@pytest.mark.tracefs
def test_calls_are_counted_once_however_often_they_are_stored(lab):
    storm = lab.hold("storm", 2, 500)
    recorder = lab.start("-p", storm.pid, "-e", STORM_EVENT)
    storm.go().wait()
    recorder.wait()

    def count(pid, *paths):
        return json.loads(lab.run(BUILD / "bench/count", pid, 600, *paths).stdout)

    twice = count(storm.pid, lab.data, lab.data)
    assert twice.pop("mappings") > 0 and twice == dict(samples=2000, of_pid=2000, numbered=1000, lost=0)
    assert count(storm.pid + 1, lab.data) == dict(samples=1000, of_pid=0, mappings=0, numbered=0, lost=0)


def test_targets_are_judged_both_ways(lab):
    workloads = {
        "storm": {
            "fastrec": dict(
                missing=[0, 0, 7],
                steady_cpu_ns=[40, 80, 170],
                merger_percent=[10, 15, 21],
                bytes_per_event=[11, 11, 10],
                workload_s=[1, 2.3, 9],
            ),
            "tuned": dict(steady_cpu_ns=[50, 100, 200], workload_s=[1.8, 2, 2.2]),
            "baseline": dict(bytes_per_event=[10, 10, 10]),
        },
        "pipeline8": {"ringstress": dict(merge_ns=[6, 8, 9]), "baseline": dict(merge_ns=[20, 20, 18])},
        "merge8": {"ringstress": dict(ratio=[3, 4, 5], records_per_s=[8e7, 1.1e8, 2e8])},
        "mappings": {
            "fastrec": dict(
                record_few_ms=[1, 2, 1], record_many_ms=[4, 9, 4], read_few_ms=[1, 1, 1], read_many_ms=[6, 6, 6]
            )
        },
    }
    assert judged(lab, workloads, 3) == {
        "steady CPU per event, storm": [(0.8, 0.85, "met"), (0.8, 0.85, "NOT MET")],
        "merger's CPU per record, 8 rings": [(0.4, 0.5, "met"), (8, 9, "NOT MET")],
        "merger's share of the CPU, storm": [(15, 21, "UNCLEAR"), None],
        "bytes per event, storm": [(1.1, 1.1, "NOT MET"), None],
        "four times the mappings: CPU to record": [(4, 4.5, "met"), None],
        "four times the mappings: CPU to read": [(6, 6, "NOT MET"), None],
        "events lost in any round, storm": [(0, 7, "NOT MET"), None],
        "workload's time, within noise, storm": [(1.15, 1.15, "NOT MET"), None],
        "speed of the merge alone, 8 rings": [(4, 3, "met"), (110, 80, "UNCLEAR")],
    }
    assert "4 of the 9 measured must-reach targets" in (lab.dir / "results.md").read_text()
    assert "80" in ElementTree.parse(lab.dir / "chart.svg").getroot().itertext()


@pytest.mark.parametrize(
    "ours, bound, verdict, confidence",
    [
        ([50, 50], 0.5, "UNCLEAR", "75%"),
        ([50, 50, 50, 50, 95], 0.95, "UNCLEAR", "97%"),
        ([50] * 7 + [80, 95], 0.8, "met", "98%"),
        ([50] * 7 + [91, 95], 0.91, "UNCLEAR", "98%"),
    ],
)
def test_a_pass_by_less_than_the_noise_is_no_pass(lab, ours, bound, verdict, confidence):
    rows = {"fastrec": dict(steady_cpu_ns=ours), "tuned": dict(steady_cpu_ns=[100] * len(ours))}
    assert judged(lab, {"storm": rows}, len(ours))["steady CPU per event, storm"][0] == (0.5, bound, verdict)
    assert f"with {confidence} confidence" in (lab.dir / "results.md").read_text()


def test_a_failed_trial_does_not_shift_the_pairs(lab):
    rows = {"fastrec": dict(steady_cpu_ns=[5, 10, 20, 40]), "tuned": dict(steady_cpu_ns=[None, 20, 40, 80])}
    assert judged(lab, {"storm": rows}, 4)["steady CPU per event, storm"][0] == (0.5, 0.5, "met")


def test_mistakes_and_failures_are_reported(lab):
    assert "give some of storm," in compare(lab, "-w", "strom", status=2).stderr
    assert "--rounds at least 1" in compare(lab, "-n", 0, status=2).stderr
    assert "none of those recorders" in compare(lab, "-w", "long", "-r", "perf", status=1).stderr
    (lab.dir / "empty.json").write_text("{}")
    assert "does not hold results" in compare(lab, "--load", "empty.json", status=1).stderr
    run = compare(lab, "--build", lab.dir, "-w", "merge8", "-n", 1, status=1)
    assert "FAILED: round 1, merge8" in run.stdout and not results_in(lab)["targets"]
