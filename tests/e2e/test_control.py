"""-D and --control."""

import os
import select
import signal
import socket
import time

import pytest
from harness import STORM_EVENT, PerfData, perf_script, scaled, storm_calls
from harness.machine import PATIENCE_SECONDS

ACK = b"ack\n\0"


@pytest.fixture(autouse=True)
def may_record(lab):
    lab.require_user_recording()


class Channel:
    """Two fifos. Each write comes from a new client, as with a shell's `echo`."""

    def __init__(self, folder):
        self.commands, replies = folder / "ctl", folder / "ack"
        os.mkfifo(self.commands)
        os.mkfifo(replies)
        self.replies = os.open(replies, os.O_RDWR)
        self.flag = f"--control=fifo:{self.commands},{replies}"

    def send(self, text, replies=1):
        client = os.open(self.commands, os.O_RDWR)
        os.write(client, text.encode())
        received = b""
        while len(received) < replies * len(ACK):
            assert select.select([self.replies], [], [], scaled(PATIENCE_SECONDS))[0], f"no reply to {text!r}"
            received += os.read(self.replies, 65536)
        os.close(client)
        assert received == replies * ACK


@pytest.fixture
def channel(lab):
    channel = Channel(lab.logs)
    yield channel
    os.close(channel.replies)


@pytest.mark.tracefs
def test_only_calls_between_enable_and_disable_are_recorded(lab, channel):
    before, during, after = storms = [lab.hold("storm", 1, 100) for _ in range(3)]
    keeper = lab.hold("spin", 1)
    pids = ",".join(str(process.pid) for process in (*storms, keeper))
    recorder = lab.start("-e", STORM_EVENT, "-p", pids, "-D", "-1", channel.flag)
    channel.send("ping\n")
    before.go().wait()
    channel.send("enable\r\n")
    during.go().wait()
    channel.send(f"disable {STORM_EVENT}")
    after.go().wait()
    channel.send("stop\0")
    assert recorder.wait() == 0
    assert [len(storm_calls(lab.data, storm.pid).get(0, [])) for storm in storms] == [0, 100, 0]
    assert recorder.stderr.startswith(f"Events disabled\nEvents enabled\nEvent {STORM_EVENT} disabled\n")


def test_mistakes_are_reported_and_only_known_commands_answered(lab, channel):
    recorder = lab.start("-e", "cpu-clock", channel.flag, "sleep", 600)
    channel.send("enabel\n\nenable nothing\nevlist -F\nsnapshot\n", replies=3)
    for words in ("unknown control command 'enabel'", "no event is called 'nothing'", "sample_freq=4000", "snapshot"):
        assert words in recorder.stderr
    channel.send("ping\n" * 2000 + "stop\n", replies=2001)
    assert recorder.wait() == 143
    assert list(lab.dir.iterdir()) == [lab.data]


def test_rotate_needs_no_other_flag(lab, channel):
    recorder = lab.start(channel.flag, "sleep", 600)
    channel.send("rotate\nrotate\nstop\n", replies=3)
    recorder.wait()
    assert [PerfData(path).note.sequence for path in recorder.rotated()] == [0, 1, 2]
    assert not lab.data.exists()


def test_descriptors_work_and_a_client_may_leave(lab):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        fd = theirs.fileno()
        recorder = lab.start(f"--control=fd:{fd},{fd}", "--switch-output", "sleep", 600, pass_fds=[fd])
        ours.settimeout(scaled(PATIENCE_SECONDS))
        ours.send(b"ping")
        assert ours.recv(100) == ACK
    recorder.rotate()

    def main_thread_sleeps():
        with open(f"/proc/{recorder.pid}/stat") as stat:
            return ") S " in stat.read()

    recorder.wait_for(main_thread_sleeps, "the recorder to stop polling the closed channel")
    recorder.stop(signal.SIGTERM)


def test_nothing_is_sampled_before_the_delay_and_names_are_known(lab):
    earliest_ns = time.monotonic_ns() + 200_000_000
    recorder = lab.start("-D", "0.2s", lab.workload("spin"), 0)
    recorder.wait_for(lambda: "Events enabled" in recorder.stderr and PerfData(lab.data).samples(), "samples")
    recorder.stop(signal.SIGTERM)
    assert PerfData(lab.data).sample_table()["time"].min() >= earliest_ns
    assert {row.strip() for row in perf_script(lab.data, "-F", "comm")} == {"spin"}


def test_the_run_ends_with_the_last_range(lab):
    earliest_ns = time.monotonic_ns() + 50_000_000
    result = lab.record("-D", "50-150, 250-350", lab.workload("spin"), 0, status=143)
    assert time.monotonic_ns() >= earliest_ns + 300_000_000
    assert result.stderr.startswith("Events disabled\n" + "Events enabled\nEvents disabled\n" * 2)
    assert (PerfData(lab.data).sample_table()["time"] >= earliest_ns).all()


def test_a_delay_longer_than_the_command_gives_no_samples(lab):
    lab.record("-D", "1h", lab.workload("spin"), 20)
    assert not PerfData(lab.data).samples()
