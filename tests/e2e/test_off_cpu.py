"""--off-cpu. Noise makes threads wait longer, so waits are compared with the kernel's own account, or with bounds."""

import json
import os
import signal
import struct
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import PerfData, perf_report, perf_script, require, wait_until
from harness.machine import paranoid_level

pytestmark = pytest.mark.tracefs

MS = 1_000_000
OFF_CPU = (1, 10)  # its type and config
SWITCH_OUT = 1 << 13
DWARF = ("--call-graph", "dwarf")
ONLY_WAITS = ("--off-cpu", "-e", "dummy")
PLACES = {
    "waiter": ("block_once", "[sleeping]"),
    "sleeper": ("sleep_long", "[sleeping]"),
    "napper": ("nap_briefly", "[sleeping]"),
    "locker": ("take_lock", "[sleeping]"),
    "stuck": ("wait_for_child", "[disk wait]"),
    "rival0": ("compete", "[preempted]"),
}


def waits_in(path):
    return [sample for sample in PerfData(path).samples() if sample.attr[0:3:2] == OFF_CPU]


def totals(*paths):
    """Nanoseconds off the CPU, by tid."""
    sums = Counter()
    for path in paths:
        for wait in waits_in(path):
            sums[wait.tid] += wait.period
    return sums


def stacks_in(path):
    """Yields (tid, period, symbols from the innermost out) for each wait, as perf reads it."""
    text = "\n".join(perf_script(path, "-F", "tid,period,event,ip,sym", "--no-inline"))
    parts = text.split("offcpu-time:")
    for before, after in zip(parts, parts[1:]):
        tid, period = before.split()[-2:]
        frames = after.split("\n\n")[0].splitlines()[1:]
        yield int(tid), int(period), [frame.split(None, 1)[1] for frame in frames]


def tids_of(process):
    process.wait_for(lambda: "running\n" in process.stdout, "the threads")
    return {words[0]: int(words[1]) for line in process.stdout.splitlines() if len(words := line.split()) == 2}


def is_asleep(tid):
    return Path(f"/proc/{tid}/stat").read_text().rsplit(")", 1)[1].split()[0] == "S"


def place_of(tid):
    """The address at which a thread waits. Since glibc 2.41, only libc's debug file has a name for it."""
    return int(Path(f"/proc/{tid}/syscall").read_text().split()[-1], 16)


def hold_asleep(lab, **options):
    """Returns a waiter whose threads all sleep until go(), and their tids."""
    waiter = lab.hold("waiter", 0, **options)
    tids = tids_of(waiter)
    wait_until(lambda: all(map(is_asleep, tids.values())), "the threads to sleep")
    return waiter, tids


