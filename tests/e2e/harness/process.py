"""Child processes that are waited for with a deadline and never outlive their test."""

import os
import signal
import subprocess
from contextlib import suppress

from harness.machine import PATIENCE_SECONDS, wait_until

SANITIZER_REPORTS = ("ERROR: AddressSanitizer", "ERROR: LeakSanitizer", "WARNING: ThreadSanitizer", "runtime error:")


def prepare_signals():
    """Lets TERM unwind as Ctrl-C does, so that children are closed, and keeps them from inheriting ignored signals."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A shell starts a background job with these ignored.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def descriptors(pid):
    """What each number leads to, but for those that the process closes meanwhile."""
    targets = {}
    for number in os.listdir(f"/proc/{pid}/fd"):
        with suppress(FileNotFoundError):
            targets[int(number)] = os.readlink(f"/proc/{pid}/fd/{number}")
    return targets


class Process:
    """Leads a process group of its own. Its output goes to files, so it never blocks on a pipe that nobody reads.

    It is not reaped before close(). Until then no other process can have its id, and signals are safe to send.
    """

    def __init__(self, argv, log_prefix, **options):
        self.argv = [str(word) for word in argv]
        self.stdout_path = log_prefix.with_suffix(".stdout")
        self.stderr_path = log_prefix.with_suffix(".stderr")
        with open(self.stdout_path, "wb") as stdout, open(self.stderr_path, "wb") as stderr:
            defaults = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr, "start_new_session": True}
            self.popen = subprocess.Popen(self.argv, **{**defaults, **options})
        self.pid = self.popen.pid

    def __repr__(self):
        return f"<{' '.join(self.argv)}: status {self.returncode}, stderr {self.stderr!r}>"

    @property
    def stdout(self):
        return self.stdout_path.read_text(errors="replace")

    @property
    def stderr(self):
        return self.stderr_path.read_text(errors="replace")

    @property
    def returncode(self):
        """None while it runs; the negated signal number if a signal ended it."""
        if self.popen.returncode is not None:
            return self.popen.returncode
        info = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if info is None:
            return None
        return info.si_status if info.si_code == os.CLD_EXITED else -info.si_status

    @property
    def status(self):
        """As a shell gives it: 130 after INT."""
        code = self.returncode
        return 128 - code if code is not None and code < 0 else code

    def signal(self, number):
        assert self.popen.returncode is None, "the process is closed"
        os.kill(self.pid, number)

    def signal_group(self, number):
        """As a terminal does."""
        assert self.popen.returncode is None, "the process is closed"
        os.killpg(self.pid, number)

    def wait(self, timeout=PATIENCE_SECONDS):
        """Returns the status."""
        wait_until(lambda: self.returncode is not None, f"the end of {self.argv}", timeout)
        return self.status

    def wait_for(self, condition, what, timeout=PATIENCE_SECONDS):
        """Like wait_until(), but fails at once if the process ends first."""

        def check():
            ended = self.returncode is not None
            value = condition()
            assert value or not ended, f"{self!r} ended before {what}"
            return value

        return wait_until(check, what, timeout)

    def go(self):
        """Releases a workload that lab.hold() started."""
        self.popen.stdin.close()
        return self

    def close(self):
        """Kills what is left of the process group, and reaps its leader."""
        if self.popen.returncode is None:
            self.signal_group(signal.SIGKILL)
            self.popen.wait()
        for pipe in (self.popen.stdin, self.popen.stdout, self.popen.stderr):
            if pipe:
                pipe.close()

    def has_sanitizer_report(self):
        stderr = self.stderr
        return any(report in stderr for report in SANITIZER_REPORTS)
