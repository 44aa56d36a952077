"""A running fastrec."""

import os
import re
import signal
from contextlib import suppress
from pathlib import Path

from harness.process import Process


def output_name(args):
    """What the arguments give to -o or --output."""
    args = [str(word) for word in args]
    for word, following in zip(args, args[1:] + [""]):
        if word == "--":
            break
        if word in ("-o", "--output"):
            return following
        if word.startswith("--output="):
            return word.split("=", 1)[1]
    return "perf.data"


def identity(path):
    try:
        return path.lstat().st_ino
    except OSError:
        return None


class Recorder(Process):
    def __init__(self, argv, log_prefix, output, notifications, **options):
        self.output = output
        self.notifications = notifications
        self.earlier_output = identity(output)
        super().__init__(argv, log_prefix, **options)

    def is_ready(self):
        """It has said so as it would to systemd, or has created its output; sampling starts before either."""
        try:
            if b"READY=1" in self.notifications.recv(4096):
                return True
        except BlockingIOError:
            pass
        return identity(self.output) not in (None, self.earlier_output)

    def has_open(self, path):
        wanted = path.stat()
        for link in Path(f"/proc/{self.pid}/fd").iterdir():
            with suppress(OSError):
                if os.path.samestat(link.stat(), wanted):
                    return True
        return False

    def rotated(self):
        """The finished files with a time stamp in their names, oldest first."""
        stamped = re.compile(re.escape(self.output.name) + r"\.\d")
        return sorted(path for path in self.output.parent.iterdir() if stamped.match(path.name))

    def rotate(self):
        """Sends USR2, and returns the next file to be finished."""
        before = set(self.rotated())
        self.signal(signal.SIGUSR2)
        return min(self.wait_for(lambda: set(self.rotated()) - before, "a rotated file"))

    def stop(self, number=signal.SIGINT):
        """Sends the signal, and checks that the recorder dies of it, as it does after finishing its file."""
        self.signal(number)
        assert self.wait() == 128 + number, repr(self)
        return self

    def close(self):
        super().close()
        self.notifications.close()
