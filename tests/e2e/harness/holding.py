"""Holds up a program until go(), and whoever opens a file."""

import ctypes
import os
import subprocess
from contextlib import contextmanager

FAN_CLASS_CONTENT, FAN_NONBLOCK, FAN_MARK_ADD, FAN_OPEN_PERM = 0x4, 0x2, 0x1, 0x10000
AT_FDCWD = -100


def hold(lab, *argv):
    process = lab.spawn(*argv, stdin=subprocess.PIPE)
    process.wait_for(lambda: "ready\n" in process.stdout, "the program to be ready")
    return process


@contextmanager
def gate_before(*paths):
    """Yields a fanotify file. Each open of one of the files waits for an answer on it."""
    libc = ctypes.CDLL(None)
    with open(libc.fanotify_init(FAN_CLASS_CONTENT | FAN_NONBLOCK, os.O_RDONLY), "rb", buffering=0) as events:
        for path in paths:
            assert libc.fanotify_mark(events.fileno(), FAN_MARK_ADD, ctypes.c_uint64(FAN_OPEN_PERM), AT_FDCWD, bytes(path)) == 0
        yield events


@contextmanager
def opening_hangs(path):
    """Yields a function that tells whether somebody has tried to open the file."""
    with gate_before(path) as events:
        yield lambda: events.read(4096)
