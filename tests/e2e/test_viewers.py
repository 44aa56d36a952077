"""What perf can do with perf record's files, it can do with ours. `make test-viewers` repeats this with other perfs."""

import re
from pathlib import Path

import pytest
from harness import PerfData, perf, perf_report, perf_script, require
from harness.machine import kernel_version, version_of
from harness.perfdata import COMPRESSED
from layouts import LAYOUTS, stack_dumps, view
from made_up_host import fastrec_for_any_cpus, large_host

MEMORY = ("-e", "cpu-clock", "-d", "-m", 8, "-c", 10**9)
FEATURE_CACHE, FEATURE_MEM_TOPOLOGY, FEATURE_BPF_PROG_INFO = 20, 22, 25
ABOUT_THE_MACHINE = re.compile(
    r"# (nrcpus avail|cpudesc|cpuid|total memory|sibling|CPU \d|node\d| L\d|memory nodes| +\d+ \[)|.*capabilities: \w+="
)


def machine_lines(path):
    """What `perf report --header-only -I` says of the machine, less what changes or has no fixed order."""
    lines = filter(ABOUT_THE_MACHINE.match, perf("report", "--force", "--header-only", "-I", "-i", path).splitlines())
    return sorted(re.sub(r"free = \d{4,}", "", line) for line in lines)


def record_with_both(lab, *wrapper):
    """Returns our file and perf record's."""
    theirs = lab.dir / "theirs.data"
    lab.run(*wrapper, *fastrec_for_any_cpus(lab), *MEMORY, "--", "true")
    view(lab, *wrapper, "perf", "record", "--no-buildid", "--no-bpf-event", "--per-thread", "-e", "cpu-clock", "-o", theirs, "true")
    return lab.data, theirs


def record_for_perf(lab, layout):
    path = LAYOUTS[layout](lab)
    if PerfData(path).is_compressed:
        require(re.search(r"zstd: \[ on", perf("version", "--build-options")), "a perf built with zstd")
    return path


def require_working_inject():
    if version_of(perf("--version")) < (5, 11):
        require(kernel_version() < (5, 11), "perf 5.11 or later, to inject into a newer kernel's file")


