"""The Debian package and its unit, in a guest whose process 1 is systemd. `make test-service` runs them."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import ROOT, perf, wait_until
from harness.machine import BUILD
from pyroscope import Pyroscope

STATE = Path("/var/lib/fastrec")
DROP_IN = Path("/etc/systemd/system/fastrec.service.d/override.conf")
STACK = "main;spin_outer;spin_hot"
CAP_SYS_ADMIN = 21


class Service:
    def __init__(self, lab):
        self.lab = lab

    def __call__(self, *verb):
        return self.lab.run("systemctl", *verb, "fastrec").stdout.strip()

    def __getitem__(self, name):
        return self("show", "--value", "--property", name)

    def edit(self, text):
        DROP_IN.parent.mkdir(exist_ok=True)
        DROP_IN.write_text(text)
        self.lab.run("systemctl", "daemon-reload")

    def journal(self):
        self.lab.run("journalctl", "--sync")
        return self.lab.run("journalctl", "--output=cat", f"_SYSTEMD_INVOCATION_ID={self['InvocationID']}").stdout

    def files(self):
        return sorted(STATE.glob("perf.data.[0-9]*"))

    def rotate(self):
        count = len(self.files())
        self("reload")
        wait_until(lambda: len(self.files()) > count, "a finished file")

    def wait_for_the_store(self):
        """A file is finished without waiting for its binaries to be copied."""
        notes = self.lab.run("readelf", "--notes", self.lab.workload("spin")).stdout
        build_id = re.search(r"Build ID: (\w+)", notes)[1]
        wait_until((STATE / ".debug/.build-id" / build_id[:2] / build_id[2:] / "elf").exists, "the program to be in the store")

    def check_it_is_content(self):
        assert not re.search("warning|error|cannot", self.journal(), re.IGNORECASE)

    def stacks(self, *args):
        return self.lab.run("fastread", "report", "-i", STATE, "--folded", *args).stdout


@pytest.fixture
def service(lab, kernel):
    (package,) = BUILD.glob("fastrec_*.deb")
    service = Service(lab)
    # The guest would take minutes to read the host's list of packages.
    dpkg = ("dpkg", "--admindir", lab.dir, "--force-depends")
    lab.run(*dpkg, "--install", package)
    yield service
    print(service.journal())
    lab.run(*dpkg, "--purge", "fastrec")
    assert service["MainPID"] == "0"
    for folder in (STATE, DROP_IN.parent):
        shutil.rmtree(folder, ignore_errors=True)


def run_as_a_service(lab, name, *properties):
    """Runs a program from a private home folder. Returns a function that deletes it, as a deploy would."""
    home = Path("/home", name)
    home.mkdir(mode=0o700)
    program = shutil.copy(lab.workload("spin"), home / name)
    shutil.chown(home, "nobody")
    lab.run("systemd-run", "--wait", f"--unit={name}", "--uid=nobody", *(f"--property={each}" for each in properties), program, 1000)
    return lambda: shutil.rmtree(home)


@pytest.mark.parametrize("level", [2, 3])
def test_the_sandbox_lets_names_outlive_a_deploy(lab, kernel, service, level):
    kernel.sysctl("kernel.perf_event_paranoid", level)
    service("enable", "--now")
    status = Path("/proc", service["MainPID"], "status").read_text()
    assert re.search(r"Seccomp:\s2", status)
    assert bool(int(re.search(r"CapPrm:\s(\w+)", status)[1], 16) >> CAP_SYS_ADMIN & 1) == (level > 2)

    delete = run_as_a_service(lab, "shop", "PrivateTmp=yes")
    service.rotate()
    service.wait_for_the_store()
    delete()
    assert STACK in service.stacks("--comm", "shop", "--since", "-5min")
    assert "spin_hot" in perf("--buildid-dir", STATE / ".debug", "script", "-i", service.files()[0], "-F", "ip,sym")
    service.check_it_is_content()
    service("stop")
    assert service["Result"] == "success"
    lab.run("fastread", "check", "-i", STATE)


def test_the_sandbox_allows_unwinding_and_waits(lab, service):
    service.edit('[Service]\nEnvironment="FASTREC_OPTIONS=-a --call-graph dwarf --off-cpu -F 99 --switch-output=5min"\n')
    service("start")
    run_as_a_service(lab, "shop")()
    lab.run("sleep", 1)
    service.rotate()
    service.wait_for_the_store()
    assert re.search(f"_start;.*{STACK}", service.stacks("--comm", "shop", "-e", "cpu-clock"))
    assert "nanosleep" in service.stacks("--comm", "sleep", "-e", "offcpu-time")
    service.check_it_is_content()


def test_a_killed_recorder_is_started_again_and_its_file_is_kept(lab, service):
    service("start")
    run_as_a_service(lab, "shop")()
    wait_until(lambda: "shop;" in service.stacks(), "a checkpoint")
    first = service["MainPID"]
    service("kill", "--signal=KILL")
    wait_until(lambda: service["MainPID"] not in (first, "0") and service["ActiveState"] == "active", "the restart")
    (kept,) = service.files()
    assert "shop" in lab.run("fastread", "report", "-i", kept, "--sort", "comm").stdout


def test_the_drop_in_of_the_manual_sends_each_file(lab, service):
    drop_in = re.search(r"```ini\n(.*?)```", (ROOT / "docs/fleet.md").read_text(), re.S)[1]
    os.makedirs("/etc/fastrec", exist_ok=True)
    Path("/etc/fastrec/pyroscope").write_text("123:secret\n")
    os.chmod("/etc/fastrec/pyroscope", 0o600)
    with Pyroscope() as server:
        service.edit(re.sub(r"https://\S+", server.url, drop_in))
        service("restart")
        delete = run_as_a_service(lab, "shop")
        service.rotate()
        wait_until(lambda: "spin_hot" in str(server.stacks(service_name="shop")), "the profile")
        delete()
        assert server.requests[0].headers["Authorization"].startswith("Basic ")
        service.check_it_is_content()
        service("stop")