def await_switches(tid, count):
    def switches():
        lines = Path(f"/proc/{tid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("voluntary_ctxt"))

    goal = switches() + count
    wait_until(lambda: switches() >= goal, f"{count} switches")


@contextmanager
def frozen(process):
    process.signal(signal.SIGSTOP)
    tasks = Path(f"/proc/{process.pid}/task")
    wait_until(lambda: all(") T " in (task / "stat").read_text() for task in tasks.iterdir()), "it to stop")
    yield
    process.signal(signal.SIGCONT)


class Account:
    """When threads were on a CPU, by the switch records of a run's files."""

    def __init__(self, paths):
        self.turns = defaultdict(list)
        for path in paths:
            for record in PerfData(path).records("SWITCH", "SWITCH_CPU_WIDE"):
                turns = self.turns[record.tid]
                if not record.misc & SWITCH_OUT:
                    turns.append([record.time, float("inf")])
                elif turns:
                    turns[-1][1] = record.time

    def time_on_cpu(self, tid, start, end):
        return sum(max(0, min(end, out) - max(start, into)) for into, out in self.turns[tid])


def check_files_add_up(paths, tids):
    """Checks each file that lies between two cuts, once every thread has run. Returns how many did."""
    account = Account(paths)
    ends = [max(wait.time for wait in waits_in(path)) for path in paths[:-1]]
    first_ns = max(account.turns[tid][0][0] for tid in tids.values())
    files = [(path, start, end) for path, start, end in zip(paths[1:], ends, ends[1:]) if start > first_ns]
    for path, start, end in files:
        data, off = PerfData(path), totals(path)
        assert data.note.lost_tracking == 0 and data.steps_back() == 0
        sampled = Counter()
        for sample in data.samples():
            sampled[sample.tid] += sample.period
        for name, tid in tids.items():
            assert off[tid] + account.time_on_cpu(tid, start, end) == pytest.approx(end - start, rel=0.001), name
        # The timer has no samples for time that a hypervisor takes, so only this bound is certain.
        assert sum(sampled[tid] for tid in tids.values()) <= 1.02 * len(tids) * (end - start) + 4 * MS
    return len(files)


def check_places(paths, tids):
    stacks = [stack for path in paths for stack in stacks_in(path)]
    for name, (function, kind) in PLACES.items():
        own = [(period, frames) for tid, period, frames in stacks if tid == tids[name] and frames[0] == kind]
        assert any(function in frames for _, frames in own), (name, own[:3])
    assert not any(frames[0] == "[disk wait]" and "sleep_long" in frames for _, _, frames in stacks)


def record_files(recorder, tids):
    """Lets it begin and finish three files after every thread has had its turns."""
    await_switches(tids["sleeper"], 3)
    await_switches(tids["stuck"], 3)
    now_ns = time.monotonic_ns()
    recorder.wait_for(lambda: len(recorder.rotated()) >= 3, "three files")
    recorder.wait_for(lambda: PerfData(recorder.rotated()[-3]).note.first_ns > now_ns, "three new files")
    return recorder.stop(signal.SIGTERM).rotated()


@pytest.mark.parametrize(
    "flags",
    [("--switch-output=100ms",), ("--switch-output=100ms", *DWARF), ("--switch-raw-size=128K", "--off-cpu-thresh=0")],
    ids=["fp", "dwarf", "by size"],
)
def test_each_file_of_a_command_adds_up_to_its_wall_time(lab, flags):
    recorder = lab.start("--off-cpu", "--switch-events", *flags, "--", lab.workload("waiter"), 0)
    tids = tids_of(recorder)
    paths = record_files(recorder, tids)
    assert check_files_add_up(paths, tids) >= 2
    check_places(paths, tids)


@pytest.mark.parametrize("target", ["-p", "-t", "-a", "-G"])
def test_each_file_adds_up_for_every_target(lab, cgroup, target):
    waiter, tids = hold_asleep(lab)
    outsider = lab.hold("spin", 1)
    (cgroup / "below/cgroup.procs").write_text(str(waiter.pid))
    flags = {
        "-p": ("-p", waiter.pid, "--off-cpu-thresh", "20ms"),
        "-t": ("-t", ",".join(map(str, tids.values())), "--off-cpu-thresh", "0.25"),
        "-a": ("-a",),
        "-G": ("-e", "cpu-clock", "-G", cgroup.name, *DWARF),
    }[target]
    recorder = lab.start("--off-cpu", "--switch-events", "--switch-output=100ms", *flags)
    waiter.go()
    paths = record_files(recorder, tids)
    assert check_files_add_up(paths, tids) >= 2
    assert (outsider.pid in totals(*paths)) == (target == "-a")
    if target != "-a":
        check_places(paths, tids)


def test_files_keep_room_for_the_waits_of_many_threads(lab):
    idle, (waiter, _) = lab.hold("storm", 400, 0), hold_asleep(lab)
    flags = ("--switch-raw-size=160K", "--off-cpu-thresh=0")
    recorder = lab.start(*ONLY_WAITS, *flags, "-p", f"{idle.pid},{waiter.pid}")
    waiter.go()
    recorder.wait_for(lambda: len(recorder.rotated()) >= 3, "three files")
    for path in recorder.stop().rotated()[1:3]:
        # The idle threads take more than 30 KiB of each split, and the others a share that varies.
        assert len(totals(path)) > 400 and PerfData(path).note.raw_bytes <= (160 + 8) * 1024


@pytest.mark.cpus(2)
@pytest.mark.parametrize("with_pid", [False, True])
def test_a_wait_that_begins_on_a_chosen_cpu_ends_on_any(lab, with_pid):
    chosen, other = sorted(os.sched_getaffinity(0))[:2]
    inside, outside = [lab.hold("spin", 0, preexec_fn=lambda c=cpu: os.sched_setaffinity(0, {c})) for cpu in (chosen, other)]
    wait_until(lambda: is_asleep(inside.pid) and is_asleep(outside.pid), "both to sleep")
    pids = ("-p", f"{inside.pid},{outside.pid}") if with_pid else ()
    recorder = lab.start(*ONLY_WAITS, "--off-cpu-thresh=0", "--sample-cpu", "-C", chosen, *pids)
    os.sched_setaffinity(inside.pid, {other})
    asleep_ns = time.monotonic_ns()
    inside.go()
    with frozen(inside):
        stopped_ns = time.monotonic_ns()
        recorder.stop()
    (wait,) = [wait for wait in waits_in(lab.data) if wait.pid in (inside.pid, outside.pid)]
    assert (wait.pid, wait.cpu) == (inside.pid, chosen) and wait.time - wait.period < asleep_ns < wait.time < stopped_ns


def test_a_long_block_outweighs_many_naps_in_every_viewer(lab):
    script = f"sleep 2 & echo $! >sleeper; {lab.workload('storm')} -r 1000 1 200; wait"
    started_ns = time.monotonic_ns()
    lab.record("--off-cpu", "--", "sh", "-c", script)
    wall_ns = time.monotonic_ns() - started_ns
    sleeper = int((lab.dir / "sleeper").read_text())
    sums = Counter()
    for tid, period, frames in stacks_in(lab.data):
        if frames[0] == "[sleeping]" and "do_nanosleep" in frames:
            sums["block" if tid == sleeper else "naps"] += period
    assert 1990 * MS <= sums["block"] <= wall_ns and 0 < sums["naps"] < wall_ns - 1000 * MS
    for flag in "--children", "--no-children":
        report = perf_report(lab.data, flag, "-g", "none", "--comms", "sleep", "--sort", "comm,sym")
        assert "[sleeping]" in report.split("of event 'offcpu-time'")[1]
    assert "[sleeping]" in lab.read("report").stdout.split("offcpu-time")[1]
    assert not PerfData(lab.data).counts()["SWITCH"]


def test_short_waits_are_summed(lab):
    run = lab.record(*ONLY_WAITS, "--", lab.workload("switcher"), 20_000)
    elapsed_ns, switches = map(int, run.stdout.split())
    waits = waits_in(lab.data)
    # One of the two threads is always off the CPU.
    assert switches > 19_000 and len(waits) <= sum(wait.period for wait in waits) // MS + 100
    assert sum(wait.period for wait in waits) >= 0.98 * elapsed_ns


@pytest.mark.parametrize("flags", [(), DWARF, ("--overwrite",), ("-o", "-"), ("--synth=no",)], ids=str)
def test_a_process_that_hangs_from_before_the_start_shows_its_wait(lab, flags):
    waiter, tids = hold_asleep(lab)
    before_ns = time.monotonic_ns()
    with lab.data.open("wb") if "-" in flags else open(os.devnull, "wb") as output:
        recorder = lab.start("--off-cpu", "-p", waiter.pid, *flags, stdout=output)
    ready_ns = time.monotonic_ns()
    lab.run("sleep", 0.05)
    stopping_ns = time.monotonic_ns()
    recorder.stop()
    (path,) = lab.dir.glob("perf.data*")
    off = totals(path)
    assert set(off) == set(tids.values()) and len(set(off.values())) == 1
    assert stopping_ns - ready_ns <= off[waiter.pid] <= time.monotonic_ns() - before_ns
    stacks = {tid: frames for tid, _, frames in stacks_in(path)}
    assert all(frames[0] == "[sleeping]" and len(frames) == 2 for frames in stacks.values())
    places = {tid: place_of(tid) for tid in tids.values()}
    assert {wait.tid: wait.callchain[-1] for wait in waits_in(path)} == places
    binaries = "\n".join(perf_script(path, "-F", "ip,dso", "--tid", waiter.pid))
    assert "--synth=no" in flags or "/libc" in binaries


def test_only_the_chosen_thread_of_a_sleeping_process_is_shown(lab):
    _, tids = hold_asleep(lab)
    lab.start(*ONLY_WAITS, "-t", tids["locker"]).stop()
    assert set(totals(lab.data)) == {tids["locker"]}


def test_a_pipe_has_the_stacks(lab):
    waiter, tids = hold_asleep(lab)
    with lab.data.open("wb") as output:
        recorder = lab.start("--off-cpu", *DWARF, "-p", waiter.pid, "-o", "-", stdout=output)
    waiter.go()
    await_switches(tids["sleeper"], 5)
    await_switches(tids["stuck"], 3)
    recorder.stop()
    assert PerfData(lab.data).is_pipe and PerfData(lab.data).steps_back() == 0
    check_places([lab.data], tids)


def test_each_dump_of_a_flight_recorder_adds_up(lab):
    recorder = lab.start("--off-cpu", "--overwrite", "--switch-events", "--", lab.workload("waiter"), 0)
    tids = tids_of(recorder)
    wait_until(lambda: "nanosleep" in Path(f"/proc/{tids['waiter']}/wchan").read_text(), "the first thread to block")
    for _ in range(3):
        await_switches(tids["sleeper"], 3)
        recorder.rotate()
    paths = recorder.stop(signal.SIGTERM).rotated()
    ends = [max(wait.time for wait in waits_in(path)) for path in paths[:3]]
    for path, start, end in zip(paths[1:], ends, ends[1:]):
        off = totals(path)
        assert off[tids["waiter"]] == end - start and all(0 < off[tid] <= end - start for tid in tids.values())
    check_places(paths, tids)


def test_waits_age_out_of_a_flight_recorder(lab):
    mebibytes = 2 + os.cpu_count()
    switches = 5000 * mebibytes  # a sample takes more than 200 bytes
    flags = ("--off-cpu-thresh=0", "--overwrite", f"--buffer-size={mebibytes}M")
    lab.record(*ONLY_WAITS, *flags, "--", lab.workload("switcher"), switches)
    (path,) = lab.dir.glob("perf.data*")
    kinds = Counter(frames[0] for _, _, frames in stacks_in(path))
    assert 0 < kinds["[sleeping]"] < switches * 0.9 and not kinds["[unknown]"]


@pytest.mark.parametrize("in_cgroup", [False, True])
def test_a_pause_is_not_counted(lab, cgroup, in_cgroup):
    waiter, tids = hold_asleep(lab)
    (cgroup / "cgroup.procs").write_text(str(waiter.pid))
    commands, replies = os.pipe(), os.pipe()
    target = ("-G", cgroup.name) if in_cgroup else ("-p", waiter.pid)
    control = f"--control=fd:{commands[0]},{replies[1]}"
    recorder = lab.start(*ONLY_WAITS, *target, "-D", "-1", control, pass_fds=(commands[0], replies[1]))
    for end in commands[0], replies[1]:
        os.close(end)

    def send(command):
        """Returns the times before and after it was obeyed."""
        before_ns = time.monotonic_ns()
        os.write(commands[1], command)
        assert os.read(replies[0], 100).startswith(b"ack")
        return before_ns, time.monotonic_ns()

    waiter.go()
    least_ns = most_ns = 0
    for _ in range(2):
        await_switches(tids["sleeper"], 2)
        enabled = send(b"enable\n")
        await_switches(tids["sleeper"], 2)
        disabled = send(b"disable\n")
        least_ns, most_ns = least_ns + disabled[0] - enabled[1], most_ns + disabled[1] - enabled[0]
    await_switches(tids["sleeper"], 2)
    recorder.stop()
    for end in commands[1], replies[0]:
        os.close(end)
    assert least_ns <= totals(lab.data)[waiter.pid] <= most_ns


def test_a_wait_that_began_in_a_pause_has_its_kind_and_place(lab):
    commands = os.pipe()
    flags = ("-D", "-1", f"--control=fd:{commands[0]}", "--switch-output")
    recorder = lab.start(*ONLY_WAITS, *flags, "--", lab.workload("waiter"), 0, pass_fds=commands[:1])
    tid = tids_of(recorder)["waiter"]
    wait_until(lambda: "nanosleep" in Path(f"/proc/{tid}/wchan").read_text(), "the first thread to block")
    os.write(commands[1], b"enable\n")

    def is_placed():
        path = recorder.rotate()
        kinds = [frames[0] for own, _, frames in stacks_in(path) if own == tid]
        places = [wait.callchain[-1] for wait in waits_in(path) if wait.tid == tid]
        return ("[sleeping]", place_of(tid)) in zip(kinds, places)

    wait_until(is_placed, "the wait's kind and place")
    recorder.stop(signal.SIGTERM)
    for end in commands:
        os.close(end)


@pytest.mark.cpus(2)
def test_one_full_ring_makes_no_false_wait_and_sleepers_come_back(lab):
    full, other = sorted(os.sched_getaffinity(0))[:2]
    on_full = {"preexec_fn": lambda: os.sched_setaffinity(0, {full})}
    switcher, sleeper = lab.hold("switcher", "-r", 0, 5000, **on_full), lab.hold("spin", 1)
    worker = lab.hold("spin", 0, **on_full)
    wait_until(lambda: is_asleep(worker.pid) and is_asleep(sleeper.pid), "both to sleep")
    pids = f"{switcher.pid},{sleeper.pid},{worker.pid}"
    recorder = lab.start(*ONLY_WAITS, "-p", pids, "-m", 16, "--switch-output", "--stats-json", "stats.json")

    def cpu_ns():
        return int(Path(f"/proc/{worker.pid}/schedstat").read_text().split()[0])

    # The worker wakes and stops on the full ring's CPU, and its next record is a switch-in on the other.
    with frozen(recorder):
        switcher.go().wait()
        lost_from_ns, used_ns = time.monotonic_ns(), cpu_ns()
        worker.go()
        wait_until(lambda: cpu_ns() > used_ns + 100 * MS, "the worker to work")
        with frozen(worker):
            os.sched_setaffinity(worker.pid, {other})
        used_ns = cpu_ns()
        wait_until(lambda: cpu_ns() > used_ns + 10 * MS, "the worker to work again")
        lost_until_ns = time.monotonic_ns()

    def is_back():
        return any(wait.tid == sleeper.pid and wait.time > lost_until_ns for wait in waits_in(recorder.rotate()))

    wait_until(is_back, "the sleeper's wait")
    waits = [wait for path in recorder.stop().rotated() for wait in waits_in(path)]
    assert json.loads((lab.dir / "stats.json").read_text())["lost"] > 0
    assert any(wait.tid == worker.pid and wait.time < lost_from_ns for wait in waits)
    assert not [wait for wait in waits if wait.time > lost_from_ns and wait.time - wait.period < lost_until_ns]


@pytest.mark.parametrize("clock", ["monotonic", "boottime"])
def test_a_zombie_does_not_wait(lab, clock):
    """No tracepoint takes the second clock, so `cs` stands in, which does not tell a thread's state."""
    recorder = lab.start(*ONLY_WAITS, "-a", "-k", clock)
    zombie = lab.run("sleep", 0.01)
    lab.run("sleep", 0.01)
    recorder.stop()
    (exit_ns,) = [record.time for record in PerfData(lab.data).records("EXIT") if record.tid == zombie.pid]
    waits = [wait for wait in waits_in(lab.data) if wait.tid == zombie.pid]
    assert sum(wait.period for wait in waits) >= 9 * MS and max(wait.time for wait in waits) <= exit_ns


def test_cap_perfmon_alone_is_enough(lab):
    require(paranoid_level() <= 2, "kernel.perf_event_paranoid at 2 or below")
    os.chown(lab.dir, 65534, 65534)
    as_user = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=+perfmon", "--ambient-caps=+perfmon")

    def record_without_loss():
        """Such a user has small rings and no priority, so a busy machine can make it lose samples."""
        run = lab.run(*as_user, lab.fastrec, "--off-cpu", *DWARF, "--", lab.workload("waiter"), 200)
        return ", 0 lost," in run.stderr and run

    tids = tids_of(wait_until(record_without_loss, "a recording without loss"))
    kinds = {frames[0] for tid, _, frames in stacks_in(lab.data) if "block_once" in frames or "compete" in frames}
    assert {"[blocked]", "[preempted]"} <= kinds and totals(lab.data)[tids["waiter"]] >= 199 * MS


def test_a_threshold_alone_is_warned_of(lab):
    assert "add --off-cpu" in lab.record("--off-cpu-thresh=5", "--dry-run").stderr


def test_an_ordinary_user_is_refused_with_the_remedy(lab):
    require(paranoid_level() == 2, "kernel.perf_event_paranoid at 2")
    run = lab.record("--off-cpu", "--", "true", user=True, status=255)
    assert "--off-cpu" in run.stderr and "CAP_PERFMON, or set it to 1" in run.stderr and not lab.data.exists()


def test_perf_keeps_the_kinds_when_it_reads_kcore(lab):
    """It looks for one beside the kallsyms file. This one has a single segment, over all of the kernel's text."""
    symbols = Path("/proc/kallsyms").read_text()
    text = next(int(line.split()[0], 16) for line in symbols.splitlines() if line.endswith(" _stext"))
    header = b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<HHIQQQI6H", 4, 0, 1, 0, 64, 0, 0, 64, 56, 1, 0, 0, 0)
    (lab.logs / "kcore").write_bytes(header + struct.pack("<II6Q", 1, 7, 4096, text, 0, 1 << 26, 1 << 26, 4096))
    (lab.logs / "kallsyms").write_text(symbols)
    (lab.logs / "modules").write_text(Path("/proc/modules").read_text() if Path("/proc/modules").exists() else "")
    lab.record("--off-cpu", "--", lab.workload("waiter"), 100)
    lines = perf_script(lab.data, "--kallsyms", lab.logs / "kallsyms", "-F", "ip,sym")
    kinds = [line.split(None, 1)[1] for line in lines if line.strip().startswith("80000000000010")]
    assert len(kinds) == len(waits_in(lab.data)) > 20 and "[unknown]" not in kinds
