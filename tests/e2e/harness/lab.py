"""One test's folder and processes."""

import os
import shutil
import socket
import subprocess
import uuid

from harness.machine import BUILD, PATIENCE_SECONDS, VARIANT, is_root, paranoid_level, require
from harness.process import Process
from harness.recorder import Recorder, output_name

NOBODY = 65534
SANITIZER_OPTIONS = {"ASAN_OPTIONS": "abort_on_error=1", "UBSAN_OPTIONS": "abort_on_error=1:print_stacktrace=1"}


class Programs:
    """Copies of what was built, which any user can reach and no rebuild changes."""

    def __init__(self, folder):
        self.folder = folder

    def copy_of(self, built):
        copy = self.folder / built.name
        if not copy.exists():
            assert built.exists(), f"{built} is not built: run `make all workloads`"
            shutil.copyfile(built, copy)
            copy.chmod(0o755)
        return copy


class Lab:
    """Every way to start a process takes subprocess.Popen's options, and also:

    user=True  to run as an ordinary user: nobody if the tests run as root
    env={...}  to add to the environment; None removes a variable
    """

    def __init__(self, folder, programs):
        self.dir = folder / "work"
        self.logs = folder / "logs"
        self.dir.mkdir()
        self.dir.chmod(0o755)
        self.logs.mkdir()
        self.programs = programs
        self.processes = []

    @property
    def fastrec(self):
        return self.programs.copy_of(BUILD / VARIANT / "fastrec")

    @property
    def fastread(self):
        return self.programs.copy_of(BUILD / VARIANT / "fastread")

    @property
    def data(self):
        return self.dir / "perf.data"

    @property
    def home(self):
        """That of every process that the lab starts, unless with user=True."""
        return self.logs

    @property
    def user_home(self):
        if not is_root():
            return self.home
        home = self.logs / "nobody"
        home.mkdir(exist_ok=True)
        os.chown(home, NOBODY, NOBODY)
        return home

    def workload(self, name):
        return self.programs.copy_of(BUILD / "workloads" / name)

    def spawn(self, *argv, **options):
        return self._launch(Process, argv, (), **options)

    def run(self, *argv, status=0, timeout=PATIENCE_SECONDS, **options):
        """Runs to the end and checks the status, unless that is None."""
        process = self.spawn(*argv, **options)
        process.wait(timeout)
        assert status is None or process.status == status, repr(process)
        return process

    def record(self, *args, **options):
        return self.run(self.fastrec, *args, **options)

    def read(self, *args, **options):
        return self.run(self.fastread, *args, **options)

    def start(self, *args, wait=True, wrapper=(), env=None, **options):
        """Starts the recorder, behind a wrapper that execs it if there is one, and waits until it samples."""
        address = f"fastrec-test-{uuid.uuid4().hex}"
        notifications = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        notifications.bind(f"\0{address}")
        env = {"NOTIFY_SOCKET": f"@{address}", **(env or {})}
        details = (options.get("cwd", self.dir) / output_name(args), notifications)
        recorder = self._launch(Recorder, (*wrapper, self.fastrec, *args), details, env=env, **options)
        if wait:
            recorder.wait_for(recorder.is_ready, "the recorder to be ready")
        return recorder

    def hold(self, workload, *args, **options):
        """Starts a workload with -w, and returns once it waits for go()."""
        process = self.spawn(self.workload(workload), "-w", *args, stdin=subprocess.PIPE, **options)
        process.wait_for(lambda: "ready\n" in process.stdout, f"{workload} to be ready")
        return process

    def require_user_recording(self):
        require(paranoid_level() <= 2, "kernel.perf_event_paranoid at 2 or below")

    def close(self):
        for process in reversed(self.processes):
            process.close()
        for process in self.processes:
            assert not process.has_sanitizer_report(), f"{process.argv}:\n{process.stderr}"

    def _launch(self, kind, argv, details, user=False, env=None, **options):
        env = {**SANITIZER_OPTIONS, **os.environ, "DEBUGINFOD_URLS": "", "HOME": self.user_home if user else self.home, **(env or {})}
        options["env"] = {name: str(value) for name, value in env.items() if value is not None}
        options.setdefault("cwd", self.dir)
        if user and is_root():
            os.chown(self.dir, NOBODY, NOBODY)
            options.update(user=NOBODY, group=NOBODY, extra_groups=[])
        process = kind(argv, self.logs / str(len(self.processes)), *details, **options)
        self.processes.append(process)
        return process
