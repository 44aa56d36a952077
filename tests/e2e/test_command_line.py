"""Flags: the lines that perf's callers pass, what is refused, and the help, manual and completion."""

import re
import subprocess
from collections import namedtuple

import pytest
from harness import ROOT, PerfData, perf, perf_script
from harness.perfdata import FEATURE_COMPRESSED

Flag = namedtuple("Flag", "letter name value standing help")
PRECIOUS = b"an earlier recording"
TRACEPOINTS = pytest.mark.tracefs
ROOT_ONLY = pytest.mark.root


def table(lab):
    return [Flag(*line.split("\t")) for line in lab.record("--list-options").stdout.splitlines()]


def heading(flag):
    """As the help and the manual write it."""
    names = ", ".join(name for name in (flag.letter, flag.name) if name != "-")
    if flag.value.startswith("["):
        return f"{names}[={flag.value[1:]}"
    return names if flag.value == "-" else f"{names} {flag.value}"


def line(text, *marks):
    return pytest.param([word.replace("~", " ") for word in text.split()], marks=marks, id=text)


@pytest.mark.parametrize(
    "args",
    [
        line("-F 997 --call-graph dwarf,16384 -g"),
        line("-o perf.data --call-graph dwarf,8192 --aio -z --sample-cpu --mmap-pages 16M", ROOT_ONLY),
        line("--all-cpus --switch-events --event sched:sched_switch", TRACEPOINTS),
        line("--freq 1000 --event cpu-clock,task-clock --output perf.data"),
        line("-F~1000 -e~cpu-clock,task-clock"),
        line("-F 999 -ag --kernel-callchains -T --", ROOT_ONLY),
        line("-c 1 -e faults/max-stack=5/ -g"),
        line("-a -R -m 1024 -c 1 -e sched:sched_switch --filter common_pid~!=~1 -e sched:sched_wakeup", TRACEPOINTS),
        line("-R -m 1024 -c 1 --synth task -e sched:sched_process_exec --call-graph fp,8", TRACEPOINTS),
        line("-R -m 1024 -c 1 -e raw_syscalls:sys_enter,raw_syscalls:sys_exit --filter id~!=~0", TRACEPOINTS),
        line("--threads --aio=2 -NB --no-bpf-event --tail-synthesize --affinity=sys -k 1 -Pd --outp perf.data"),
        line("--per-thread -c 100000 --intr-regs=sp --no-buffering --mmap-flush 1M"),
        line("-aB --synth=cgroup --all-cgroups -e cpu-clock,cs --threads=cpu --no-synth", ROOT_ONLY),
        line("-e {cpu-clock,cpu-clock}:Su --running-time -s"),
        line("--latency --data-mmap --sample-mem-info --no-buildid-mmap --debuginfod --vmlinux vmlinux"),
        line("--no-timestamp --buildid-cache --no-threads --no-aio --no-kcore -e software/cpu-clock,time=0/X"),
        line("-e faults -c 1 -d --data-page-size --code-page-size --transaction"),
        line("-r 1 --namespaces --all-cgroups --phys-data -W -I --user-regs --buildid-mmap", ROOT_ONLY),
    ],
)
def test_lines_of_perfs_callers(lab, args):
    lab.require_user_recording()
    lab.record(*args, lab.workload("spin"), 30)
    assert any(row.split()[0] == "spin" for row in perf_script(lab.data, "-F", "comm"))


@pytest.mark.root
def test_line_of_a_continuous_profiler(lab):
    target = lab.spawn(lab.workload("spin"), 0)
    args = "-F 999 -g -o F --switch-output=60s,signal --switch-max-files=1 -m 129 -k 1 --pid".split()
    recorder = lab.start(*args, f"{target.pid},{target.pid}")
    first = recorder.rotate()
    second = recorder.rotate()
    recorder.wait_for(lambda: not first.exists(), "the older file to go")
    assert PerfData(second).note.sequence == 1
    assert "256 pages" in recorder.stop().stderr


