"""A real suspend to RAM. It resets the devices that share the host's files, so this guest has all it needs in memory."""

import os
import re
import shutil
import tarfile
from collections import Counter
from datetime import datetime, timezone
from pathlib import Path

from conftest import lab, programs, turn

CPUS = 4


def make_initramfs(lab):
    tree = lab.logs / "tree"
    (tree / "bin").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("init"), tree)
    for program in (shutil.which("busybox"), lab.fastrec, lab.workload("storm")):
        shutil.copy(program, tree / "bin")
        for library in re.findall(r"/\S+(?= \()", lab.run("ldd", program, status=None).stdout):
            (tree / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, tree / library[1:])
    lab.run("sh", "-c", "find . | cpio --quiet --create --format=newc --owner=0:0 >../initramfs", cwd=tree)
    return lab.logs / "initramfs"


def run_guest(lab):
    machine = f"-nodefaults -no-user-config -no-reboot -display none -accel tcg -cpu Nehalem -smp {CPUS} -m 512M -nic none"
    kernel = ("-kernel", os.environ["VM_VMLINUZ"], "-initrd", make_initramfs(lab), "-append", "console=ttyS0 quiet panic=-1")
    lab.run("qemu-system-x86_64", *machine.split(), *kernel, "-serial", "stdio", "-serial", "file:out.tar", timeout=600)
    with tarfile.open(lab.dir / "out.tar") as files:
        files.extractall(lab.dir)


def calls_by_cpu(lab, *args):
    return Counter(map(int, re.findall(r"\[(\d+)\] .* lseek\(", lab.read("trace", *args).stdout)))


def test_every_cpu_is_recorded_before_and_after_a_suspend_with_the_right_dates(lab):
    run_guest(lab)
    assert (lab.dir / "suspends").read_text() == "1\n"
    assert "the machine was suspended" in (lab.dir / "stderr").read_text()
    assert calls_by_cpu(lab) == dict.fromkeys(range(CPUS), 1700)

    woken = datetime.fromtimestamp(int((lab.dir / "after").read_text()), timezone.utc).isoformat()
    assert calls_by_cpu(lab, "--until", woken) == dict.fromkeys(range(CPUS), 1000)
    assert calls_by_cpu(lab, "--since", woken) == dict.fromkeys(range(CPUS), 700)