def samples_in(symbol, path):
    return sum(symbol in line for line in perf_script(path, "--hide-call-graph", "-F", "ip,sym"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_perf_reads_every_layout(lab, layout):
    path = record_for_perf(lab, layout)
    assert len(perf_script(path, "--hide-call-graph", "-F", "tid")) == PerfData(path).counts()["SAMPLE"]
    assert samples_in("spin_hot", path)
    assert re.search(r"spin_outer\n.*spin_hot", perf_report(path))
    sockets = re.findall(r"^ +[\d.]+% +(\S+)", perf_report(path, "--no-children", "-g", "none", "-s", "socket"), re.M)
    assert sockets and all(socket.isdigit() for socket in sockets)
    assert re.search(r"^# cpuid : \S", perf_report(path, "--header"), re.M)


@pytest.mark.parametrize("layout", ["plain", "compressed", "killed", "rotated"])
def test_perf_c2c_takes_a_memory_profile(lab, layout):
    path = record_for_perf(lab, layout)
    report = perf("c2c", "report", "--force", "--stdio", "-i", path, allow="No memory nodes|^Warning:")
    assert re.search(rf"Total records +: +{PerfData(path).counts()['SAMPLE']}\n", report)


@pytest.mark.root
def test_this_machine_is_described_as_by_perf_record(lab):
    ours, theirs = map(machine_lines, record_with_both(lab))
    assert ours == theirs and any("Socket ID" in line for line in ours)


@pytest.mark.root
@pytest.mark.program("unshare")
def test_a_large_host_is_described_as_by_perf_record(lab):
    host = large_host(lab)
    ours, theirs = map(machine_lines, record_with_both(lab, *host))
    assert ours == theirs
    assert {"# CPU 255: Core ID 63, Die ID 1, Socket ID 1", "# cpu pmu capabilities: branches=16"} <= set(ours)

    pipe = lab.run(*host, *fastrec_for_any_cpus(lab), *MEMORY, "-o", "-", "--", "true").stdout_path
    assert "# CPU 255: Core ID 63, Die ID 1, Socket ID 1" in perf_script(pipe, "--header", "-I")


@pytest.mark.root
@pytest.mark.program("unshare")
def test_a_pipe_from_a_host_without_dies_opens(lab):
    host = large_host(lab)
    for path in (lab.logs / "sys").glob("devices/system/cpu/cpu*/topology/die_*"):
        path.unlink()
    pipe = lab.run(*host, *fastrec_for_any_cpus(lab), *MEMORY, "-o", "-", "--", "true").stdout_path
    assert "# CPU 255: Core ID 63, Socket ID 1" in perf_script(pipe, "--header", "-I")


def test_no_record_is_newer_than_perf_5_4(lab):
    lab.record("-e", "cpu-clock", "--", "true")
    assert max(kind for kind, _ in PerfData(lab.data).blocks()) <= COMPRESSED


@pytest.mark.root
def test_bpf_programs_are_stored_for_perf_annotate(lab):
    program = lab.spawn(lab.workload("bpf_spin"), "stored")
    program.wait_for(lambda: program.stdout, "the program to load")
    require("_stored\t[bpf]" in Path("/proc/kallsyms").read_text(), "BPF programs that are compiled and listed")
    require(re.search(r" bpf: \[ on", perf("version", "--build-options")), "a perf built with libbpf")
    lab.record("-e", "cpu-clock", "--", "true")
    header = perf("report", "--header-only", "-i", lab.data)
    number = re.search(r"bpf_prog_info (\d+): bpf_prog_\w+_stored addr 0xf+\w+ size [1-9]", header)[1]
    records = perf("script", "--show-bpf-events", "-i", lab.data)
    assert re.search(rf"_stored\n(.*\n)*.*BPF_EVENT type 1, flags 0, id {number}\n", records)

    lab.record("-e", "cpu-clock", "--no-bpf-event", "--", "true")
    assert FEATURE_BPF_PROG_INFO not in PerfData(lab.data).features


def test_only_a_memory_profile_pays_for_listing_caches_and_memory_blocks(lab):
    lab.record("-e", "cpu-clock", "--", "true")
    assert not {FEATURE_CACHE, FEATURE_MEM_TOPOLOGY} & set(PerfData(lab.data).features)


@pytest.mark.parametrize("layout", ["plain", "unpacked", "killed"])
def test_perf_inject_adds_build_ids_and_keeps_the_samples(lab, layout):
    require_working_inject()
    path, injected = record_for_perf(lab, layout), lab.dir / "injected.data"
    perf("inject", "-b", "-i", path, "-o", injected)
    assert samples_in("spin_hot", injected) == samples_in("spin_hot", path) > 0
    assert re.search(rf"^[0-9a-f]{{40}} {lab.workload('spin')}$", perf("buildid-list", "-i", injected), re.M)


def test_cut_stack_dumps_unwind_before_and_after_perf_inject(lab):
    def whole_stacks(path):
        return sum(line.endswith(" main") for line in perf_script(path, "--no-inline", "-F", "ip,sym"))

    require_working_inject()
    path, injected = stack_dumps(lab), lab.dir / "injected.data"
    perf("inject", "-b", "-i", path, "-o", injected)
    assert whole_stacks(injected) == whole_stacks(path) > 0.9 * PerfData(path).counts()["SAMPLE"]


def test_perf_inject_names_generated_code(lab):
    require_working_inject()
    injected = lab.dir / "injected.data"
    lab.record("-e", "cpu-clock:u", "--", lab.workload("jit"), 100)
    perf("inject", "--jit", "-i", lab.data, "-o", injected, cwd=lab.dir)
    assert samples_in("generated_loop", lab.data) == 0
    assert samples_in("generated_loop", injected) > PerfData(lab.data).counts()["SAMPLE"] / 2
