"""How a run ends: exit statuses, signals at any moment, stalled pipes, and what the command inherits."""

import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import PerfData, perf_script, wait_until

BUSY = ("-e", "cpu-clock", "-F", "10000", "--call-graph", "dwarf", "--no-unwind")


@pytest.fixture(autouse=True)
def may_record(lab):
    lab.require_user_recording()


def assert_finished(path):
    assert PerfData(path).note.flags & 1


def assert_no_orphan(recorder):
    """Nothing that still runs is left in the recorder's process group."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, group = stat.read_text(errors="replace").rsplit(")", 1)[1].split()[:3]
        except (OSError, IndexError):
            continue
        assert int(group) != recorder.pid or state in "ZX", stat


def start_shell(lab, script, *flags, **options):
    """The script prints "up" once it is prepared."""
    recorder = lab.start(*flags, "sh", "-c", script, **options)
    recorder.wait_for(lambda: "up" in recorder.stdout, "the command")
    return recorder


@pytest.mark.parametrize(
    "script, code", [("exit 0", 0), ("exit 7", 7), ("kill -SEGV $$", -signal.SIGSEGV), ("kill -9 $$", -signal.SIGKILL)]
)
def test_the_commands_end_is_the_recorders(lab, script, code):
    assert lab.record("sh", "-c", f"ulimit -c 0; {script}", status=None).returncode == code
    assert_finished(lab.data)


@pytest.mark.root
def test_the_commands_status_counts_under_all_cpus(lab):
    lab.record("-a", "sh", "-c", "exit 3", status=3)


@pytest.mark.parametrize(
    "sent, died_of",
    [(signal.SIGINT, signal.SIGTERM), (signal.SIGTERM, signal.SIGTERM), (signal.SIGHUP, signal.SIGHUP)],
)
def test_a_signal_to_the_recorder_alone_ends_the_command(lab, sent, died_of):
    recorder = start_shell(lab, "echo up; exec sleep 600")
    recorder.signal(sent)
    recorder.wait()
    assert recorder.returncode == -died_of
    assert_finished(lab.data)
    assert_no_orphan(recorder)


@pytest.mark.parametrize("trap", ["", "trap '' TERM; trap 'exit 3' INT;"])
def test_ctrl_c_gives_130_whatever_the_command_does(lab, trap):
    recorder = start_shell(lab, f"{trap} echo up; read line", stdin=subprocess.PIPE)
    recorder.signal_group(signal.SIGINT)
    recorder.wait()
    assert recorder.returncode == -signal.SIGINT
    assert_finished(lab.data)


def test_the_file_does_not_wait_for_a_command_that_ignores_term(lab):
    recorder = start_shell(lab, "trap '' TERM; echo up; read line", stdin=subprocess.PIPE)
    recorder.signal(signal.SIGTERM)
    recorder.wait_for(lambda: "Captured" in recorder.stderr, "the summary")
    assert_finished(lab.data)
    assert recorder.returncode is None
    assert recorder.go().wait() == 143


def test_a_stopped_command_is_ended_too(lab):
    recorder = start_shell(lab, "echo up $$; kill -STOP $$; exec sleep 600")
    stat = Path(f"/proc/{recorder.stdout.split()[1]}/stat")
    wait_until(lambda: ") T " in stat.read_text(), "the command to stop")
    recorder.stop(signal.SIGTERM)


def test_hup_does_nothing_under_nohup(lab):
    recorder = start_shell(lab, "echo up; read line; exit 5", wrapper=["nohup"], stdin=subprocess.PIPE)
    recorder.signal(signal.SIGHUP)
    assert recorder.go().wait() == 5


@pytest.mark.parametrize("command", [(), ("sleep", "600")])
def test_the_end_of_the_target_gives_0(lab, command):
    target = lab.hold("spin", 10)
    recorder = lab.start("-p", target.pid, *command)
    target.go()
    assert recorder.wait() == 0
    assert PerfData(lab.data).samples(target.pid)
    assert_no_orphan(recorder)


def test_max_size_ends_the_command(lab):
    result = lab.record(*BUSY, "--no-compress", "--max-size", "1 MB", lab.workload("spin"), 0, status=143)
    assert "--max-size" in result.stderr
    assert perf_script(lab.data, "-F", "comm")


def test_a_full_disk_gives_255(lab):
    result = lab.record(*BUSY, "-o", "/dev/full", lab.workload("spin"), 0, status=255)
    assert result.stderr.count("No space left") == 1
    assert_no_orphan(result)


@pytest.mark.parametrize("args, words", [(["-e", "cs:k"], "paranoid"), (["-m", "1G"], "lock")])
def test_what_a_user_may_not_do_gives_255(lab, args, words):
    if words == "paranoid" and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        args, words = ["-p", "1"], "1"
    result = lab.record(*args, "touch", "ran", status=255, user=True)
    assert words in result.stderr and not list(lab.dir.iterdir())
    assert_no_orphan(result)


def test_a_stop_signal_at_any_moment_leaves_a_finished_file_or_none(lab):
    moments = random.Random(1)
    for attempt in range(24):
        number = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)[attempt % 3]
        output = lab.dir / str(attempt)
        recorder = lab.start("-o", output, "sleep", 600, wait=False)
        time.sleep(moments.uniform(0, 0.2) ** 2)
        recorder.signal_group(number)
        assert recorder.wait() == 128 + number, recorder
        if output.exists():
            assert_finished(output)
        assert_no_orphan(recorder)


def test_usr2_during_start_up_is_neither_fatal_nor_forgotten(lab):
    """The signal is pending before the exec, which is as early as a signal can be survived."""

    def send_early():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        os.kill(os.getpid(), signal.SIGUSR2)

    recorder = lab.start("--switch-output=1h", "sleep", 600, preexec_fn=send_early)
    recorder.wait_for(recorder.rotated, "the rotation")
    assert len(recorder.stop(signal.SIGTERM).rotated()) == 2


def test_usr2_without_rotation_is_ignored(lab):
    recorder = lab.start("sleep", 600)
    recorder.signal(signal.SIGUSR2)
    recorder.wait_for(lambda: "USR2 is ignored" in recorder.stderr, "the warning")
    recorder.stop(signal.SIGTERM)
    assert list(lab.dir.iterdir()) == [lab.data]


def test_a_pipe_gets_the_stream_and_the_command_gets_stderr(lab):
    recorder = lab.spawn(lab.fastrec, "sh", "-c", f"echo hello; {lab.workload('spin')} 20", stdout=subprocess.PIPE)
    stream = PerfData(recorder.popen.stdout.read())
    assert recorder.wait() == 0 and "hello" in recorder.stderr
    assert stream.is_pipe and stream.samples() and not list(lab.dir.iterdir())


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_a_redirected_stream_is_kept_from_the_command(lab, name):
    result = lab.record("-o", name, "sh", "-c", f"echo hello; {lab.workload('spin')} 20")
    assert "hello" in result.stderr and PerfData(result.stdout_path).samples()


def test_a_closed_pipe_ends_the_run(lab):
    recorder = lab.start(*BUSY, "-o", "-", lab.workload("spin"), 0, stdout=subprocess.PIPE)
    recorder.popen.stdout.close()
    assert recorder.wait() == 255 and "pipe" in recorder.stderr
    assert_no_orphan(recorder)


def test_ctrl_c_that_also_ends_the_pipes_reader_gives_130(lab):
    recorder = lab.start("-o", "-", lab.workload("spin"), 0, stdout=subprocess.PIPE)
    recorder.signal_group(signal.SIGINT)
    recorder.popen.stdout.close()
    assert recorder.wait() == 130


@pytest.mark.parametrize("signals", [1, 2])
def test_a_stalled_pipe_is_given_up_after_a_signal(lab, signals):
    script = f"{lab.workload('spin')} 150; echo spun; exec sleep 600"
    recorder = lab.start(*BUSY, "-o", "-", "sh", "-c", script, stdout=subprocess.PIPE)
    recorder.wait_for(lambda: "spun" in recorder.stderr, "more samples than a pipe holds")
    for _ in range(signals):
        recorder.signal(signal.SIGTERM)
        time.sleep(0.3)
    assert recorder.wait() == 255 and "unwritten" in recorder.stderr
    assert_no_orphan(recorder)


def test_a_slow_pipe_is_not_given_up(lab):
    """The reader needs longer for one chunk than a stalled one is given."""
    script = f"{lab.workload('spin')} 40; echo spun; exec sleep 600"
    recorder = lab.start(*BUSY, "--call-graph=dwarf,60000", "-o", "-", "sh", "-c", script, stdout=subprocess.PIPE)
    recorder.wait_for(lambda: "spun" in recorder.stderr, "more samples than a pipe holds")
    recorder.signal(signal.SIGTERM)
    stream = b""
    for _ in range(7):
        stream += recorder.popen.stdout.read(128 << 10)
        time.sleep(0.5)
    stream += recorder.popen.stdout.read()
    assert recorder.wait() == 143 and f"({len(PerfData(stream).samples())} samples)" in recorder.stderr


# The shell's own state is read by its children, which inherit all of it.
SELF_PORTRAIT = (
    "grep -E '^(Sig(Blk|Ign)|Cpus_allowed_list|Umask)' /proc/self/status; cat /proc/self/limits; "
    "cut -d' ' -f19,40,41 /proc/self/stat; ls /proc/self/fd; echo ${NOTIFY_SOCKET-unset}"
)


@pytest.mark.root
@pytest.mark.parametrize("ignored", [signal.SIGUSR1, signal.SIGPIPE])
def test_the_command_and_hooks_start_as_they_would_without_the_recorder(lab, ignored):
    def prepare():
        resource.setrlimit(resource.RLIMIT_NOFILE, (24, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]))
        signal.signal(ignored, signal.SIG_IGN)

    expected = lab.run("sh", "-c", SELF_PORTRAIT, preexec_fn=prepare, env={"NOTIFY_SOCKET": None}).stdout
    commands, keep_open = os.pipe()
    flags = ["-r", 1, "-e", ",".join(["cs"] * 20), f"--control=fd:{commands}", "--on-file", SELF_PORTRAIT]
    recorder = lab.start(*flags, "sh", "-c", SELF_PORTRAIT, preexec_fn=prepare, pass_fds=[commands], wait=False)
    assert recorder.wait() == 0 and recorder.stdout == 2 * expected
    os.close(commands)
    os.close(keep_open)


def test_the_commands_signal_mask_is_the_one_given(lab):
    """Without a shell in between, since a shell may reset the mask."""
    portrait = ("grep", "^Sig[BI]", "/proc/self/status")

    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    assert lab.record(*portrait, preexec_fn=prepare).stdout == lab.run(*portrait, preexec_fn=prepare).stdout


def test_closed_standard_descriptors_do_not_reach_the_file(lab):
    lab.run("sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", lab.fastrec, "-v", "test", "!", "-e", "/proc/self/fd/2")
    assert_finished(lab.data)


def test_a_script_without_an_interpreter_line_runs(lab):
    script = lab.dir / "script"
    script.write_text('exit "$1"\n')
    script.chmod(0o755)
    lab.record("script", 9, env={"PATH": f"/nonexistent:{lab.dir}"}, status=9)
