"""Names that last: over a thousand files, through a flood of mappings, and when a program moves its code."""

import ctypes
import os
import signal
import subprocess
from types import SimpleNamespace

import pytest

from harness import SANITIZED
from harness.naming import let_run
from made_up import CONTEXT_USER, MadeUpRotated
from toolchain import BASE, build, build_id, names, place_of, report, rows

FORK_OF_A_SCAN = 1 << 13
PR_SET_THP_DISABLE = 41
HOT = """
__attribute__((noinline, section(".hot"))) void hot_loop(void) { for (volatile int i = 0; i < 1000000; i++); }
__asm__(".section .hot,\\"ax\\"\\n.subsection 1\\n.balign 65536\\n.skip 65536\\n.text");
"""
MOVER = """
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define SIZE 65536
static char copy[SIZE];
int main(int argc, char **argv) {
    void *library = dlopen(argc > 1 ? argv[1] : NULL, RTLD_NOW);
    void (*code)(void) = dlsym(library, "hot_loop");
    void *text = (void *)((uintptr_t)code & -SIZE);
    memcpy(copy, text, SIZE);
    dlclose(library);
    mmap(text, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    memcpy(text, copy, SIZE);
    __builtin___clear_cache(text, (char *)text + SIZE);
    mprotect(text, SIZE, PROT_READ | PROT_EXEC);
    printf("moved %d\\n", getpid());
    fflush(stdout);
    for (;;) code();
}
"""


def refuse_huge_pages():
    """Where they are always on, the place of the heap decides whether one more is touched, which adds 2 MiB."""
    assert ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0


def peak_kib(lab, *args):
    """The reader is the child of a small program, as a process starts with its parent's peak."""
    done = lab.run("time", "-f", "%M", lab.fastread, *args, preexec_fn=refuse_huge_pages)
    return int(done.stderr.split()[-1]), done.stdout


@pytest.mark.program("time")
def test_a_thousand_files_of_short_processes_are_named_in_flat_memory(lab):
    """A file is a second. It opens with those that exited in the one before, and its own are called from JIT code."""
    program = build(lab, "app", "work")
    key, place = build_id(lab, program), place_of(lab, program, "work")
    files = []
    for sequence in range(1000):
        made = MadeUpRotated(sequence, 5)
        first = 5_000_000 + 100 * sequence
        for pid in range(first - 100, first):
            made.fork(pid, FORK_OF_A_SCAN)
        for pid in range(first, first + 100):
            made.fork(pid)
            made.comm(pid, "short")
            made.map(pid, BASE, BASE, program, build_id=key)
            made.map(pid, 0x5000, 0x1000, "//anon")
            made.sample(pid, place, chain=[CONTEXT_USER, place, 0x5010])
        files.append(made.write(lab.dir / str(sequence), is_last=sequence == 999))
    lab.read("unpack", "-o", "joined", *files)
    for command in (["report"], ["trace"]):
        few, _ = peak_kib(lab, *command, *files[:50])
        for inputs in (files, ["joined"]):
            peak, text = peak_kib(lab, *command, *inputs)
            assert peak < few + 2048 or SANITIZED, (command, len(inputs))
            assert " 100000  short    app      [.] work\n" in text or text.count("\twork+0x0 (app)\n") == 100_000


@pytest.mark.parametrize("kind, options", [("anon", []), ("file", []), ("anon", ["-N"]), ("file", ["-B"])])
def test_a_hot_mapping_outlasts_more_short_lived_ones_than_a_process_may_have(lab, kind, options):
    lab.require_user_recording()
    command = [lab.workload("remapper"), kind, 70_000]
    recorder = lab.start("--switch-output", *options, "-e", "cpu-clock:u", "--", *command, stdin=subprocess.PIPE)
    for lines in (1, 2):
        recorder.wait_for(lambda: recorder.stdout.count("\n") == lines, "the workload to wait")
        recorder.rotate()
        recorder.popen.stdin.write(b"\n")
        recorder.popen.stdin.flush()
    recorder.wait()
    files = recorder.rotated()
    for inputs in (files, files[-1:]):
        found = rows(report(lab, "--sort", "dso", *inputs))
        assert "[unknown]" not in [row["dso"] for row in found]
    assert found[0]["dso"].startswith("[JIT]" if kind == "anon" else "remapper")


def build_mover(lab, *flags):
    (lab.dir / "hot.c").write_text(HOT)
    (lab.dir / "mover.c").write_text(MOVER)
    lab.run("cc", "-O1", "-shared", "-fPIC", "-o", "plugin", "hot.c")
    lab.run("cc", "-O1", "-rdynamic", *flags, "-o", "mover", "mover.c", "hot.c", "-ldl")
    return lab.dir / "mover"


def record_mover(lab, *args):
    """Returns the files from before and after a rotation."""
    recorder = lab.start("--switch-output", "-e", "cpu-clock:u", *args)
    recorder.wait_for(lambda: "\n" in recorder.stdout, "the code to move")
    mover = SimpleNamespace(pid=int(recorder.stdout.split()[1]))
    let_run(mover)
    recorder.rotate()
    let_run(mover)
    os.kill(mover.pid, signal.SIGKILL)
    recorder.wait()
    return recorder.rotated()


@pytest.mark.parametrize("options, flags", [([], ["-pie", "-fPIE"]), (["-d"], ["-no-pie"])])
def test_a_programs_code_keeps_its_names_in_anonymous_memory(lab, options, flags):
    lab.require_user_recording()
    program = build_mover(lab, *flags)
    files = record_mover(lab, *options, "--", program)
    program.unlink()
    assert [names(lab, path).most_common(1)[0][0] for path in files] == ["hot_loop", "hot_loop"]


def test_code_that_moved_before_the_recording_has_its_names(lab):
    lab.require_user_recording()
    mover = lab.spawn(build_mover(lab))
    mover.wait_for(lambda: "moved" in mover.stdout, "the code to move")
    recorder = lab.start("-e", "cpu-clock:u", "-p", mover.pid)
    let_run(mover)
    recorder.stop()
    assert names(lab).most_common(1)[0][0] == "hot_loop"


def test_jit_code_gets_no_names_from_an_unloaded_library(lab):
    lab.require_user_recording()
    for path in record_mover(lab, "--", build_mover(lab), "./plugin"):
        assert rows(report(lab, path))[0]["dso"].startswith("[JIT]") and "hot_loop" not in names(lab, path)
