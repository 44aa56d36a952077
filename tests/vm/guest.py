"""The `kernel` fixture, which changes settings of the whole machine and so works only in the guest."""

import subprocess
from pathlib import Path

import pytest

# pytest offers the fixtures of a conftest.py only to the tests in its own folder.
from conftest import lab, programs, turn
from harness import require

CPUS = Path("/sys/devices/system/cpu")


class Kernel:
    def __init__(self):
        self.originals = {}
        self.modules = []

    def write(self, path, value):
        self.originals.setdefault(path, path.read_text())
        path.write_text(str(value))

    def sysctl(self, name, value):
        path = Path("/proc/sys", *name.split("."))
        require(path.exists(), f"a kernel with {name}")
        self.write(path, value)

    def set_online(self, cpu, online):
        self.write(CPUS / f"cpu{cpu}/online", int(online))

    def load(self, module):
        subprocess.run(["modprobe", "--first-time", module], check=True)
        self.modules.append(module)

    def restore(self):
        for path, value in self.originals.items():
            path.write_text(value)
        for module in self.modules:
            subprocess.run(["modprobe", "--remove", module], check=True)


@pytest.fixture
def kernel(lab):
    if "fastrec.guest" not in Path("/proc/cmdline").read_text().split():
        pytest.fail("this test takes CPUs offline or changes sysctls; run it with `make test-vm`")
    kernel = Kernel()
    yield kernel
    lab.close()
    kernel.restore()
