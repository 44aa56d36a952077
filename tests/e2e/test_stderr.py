"""Standard error that takes nothing, or takes it slowly."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import socket
import termios
import time
from pathlib import Path

import pytest
from harness import wait_until

IDLE = ("sleep", 600)
# Each gets a warning of some 170 bytes, and the recorder queues 2 MiB.
NONSENSE = b"x" * 80 + b"\n"
FLOOD = 20_000


@pytest.fixture(autouse=True)
def may_record(lab):
    lab.require_user_recording()


def full_pipe():
    ours, theirs = os.pipe()
    os.write(theirs, b"\n" * fcntl.fcntl(theirs, fcntl.F_SETPIPE_SZ, 4096))
    return ours, theirs


def full_socket():
    ours, theirs = socket.socketpair()
    with pytest.raises(BlockingIOError):
        while True:
            theirs.send(b"\n" * 4096, socket.MSG_DONTWAIT)
    return ours.detach(), theirs.detach()


def stopped_terminal():
    ours, theirs = pty.openpty()
    termios.tcflow(theirs, termios.TCOOFF)
    return ours, theirs


@pytest.fixture
def blocked(request):
    ours, theirs = getattr(request, "param", full_pipe)()
    yield ours, theirs
    os.close(ours)
    os.close(theirs)


def start_controlled(lab, stderr):
    """Returns the recorder, and a function that makes it warn so many times, a multiple of 20."""
    ours, theirs = socket.socketpair()
    with theirs:
        flag = f"--control=fd:{theirs.fileno()},{theirs.fileno()}"
        recorder = lab.start(flag, "--stats-json", "stats.json", *IDLE, stderr=stderr, pass_fds=[theirs.fileno()])

    def provoke(count):
        with ours:
            # A command also ends with the bytes at hand, so none is split between two sends.
            for _ in range(count // 20):
                ours.send(NONSENSE * 20 + b"ping\n")
                assert ours.recv(5) == b"ack\n\0"

    return recorder, provoke


def read_until(fd, words):
    text = bytearray()

    def has_come():
        while select.select([fd], [], [], 0)[0]:
            text.extend(os.read(fd, 1 << 16))
        return words in text

    wait_until(has_come, repr(words))
    return text.decode()


def stats(lab):
    return json.loads((lab.dir / "stats.json").read_text())


@pytest.mark.parametrize("blocked", [full_pipe, full_socket, stopped_terminal], indirect=True)
def test_rotation_and_term_do_not_wait_for_it(lab, blocked):
    flags = ("-v", "-m", 3, "--switch-max-bytes=20M", "--stats-json", "stats.json")
    recorder = lab.start(*flags, *IDLE, stderr=blocked[1], env={"TERM": "xterm"})
    for _ in range(5):
        recorder.rotate()
    assert os.get_blocking(blocked[1])
    recorder.stop(signal.SIGTERM)
    assert stats(lab)["state"] == "finished" and stats(lab)["dropped_messages"] >= 8


def test_a_hook_that_prints_to_it_does_not_hold_up_term(lab, blocked):
    lab.start("--on-file", "echo uploading >&2", *IDLE, stderr=blocked[1]).stop(signal.SIGTERM)


def test_an_error_at_the_start_does_not_wait_for_it(lab, blocked):
    lab.record("--no-such-flag", stderr=blocked[1], status=129)


def test_dropped_messages_are_counted_and_told_once_it_works_again(lab, blocked):
    recorder, provoke = start_controlled(lab, blocked[1])
    provoke(FLOOD)
    fcntl.fcntl(blocked[0], fcntl.F_SETPIPE_SZ, 1 << 20)
    text = read_until(blocked[0], b"were dropped")
    (dropped,) = map(int, re.findall(r"(\d+) messages were dropped", text))
    assert text.count("unknown control command") + dropped == FLOOD
    recorder.stop(signal.SIGTERM)
    assert stats(lab)["dropped_messages"] == dropped


def test_the_summary_has_room_behind_a_full_queue(lab, blocked):
    recorder, provoke = start_controlled(lab, blocked[1])
    provoke(FLOOD)
    recorder.signal(signal.SIGTERM)
    wait_until(lambda: os.read(blocked[0], 100) and stats(lab)["state"] == "finished", "the last file")
    fcntl.fcntl(blocked[0], fcntl.F_SETPIPE_SZ, 1 << 20)
    assert "were dropped" in read_until(blocked[0], b"Captured")
    assert recorder.wait() == 143


@pytest.mark.parametrize("blocking", [True, False])
def test_a_slow_reader_loses_nothing(lab, blocked, blocking):
    """It needs longer to make room for one message than a stalled one is given."""
    os.set_blocking(blocked[1], blocking)
    recorder, provoke = start_controlled(lab, blocked[1])
    provoke(100)
    recorder.signal(signal.SIGTERM)
    for _ in range(30):
        os.read(blocked[0], 100)
        time.sleep(0.1)
    text = read_until(blocked[0], b"throttled ]")
    assert recorder.wait() == 143
    assert text.count("unknown control command") == 100 and stats(lab)["dropped_messages"] == 0


def test_help_into_a_full_pipe_ends_at_term(lab, blocked):
    process = lab.spawn(lab.fastrec, "--help", stdout=blocked[1])
    wait_until(lambda: ") S " in Path(f"/proc/{process.pid}/stat").read_text(), "the write")
    process.signal(signal.SIGTERM)
    assert process.wait() == 143
