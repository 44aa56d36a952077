"""A scan of /proc that runs out of descriptors says so once, and makes up for it when it can."""

import errno
import os
import re

import pytest
from harness import PerfData, wait_until
from harness.machine import BUILD

MAPS = "/proc/*/task/*/maps"


class Shortage:
    """Records while every open of the matching paths fails, until end()."""

    def __init__(self, lab, paths, code, *args):
        self.log, self.mark = lab.logs / "faults", lab.logs / "ended"
        env = {"FAULT": f"open 1 {code} 1", "FAULT_LOG": self.log, "FAULT_PATHS": paths, "FAULT_UNTIL": self.mark}
        faulty = lab.programs.copy_of(BUILD / "asan" / "fastrec-faulty")
        in_its_place = ("sh", "-c", f'shift; exec {faulty} "$@"', "sh")
        self.recorder = lab.start("-e", "cpu-clock", "--switch-output", *args, wrapper=in_its_place, env=env)

    def end(self):
        self.mark.touch()

    def newest_paths(self, pid):
        return {record.filename for record in PerfData(self.recorder.rotate()).records("MMAP", "MMAP2")
                if record.pid % 2**32 == pid}  # fmt: skip

    def warnings(self):
        self.recorder.stop()
        return re.findall("^fastrec: warning: (.*)", self.recorder.stderr, re.MULTILINE)


@pytest.mark.parametrize("code, remedy", [(errno.EMFILE, "ulimit -n"), (errno.ENFILE, "fs.file-max")])
def test_a_target_is_named_once_descriptors_are_back(lab, code, remedy):
    storm = lab.hold("storm", 1, 1)
    shortage = Shortage(lab, MAPS, code, "-p", storm.pid)
    wait_until(lambda: shortage.log.read_text().count("\n") >= 2, "a second try")
    assert not shortage.newest_paths(storm.pid)
    shortage.end()
    wait_until(lambda: str(lab.workload("storm")) in shortage.newest_paths(storm.pid), "the target's mappings")
    [warning] = [text for text in shortage.warnings() if "/proc" in text]
    assert re.fullmatch(f"cannot read all of /proc: .*too many open files, so .*; raise .?{remedy}.?", warning)


@pytest.mark.root
def test_the_kernel_is_mapped_once_descriptors_are_back(lab):
    shortage = Shortage(lab, "/proc/kallsyms", errno.EMFILE, "-p", lab.hold("storm", 1, 1).pid)
    shortage.end()
    wait_until(lambda: "[kernel.kallsyms]_text" in shortage.newest_paths(2**32 - 1), "the kernel's mapping")
    warnings = "\n".join(shortage.warnings())
    assert warnings.count("too many open files") == 1 and "kptr_restrict" not in warnings


@pytest.mark.root
def test_processes_are_listed_once_descriptors_are_back(lab):
    shortage = Shortage(lab, "/proc", errno.EMFILE, "-a")
    shortage.end()
    wait_until(lambda: shortage.newest_paths(os.getpid()), "this process's mappings")
    assert "\n".join(shortage.warnings()).count("too many open files") == 1


def test_build_ids_that_cannot_be_read_are_warned_of(lab):
    shortage = Shortage(lab, "/proc/*/map_files/*", errno.EMFILE, "-p", lab.hold("storm", 1, 1).pid)
    wait_until(lambda: shortage.recorder.rotate() and "build id" in shortage.recorder.stderr, "the warning")
    assert "\n".join(shortage.warnings()).count("too many open files") == 1


@pytest.mark.parametrize(
    "paths, flag", [("/proc/*/task", "-p"), ("/proc/*/task/*/status", "-t"), ("/proc", "-u"), ("/proc/*/mounts", "-G")]
)
def test_a_target_that_cannot_be_looked_up_is_not_said_to_be_missing(lab, paths, flag):
    target = os.getuid() if flag == "-u" else lab.hold("storm", 1, 1).pid
    env = {"FAULT": f"open 1 {errno.EMFILE} 1", "FAULT_LOG": lab.logs / "faults", "FAULT_PATHS": paths}
    faulty = lab.programs.copy_of(BUILD / "asan" / "fastrec-faulty")
    failed = lab.run(faulty, "-e", "cpu-clock", flag, target, env=env, status=255)
    assert re.fullmatch("fastrec: cannot read .*: too many open files; raise `ulimit -n`\n", failed.stderr)
