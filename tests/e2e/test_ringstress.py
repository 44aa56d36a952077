"""ringstress: the whole pipeline on rings in plain memory, and a check that can fail."""

import json
import resource
from collections import Counter

import pytest
from harness import ROOT, PerfData, perf_report, perf_script
from harness.machine import BUILD

STAGES = ("read_ns", "merge_ns", "compress_ns", "write_ns", "other_ns")
FINDINGS = ("missing", "extra", "altered", "retimed_rings", "out_of_order")


def ringstress(lab, arguments, **options):
    program = lab.programs.copy_of(BUILD / "ringstress")
    return lab.run(program, *arguments.split(), env={"TMPDIR": lab.dir}, **options)


def figures(lab, arguments, **options):
    return json.loads(ringstress(lab, f"--json {arguments}", **options).stdout)


def usual_descriptor_limit():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


@pytest.mark.parametrize(
    "arguments",
    [
        "--rings 1 --records 300k --ring-size 256K",
        "--rings 8 --records 300k --producers 3 --mix mixed",
        "--rings 256 --records 200k --mix callchain",
        "--rings 1024 --records 100k --producers 2",
        "--rings 8 --records 200k --skew 10ms --hot 80 --ring-size 256K --producers 2",
        "--rings 256 --idle 250 --records 50k --skew 2ms --rotate 50ms --rate 250k",
        "--rings 1024 --idle 1021 --records 300k",
        "--rings 3 --records 1k --size 64-65528 --ring-size 256K --level 0",
        "--rings 2 --records 3k --mix stack --level 3",
    ],
)
def test_verifies(lab, arguments):
    result = figures(lab, arguments, preexec_fn=usual_descriptor_limit)
    assert result["verified"] and not any(result[name] for name in FINDINGS)
    assert result["pipeline_ns"] == pytest.approx(sum(result[stage] for stage in STAGES), abs=0.01)
    assert all(result[stage] > 0 for stage in STAGES) and result["records_per_s"] > 0
    assert not list(lab.dir.iterdir())


@pytest.mark.parametrize("trigger", ["20ms --rate 200k", "40K"])
def test_rotated_files_hold_every_record_and_spare_idle_rings(lab, trigger):
    result = figures(lab, f"--rings 8 --idle 3 --records 40k --output out --rotate {trigger}")
    files = [PerfData(path) for path in sorted(lab.dir.glob("out.*"))]
    assert len(files) == result["files"] > 1
    cpus = Counter(sample.cpu for file in files for sample in file.samples())
    assert sum(cpus.values()) == 40000 and set(cpus) == {0, 1, 2, 3, 4}
    assert not any(file.steps_back() for file in files)


@pytest.mark.parametrize("mix", ["syscall", "mixed", "callchain", "stack"])
def test_perf_reads_the_output(lab, mix):
    result = figures(lab, f"--records 2000 --mix {mix} --output perf.data")
    names = perf_script(lab.data, "-F", "comm")
    assert len(names) == 2000 and all(name.strip().startswith("task") for name in names)
    assert "taska" in perf_report(lab.data, "--sort", "comm", "-g", "none")
    assert 3 < result["compression"] < 60, "a real recording shrinks about so much"


@pytest.mark.parametrize(
    "fault, found",
    [("missing", {"missing"}), ("doubled", {"extra", "altered"}), ("altered", {"altered"}), ("late", {"out_of_order"})],
)
def test_the_check_can_fail(lab, fault, found):
    result = figures(lab, f"--records 5000 --plant {fault}", status=1)
    assert not result["verified"]
    assert {name: result[name] for name in FINDINGS if result[name]} == dict.fromkeys(found, 1)


@pytest.mark.parametrize("arguments", ["zstd", "idle --rings 16 --idle 15", "heap --rings 256", "heap --rings 1"])
def test_a_comparison_is_the_ratio_of_its_two_figures(lab, arguments):
    result = figures(lab, f"--records 100k --compare {arguments}")
    over, under = ("reference_ns", "merge_ns") if "heap" in arguments else ("pipeline_ns", "reference_ns")
    assert result["verified"] and result["ratio"] == pytest.approx(result[over] / result[under], rel=0.01)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--rings 0", "--rings: 0 is out of range; give 1 to 1024"),
        ("--rings 1025", "give 1 to 1024"),
        ("--records many", "--records: "),
        ("--rings", "--rings needs a value"),
        ("--colour", "--colour is no option"),
        ("8", "'8' is no option"),
        ("--idle 8", "every ring would be idle"),
        ("--size 100", "multiples of 8"),
        ("--size 128-64", "rising"),
        ("--size 96 --mix mixed", "either --mix or --size"),
        ("--mix noise", "syscall, mixed, callchain, stack"),
        ("--skew 1s", "10ms"),
        ("--ring-size 300K", "power of two"),
        ("--rotate 1us", "at least 1ms"),
        ("--rings 2 --producers 3", "one producer"),
        ("--compare heap --skew 1ms", "leave out --skew"),
        ("--compare idle", "give --idle"),
    ],
)
def test_bad_values_are_refused(lab, arguments, message):
    run = ringstress(lab, arguments, status=2)
    assert message in run.stderr and len(run.stderr.splitlines()) == 1 and not run.stdout


def test_an_output_that_fails_is_reported(lab):
    assert "regular file" in ringstress(lab, "--output -", status=1).stderr
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    run = ringstress(lab, "--records 200k", status=1, preexec_fn=limit)
    assert "perf.data" in run.stderr and not run.stdout and not list(lab.dir.iterdir())


def test_text_and_help(lab):
    assert "--rings" in lab.run(ROOT / "bench/ringstress", "--help").stdout
    text = ringstress(lab, "--records 1000").stdout
    assert all(word in text for word in ("records/s", "read", "merge", "compress", "write", "io_uring", "verified: "))
