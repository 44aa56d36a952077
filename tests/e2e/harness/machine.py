"""The build under test, what this machine can do, and how long to wait for it."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("FASTREC_BUILD", "build")
VARIANT = os.environ.get("FASTREC_VARIANT", "")
SANITIZED = bool(VARIANT)
TIME_SCALE = float(os.environ.get("FASTREC_TIME_SCALE", "1"))
TRACEFS = Path("/sys/kernel/tracing")
PATIENCE_SECONDS = 60


def scaled(seconds):
    return seconds * TIME_SCALE


def wait_until(condition, what="a condition", timeout=PATIENCE_SECONDS):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + scaled(timeout)
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {scaled(timeout):g} s for {what}"
        time.sleep(scaled(0.005))
    return value


def is_root():
    return os.geteuid() == 0


def require(condition, what):
    """Skips for want of a privilege or a program. Root in CI can have both, so there it fails."""
    if condition:
        return
    if is_root() and os.environ.get("CI") == "true":
        pytest.fail(f"needs {what}, and CI may skip only for missing hardware")
    pytest.skip(f"needs {what}")


def lacks_hardware(what):
    """Skips, in CI too."""
    pytest.skip(f"needs {what}")


def has_pmu():
    devices = Path("/sys/bus/event_source/devices")
    return any(any(devices.glob(f"*/events/{name}")) for name in ("cpu-cycles", "cpu_cycles"))


def mount_tracefs():
    """Returns whether tracefs can be read, after mounting it if it is absent."""
    if is_root() and not os.access(TRACEFS / "events", os.R_OK):
        subprocess.run(["mount", "-t", "tracefs", "nodev", TRACEFS], check=False)
    return os.access(TRACEFS / "events", os.R_OK)


def paranoid_level():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def version_of(text):
    return tuple(map(int, re.search(r"(\d+)\.(\d+)", text).groups()))


def kernel_version():
    return version_of(os.uname().release)
