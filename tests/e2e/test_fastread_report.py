"""fastread report: whose samples they are."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import perf_report
from made_up import CONTEXT_KERNEL, CONTEXT_USER, GUEST_KERNEL, KERNEL, NO_PID, MadeUp

TEXT = 0xFFFFFFFF81000000
MODULE = 0xFFFFFFFFC0000000
LIBRARY = """
void elsewhere(void);
static __attribute__((noinline)) void hidden(void) { elsewhere(); }
void method(void) __asm__("_ZN5space5Thing6methodEi");
void method(void) { hidden(); }
"""


def report(lab, *args, **options):
    return json.loads(lab.read("report", "--json", *args, **options).stdout)


def counts(found, *keys):
    total = Counter()
    for event in found["events"]:
        for row in event["rows"]:
            total[tuple(row[key] for key in keys)] += row["samples"]
    return total


def comparable(command, image, symbol):
    """perf 6.1 gives some stubs a neighbour's name, stretches _init past its section, and may not read the vdso.

    perf 6.12 calls the first stub .plt. Where perf reads /proc/kcore, it counts the modules as part of the kernel.
    """
    if image.startswith("[") and Path("/sys/module", image.strip("[]"), "sections").exists():
        image = "[kernel.kallsyms]"
    if not symbol or image == "[vdso]" or re.fullmatch(r"0x[0-9a-f]+|0+|_init|_fini|\.plt|.*@plt", symbol):
        symbol = None
    return command, image, symbol


def assert_agrees_with_perf(lab):
    ours, theirs = Counter(), Counter()
    for key, samples in counts(report(lab), "comm", "dso", "sym").items():
        ours[comparable(*key)] += samples
    flat = ["-n", "--no-children", "--no-group", "-g", "none", "-t", "\t", "--sort", "comm,dso,sym"]
    for line in perf_report(lab.data, *flat).splitlines():
        if line.strip() and not line.startswith("#"):
            _, samples, command, image, symbol = (field.strip() for field in line.split("\t"))
            theirs[comparable(command, image, symbol[4:])] += int(samples)
    assert ours == theirs
    return ours


@pytest.mark.root
@pytest.mark.parametrize("recorder", ["fastrec", "perf"])
def test_counts_agree_with_perf(lab, recorder):
    command = [lab.fastrec] if recorder == "fastrec" else ["perf", "record", "-N", "--no-bpf-event"]
    script = f"for i in 1 2 3; do {lab.workload('spin')} 15 & {lab.workload('calls')}; done; wait"
    lab.run(*command, "-g", "-e", "cpu-clock,page-faults/period=1/", "--", "sh", "-c", script)
    found = assert_agrees_with_perf(lab)
    assert found["calls", "calls", "calls_touch"] >= 3 and found["spin", "spin", "spin_hot"]
    assert any(image == "[kernel.kallsyms]" and symbol for _, image, symbol in found)

    stacks = [line.rsplit(" ", 1) for line in lab.read("report", "--folded").stdout.splitlines()]
    assert sum(int(samples) for _, samples in stacks) == found.total() and len(dict(stacks)) == len(stacks)
    assert any(re.fullmatch(r"cpu-clock\S*;spin;.*;main;spin_outer;spin_hot", stack) for stack, _ in stacks)


@pytest.mark.root
def test_a_group_that_reads_counters_counts_as_in_perf(lab):
    lab.record("-e", "{cpu-clock,task-clock}:S", "--", lab.workload("spin"), "20")
    assert_agrees_with_perf(lab)
    assert [event["name"] for event in report(lab)["events"]] == ["cpu-clock", "task-clock"]


def test_a_binary_with_another_build_id_is_not_used(lab):
    lab.require_user_recording()
    program = Path(shutil.copy(lab.workload("spin"), lab.dir / "program"))
    lab.record("-N", "-e", "cpu-clock:u", "--", program, "30")
    hot = counts(report(lab), "dso", "sym")["program", "spin_hot"]
    assert hot

    saved = lab.dir / "root" / program.relative_to("/")
    saved.parent.mkdir(parents=True)
    program.rename(saved)
    shutil.copy(lab.workload("storm"), program)
    found = counts(report(lab), "dso", "sym")
    assert [symbol for image, symbol in found if image == "program"] == [None] and found["program", None] >= hot
    assert f"in {program}: the file's build id differs" in lab.read("report").stdout
    assert counts(report(lab, "--symfs", "root"), "dso", "sym")["program", "spin_hot"] == hot


@pytest.mark.program("objcopy")
def test_debug_files_stubs_and_mangled_names(lab):
    library = lab.dir / "library.so"
    (lab.dir / "library.c").write_text(LIBRARY)
    lab.run("cc", "-shared", "-fPIC", "-Wl,--build-id", "-o", library, "library.c")
    listing = lab.run("objdump", "-dF", library).stdout
    offsets = dict(re.findall(r"^\w+ <(\S+)> \(File Offset: (\w+)\):", listing, re.MULTILINE))
    lab.run("objcopy", "--only-keep-debug", library, "library.debug")
    lab.run("objcopy", "--strip-all", "--add-gnu-debuglink=library.debug", library)

    made = MadeUp()
    made.map(7, 0x100000, 0x100000, library)
    for name in ("hidden", "_ZN5space5Thing6methodEi", "elsewhere@plt"):
        made.sample(7, 0x100000 + int(offsets[name], 16) + 1)
    made.write(lab.data)
    assert set(counts(report(lab), "sym")) == {("hidden",), ("space::Thing::method",), ("elsewhere@plt",)}
    shutil.copy(lab.workload("spin"), lab.dir / "library.debug")
    assert set(counts(report(lab), "sym")) == {(None,), ("space::Thing::method",), ("elsewhere@plt",)}


def test_kernel_modules_threads_and_the_unresolved_have_rows(lab):
    moved = 0x200000  # the kernel has booted again since, at another address
    listing = f"{TEXT + moved:x} T _text\n{TEXT + moved + 0x100:x} t idle\n{TEXT + moved + 0x200:x} T entry\n"
    (lab.dir / "kallsyms").write_text(listing + f"{MODULE + 0x10:x} t write_block\t[my_fs]\n")
    made = MadeUp()
    made.map(NO_PID, TEXT, 0x10000, "[kernel.kallsyms]_text", offset=TEXT)
    made.map(NO_PID, MODULE, 0x1000, "/lib/modules/1/my-fs.ko.xz")
    made.comm(9, "kworker/0:1")
    made.comm(7, "app")
    made.map(7, 0x400000, 0x1000, "/gone/app")
    made.sample(0, TEXT + 0x110, KERNEL)
    made.sample(9, MODULE + 0x20, KERNEL)
    made.sample(7, TEXT + 0x210, KERNEL, chain=[CONTEXT_KERNEL, TEXT + 0x210, CONTEXT_USER, 0x400010, TEXT + 0x210])
    made.sample(7, 0x400010)
    made.sample(7, TEXT + 0x110, GUEST_KERNEL)
    made.sample(8, 0x400010)
    made.lose(5)
    made.throttle()
    made.write(lab.data)

    found = report(lab, "--kallsyms", "kallsyms")
    assert set(counts(found, "comm", "dso", "sym", "mode")) == {
        ("swapper", "[kernel.kallsyms]", "idle", "kernel"),
        ("kworker/0:1", "[my_fs]", "write_block", "kernel"),
        ("app", "[kernel.kallsyms]", "entry", "kernel"),
        ("app", "app", None, "user"),
        ("app", "[guest]", None, "guest-kernel"),
        (":8", "[unknown]", None, "user"),
    }
    assert (found["unknown_command"], found["unknown_symbol"]) == (1, 3)
    folded = lab.read("report", "--folded", "--kallsyms", "kallsyms")
    assert "app;[unknown];[app];entry_[k] 1\n" in folded.stdout and "lost 5 samples" in folded.stderr

    text = lab.read("report", "--sort", "pid, cpu").stdout
    assert text.splitlines()[1] == "# Lost: 5 samples" and text.splitlines()[2].startswith("# Throttled: 1 time")
    assert "[kernel.kallsyms]: it is not the running kernel's" in text
    assert re.search(r"^ +50.00% +3  7:app +0$", text, re.MULTILINE)


def test_the_vdso_is_found(lab):
    lab.require_user_recording()
    lab.record("-e", "cpu-clock:u", "-F", "10000", "--", lab.workload("storm"), "-r", "1000000000", "1", "100000")
    found = report(lab)
    assert counts(found, "dso")["[vdso]",]
    reasons = {row["reason"] for row in found["unresolved"] if row["image"] == "[vdso]"}
    assert reasons <= {"no symbol covers the address"}  # only its exported functions have symbols


def test_names_are_escaped_everywhere(lab):
    name = b'\x1b[2J;"\n\xff\xc3\xa9'
    os.mkfifo(lab.dir / "fifo")
    made = MadeUp()
    made.comm(7, name)
    made.map(7, 0x1000, 0x1000, b"/" + name)
    made.map(7, 0x2000, 0x1000, lab.dir / "fifo")
    made.sample(7, 0x1000)
    made.sample(7, 0x2000)
    made.write(lab.data)
    for args in (["trace"], ["report"], ["report", "--folded"], ["report", "--json"]):
        text = lab.read(*args).stdout_path.read_bytes().decode()
        assert "é" in text and all(line.isprintable() for line in text.split("\n"))
    assert set(counts(report(lab), "comm")) == {(name.decode(errors="replace"),)}
    assert [line.count(";") for line in lab.read("report", "--folded").stdout.splitlines()] == [1, 1]
    assert "\x1b" not in lab.read("check", os.fsdecode(name), status=1).stderr


def test_ctrl_c_leaves_time_for_the_recorders_last_records(lab):
    made = MadeUp()
    for _ in range(3000):  # more than a pipe holds, so the reader is running once this is written
        made.sample(7, 0x1000)
    reader = lab.spawn(lab.fastread, "report", "--json", "-i", "-", stdin=subprocess.PIPE)
    reader.popen.stdin.write(made.data[:-8])
    reader.popen.stdin.flush()
    reader.signal(2)
    reader.popen.stdin.write(made.data[-8:])
    assert reader.go().wait() == 0 and json.loads(reader.stdout)["samples"] == 3000