@pytest.mark.parametrize(
    "flags, compressed",
    [
        ("-g", False),
        ("-R --timestamp-filename", False),
        ("--control fd:0", False),
        ("-z", True),
        ("--switch-output", True),
        ("--switch-raw-size=1G", True),
        ("--switch-max-bytes=1G", True),
        ("--switch-output-event=cs", True),
        ("--overwrite", True),
        ("-e cpu-clock/overwrite/", True),
        ("--call-graph dwarf", False),
        ("--call-graph dwarf --no-unwind", True),
        ("-e cpu-clock/call-graph=dwarf/ --no-unwind", True),
        ("--call-graph dwarf --no-unwind --no-compress", False),
        ("--switch-output -z0", False),
        pytest.param("-e cpu-clock,sched:sched_switch", True, marks=TRACEPOINTS),
        pytest.param("-e bpf-output", True, marks=ROOT_ONLY),
    ],
)
def test_only_volume_is_compressed_unasked(lab, flags, compressed):
    lab.require_user_recording()
    lab.record(*flags.split(), lab.workload("spin"), 10, stdin=subprocess.PIPE)
    files = [PerfData(path) for path in lab.dir.glob("perf.data*")]
    assert {FEATURE_COMPRESSED in data.features for data in files} == {compressed}
    assert any(data.is_compressed for data in files) == compressed  # the last file may have nothing to compress


def test_flags_reach_the_events(lab):
    lab.require_user_recording()
    lab.record("-gF1.5kHz", "--sample-cpu", "-k", "raw", "--no-compress", "-i", lab.workload("spin"), 10)
    first = perf("evlist", "-v", "--force", "-i", lab.data).splitlines()[0]
    assert all(part in first for part in ("sample_freq }: 1500", "CALLCHAIN", "CPU", "clockid: 4")), first
    assert "inherit" not in first and not PerfData(lab.data).is_compressed


@pytest.mark.parametrize(
    "text, status, words",
    [
        ("--bogus true", 129, "--bogus"),
        ("-e no-such-event true", 129, "no-such-event"),
        ("--control fifo:missing true", 129, "mkfifo"),
        ("--control fifo:perf.data true", 129, "not a fifo"),
        ("--control fd:3 true", 129, "descriptor 3"),
        ("--max-size 100 true", 129, "100B or 100M"),
        ("-o missing/perf.data true", 255, "missing"),
        ("--stats-json missing/stats.json true", 255, "missing/stats.json"),
        ("no-such-command", 255, "no-such-command"),
        ("./perf.data", 255, "Permission denied"),
        ("/tmp", 255, "directory"),
        ("--switch-output 30s", 255, "--switch-output=30s"),
        ("--switch-output=30 true", 234, "30s (a time) or 30M (a size)"),
        ("-o - --switch-output=300K true", 234, "needs files"),
        ("--stats-json ./perf.data true", 234, "overwrite the recording"),
        ("-F 99 -c 1 true", 234, "-c"),
        ("-F 1000M --strict-freq true", 234, "max_sample_rate"),
        ("-p 2147483647", 244, "2147483647"),
        ("-C 8000 true", 237, "8000"),
        pytest.param("-e sched:no_such_tracepoint true", 129, "no_such_tracepoint", marks=TRACEPOINTS),
        pytest.param("-e instructions true", 255, "instructions", marks=pytest.mark.no_pmu),
        pytest.param("-b true", 255, "branch", marks=pytest.mark.no_pmu),
    ],
)
def test_an_error_is_one_message_and_changes_nothing(lab, text, status, words):
    lab.require_user_recording()
    lab.data.write_bytes(PRECIOUS)
    result = lab.record("-q", *text.split(), status=status)
    assert result.returncode == status and result.stdout == ""
    assert result.stderr.count("\n") == 1 and words in result.stderr
    assert list(lab.dir.iterdir()) == [lab.data] and lab.data.read_bytes() == PRECIOUS


def test_a_script_that_cannot_run_is_found_out_first(lab):
    script = lab.dir / "script"
    script.write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    script.chmod(0o755)
    assert "CRLF" in lab.record(script, status=255).stderr
    assert not lab.data.exists()


