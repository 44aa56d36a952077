"""The `lab` and `cgroup` fixtures, and the markers that pyproject.toml lists."""

import fcntl
import os
import shutil
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import machine, require, wait_until
from harness.lab import Lab, Programs
from harness.perf import OUR_PROGRAMS
from harness.process import prepare_signals


def pytest_configure():
    machine.mount_tracefs()
    prepare_signals()


def pytest_collection_modifyitems(items):
    """Exclusive tests go last, so that other tests seldom wait for them."""
    items.sort(key=lambda item: item.get_closest_marker("exclusive") is not None)


def pytest_runtest_setup(item):
    for marker in item.iter_markers():
        if marker.name in ("root", "tracefs"):
            machine.require(machine.is_root(), "root")
        if marker.name == "tracefs":
            machine.require(machine.mount_tracefs(), "tracefs")
        elif marker.name == "program":
            machine.require(shutil.which(marker.args[0]), marker.args[0])
        elif marker.name == "pmu" and not machine.has_pmu():
            machine.lacks_hardware("hardware counters")
        elif marker.name == "no_pmu" and machine.has_pmu():
            machine.lacks_hardware("a machine without hardware counters")
        elif marker.name == "cpus" and len(os.sched_getaffinity(0)) < marker.args[0]:
            machine.lacks_hardware(f"{marker.args[0]} CPUs")


@contextmanager
def public_folder(prefix):
    """Unlike pytest's own folders, one that an ordinary user can reach. FASTREC_KEEP=1 keeps it."""
    folder = Path(tempfile.mkdtemp(prefix=prefix))
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        if not os.environ.get("FASTREC_KEEP"):
            shutil.rmtree(folder)


@pytest.fixture(scope="session")
def programs():
    with public_folder(OUR_PROGRAMS) as folder:
        yield Programs(folder)


@pytest.fixture(autouse=True)
def turn(request, tmp_path_factory):
    """Keeps the run's other workers out while an exclusive test runs. The gate stops them from starving it."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    with open(shared / "machine.lock", "w") as lock:
        with open(shared / "gate.lock", "w") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            fcntl.flock(lock, fcntl.LOCK_EX if request.node.get_closest_marker("exclusive") else fcntl.LOCK_SH)
        yield


@pytest.fixture
def lab(programs, turn):
    with public_folder("fastrec-test-") as folder:
        lab = Lab(folder, programs)
        yield lab
        lab.close()


@pytest.fixture
def cgroup(lab):
    """A cgroup of the test's own, with an empty one `below` it."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [Path(mount[1]) for mount in mounts if mount[2] == "cgroup2" and os.access(mount[1], os.W_OK)]
    require(roots, "a writable cgroup2 mount")
    folder = roots[0] / f"fastrec-test-{uuid.uuid4().hex}"
    (folder / "below").mkdir(parents=True)
    yield folder
    lab.close()
    wait_until(lambda: "populated 0" in (folder / "cgroup.events").read_text(), "the cgroup to empty")
    (folder / "below").rmdir()
    folder.rmdir()