def test_refused_flags_give_their_reason(lab):
    refused = [flag for flag in table(lab) if flag.standing == "refused"]
    names = "group snapshot aux-sample kcore clang-path clang-opt setup-filter"
    assert [flag.name[2:] for flag in refused] == names.split()
    for flag in refused:
        assert lab.record(flag.name, status=129).stderr == f"fastrec: {flag.name} is not supported: {flag.help}\n"


@pytest.mark.program("perf")
def test_every_flag_of_perf_record_is_known(lab):
    usage = lab.run("perf", "record", "-h", status=None)
    rows = re.findall(r"^    (?:(-\w)(?:, )?|    )(--[\w-]+)?", usage.stdout + usage.stderr, re.MULTILINE)
    theirs = {(letter or "-", name or "-") for letter, name in rows if letter or name}
    assert len(theirs) > 60
    assert theirs <= {(flag.letter, flag.name) for flag in table(lab)}


def test_help_and_manual_match_the_table(lab):
    flags = table(lab)
    rows = re.findall(r"^ {2,6}(-\S+(?: \S+)*)\s+(.*)", lab.record("--help").stdout, re.MULTILINE)
    assert rows == [(heading(flag), flag.help) for flag in flags]

    manual = re.sub(r"\\f[IP]", "", (ROOT / "man/fastrec.1").read_text()).replace("\\-", "-")
    sections = dict(section.split("\n", 1) for section in manual.split("\n.SH ")[1:])
    titles = {"works": "OPTIONS", "needless": "FLAGS WITH NOTHING TO DO", "refused": "REFUSED FLAGS"}
    for standing, title in titles.items():
        entries = re.findall(r"^\.T[PQ]\n\.B (.*)", sections[title], re.MULTILINE)
        assert entries == [heading(flag) for flag in flags if flag.standing == standing]

    guide = (ROOT / "docs/coming-from-perf.md").read_text()
    for flag in flags:
        assert flag.standing == "works" or f"`{flag.name}`" in guide or f"`{flag.letter}`" in guide, flag


def test_version_and_dry_run_record_nothing(lab):
    assert re.fullmatch(r"fastrec \d+\.\d+\.\d+\n", lab.record("--version").stdout)
    lab.record("--dry-run", "-e", "cs", "touch", "ran")
    lab.record("--dry-run", "-e", "no-such-event", status=129)
    assert not list(lab.dir.iterdir())


@pytest.mark.program("bash")
@pytest.mark.parametrize(
    "typed, offers",
    [
        ("--switch-max", ["--switch-max-files", "--switch-max-bytes", "--switch-max-all-runs"]),
        ("--kco", []),
        ("-a --call-graph d", ["dwarf"]),
        ("--affinity=n", ["node"]),
        ("-age cs,task-c", ["cs,task-clock"]),
        ("-F99 --vers", ["--version"]),
        ("ls --vers", []),
        pytest.param("-e sched:sched_process_fo", ["sched_process_fork"], marks=TRACEPOINTS),
    ],
)
def test_completion(lab, typed, offers):
    script = '. "$1"; COMP_LINE="fastrec $3"; COMP_POINT=${#COMP_LINE}; _fastrec "$2" "$4"; echo "${COMPREPLY[@]}"'
    last_word = re.split("[ =:]", typed)[-1]
    result = lab.run("bash", "-c", script, "bash", ROOT / "completion/fastrec", lab.fastrec, typed, last_word)
    assert (result.stdout.split(), result.stderr) == (offers, "")


@pytest.mark.parametrize("flag, remedy", [("--switch-max-files=3", "--switch-output"), ("-D-1", "--control")])
def test_what_perf_takes_in_vain_is_taken_with_a_warning(lab, flag, remedy):
    assert f"; add {remedy}" in lab.record(flag, "true").stderr
    assert lab.data.exists()


def test_rotation_writes_files_even_if_standard_output_is_a_pipe(lab):
    recorder = lab.record("--switch-output", "true", stdout=subprocess.PIPE)
    assert recorder.popen.stdout.read() == b"" and len(list(lab.dir.glob("perf.data.2*"))) == 1
