"""The store under --switch-max-bytes and --switch-max-files: what counts, what goes, and what must stay."""

import os
import signal
import subprocess

import pytest

from harness import PerfData, perf_script
from harness.store import ROUNDS, Store, build, build_id, run_until_sampled

MIB = 1 << 20
USER_TIME = ("-e", "cpu-clock:u")
TWO_FILES = ("--switch-output", "--switch-max-files=2")
ALL_RUNS = (*TWO_FILES, "--switch-max-all-runs")
# Each line of its input is a command.
SHELL = ("--", "sh", "-c", 'while read -r line; do eval "$line" >/dev/null; echo done; done')


@pytest.fixture
def store(lab):
    return Store(lab.home / ".debug")


class Series:
    """A recorder of a shell. Its hook tells when the store has dealt with a file."""

    def __init__(self, lab, *args, **options):
        hook = ("--on-file", 'echo "hooked ${FASTREC_FILE##*/}"')
        self.recorder = lab.start(*USER_TIME, *hook, *args, *SHELL, stdin=subprocess.PIPE, **options)

    def run(self, app):
        """Runs the program, and finishes a file."""
        count = self.recorder.stdout.count("done")
        os.write(self.recorder.popen.stdin.fileno(), f"{app} {ROUNDS}\n".encode())
        self.recorder.wait_for(lambda: self.recorder.stdout.count("done") > count, "the program's end")
        return self.rotate()

    def rotate(self):
        path = self.recorder.rotate()
        self.recorder.wait_for(lambda: f"hooked {path.name}" in self.recorder.stdout, "the hook")
        return path

    def outlive(self):
        """Ends the run, after enough files for TWO_FILES to delete all that came before."""
        self.rotate()
        self.rotate()
        self.recorder.stop(signal.SIGTERM)


def test_an_entry_goes_with_the_last_file_that_needs_it(lab, store):
    old, steady = build(lab, "old", "old_code"), build(lab, "steady", "steady_code")
    series = Series(lab, *TWO_FILES)
    series.run(steady)
    first = series.run(old)
    series.run(steady)
    assert first.exists() and store.has(build_id(old)) and store.has(build_id(steady))
    series.recorder.stop(signal.SIGTERM)
    assert not first.exists() and build_id(old) not in store.keys() and store.has(build_id(steady))
    assert not list(store.path.rglob(f"*{build_id(old)[2:]}"))


def test_an_entry_that_has_gone_comes_back_when_it_is_needed(lab, store):
    app = build(lab, "app", "code")
    series = Series(lab, *TWO_FILES)
    series.run(app)
    series.rotate()
    series.rotate()
    series.recorder.wait_for(lambda: not store.has(build_id(app)), "the entry to go")
    series.run(app)
    assert store.has(build_id(app))


@pytest.mark.parametrize("when", ["before", "meanwhile"])
@pytest.mark.parametrize("other", ["perf", "one-off run", "series", "earlier run"])
def test_what_another_needs_stays(lab, store, other, when):
    app, unshared = build(lab, "app", "shared_code"), build(lab, "unshared", "own_code")
    command = ("-o", "other.data", *USER_TIME, "--", app, ROUNDS)

    def need():
        if other == "perf":
            lab.run("perf", "record", *command)
        elif other == "earlier run":
            lab.record(*TWO_FILES, *command[2:])
        else:
            lab.record(*(TWO_FILES if other == "series" else ()), *command)

    if when == "before" or other == "earlier run":
        need()
    series = Series(lab, *TWO_FILES)
    series.run(f"{unshared} {ROUNDS}; {app}" if (other, when) != ("earlier run", "meanwhile") else unshared)
    if when == "meanwhile" and other != "earlier run":
        need()
    series.outlive()
    assert store.has(build_id(app)) and build_id(unshared) not in store.keys()


def test_an_entry_goes_with_the_last_series_that_needs_it(lab, store):
    app = build(lab, "app", "code")
    first, second = Series(lab, *TWO_FILES), Series(lab, *TWO_FILES, "-o", "other.data")
    first.run(app)
    second.run(app)
    first.outlive()
    assert store.has(build_id(app))
    second.outlive()
    assert build_id(app) not in store.keys()


@pytest.mark.root
@pytest.mark.parametrize("perf_records", [False, True])
def test_the_kernels_symbols_go_too_unless_perf_uses_the_store(lab, store, perf_records):
    in_kernel = ("-e", "cpu-clock", "--", "sh", "-c", "head -c 300M /dev/zero >/dev/null")
    lab.record(*ALL_RUNS, *in_kernel)
    assert list(store.path.rglob("kallsyms"))
    if perf_records:
        lab.run("perf", "record", "-o", "other.data", *in_kernel)
    Series(lab, *ALL_RUNS).outlive()
    assert bool(list(store.path.rglob("kallsyms"))) == perf_records


def test_a_file_that_no_limit_deletes_keeps_its_entries_for_good(lab, store):
    app = build(lab, "app", "code")
    os.mkfifo(lab.dir / "control")
    lab.record(*USER_TIME, "--switch-max-files=2", "--control", "fifo:control", "--", app, ROUNDS)
    Series(lab, *ALL_RUNS).outlive()
    assert (lab.dir / "perf.data.old").exists() and store.has(build_id(app))


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_later_run_deletes_what_an_earlier_one_added(lab, store, ending):
    apps = [build(lab, f"app{i}", f"code{i}") for i in range(3)]
    keys = [build_id(app) for app in apps]
    earlier = Series(lab, "--switch-output", "--switch-max-files=9")
    files = [earlier.run(app) for app in apps]
    earlier.rotate()
    earlier.recorder.stop(ending)
    assert set(keys) <= store.keys()

    # Of the five files, the start deletes one and the end another.
    Series(lab, "--switch-output", "--switch-max-files=4", "--switch-max-all-runs").recorder.stop(signal.SIGTERM)
    assert [path.exists() for path in files] == [store.has(key) for key in keys] == [False, False, True]
    Series(lab, *ALL_RUNS).outlive()
    assert not set(keys) & store.keys() and not list(store.path.rglob(f"*{keys[2]}"))


def test_the_live_file_of_a_killed_run_keeps_its_entries(lab, store):
    app = build(lab, "app", "last_code")
    key, process = build_id(app), run_until_sampled(lab, app)
    killed = lab.start(*USER_TIME, *ALL_RUNS, "-p", process.pid)
    killed.wait_for(lambda: store.has(key) and PerfData(lab.data).note.samples, "a checkpoint and the copy")
    killed.stop(signal.SIGKILL)
    process.close()
    app.unlink()
    leftover, _ = Series(lab, *ALL_RUNS).recorder.stop(signal.SIGTERM).rotated()
    assert "last_code" in "".join(perf_script(leftover, "-F", "ip,sym", home=lab.home))
    Series(lab, *ALL_RUNS).outlive()
    assert key not in store.keys()


def disk_use(lab, recorder, store):
    """The recorder is stopped meanwhile, so that the parts are of one moment."""
    recorder.signal(signal.SIGSTOP)
    os.waitid(os.P_PID, recorder.pid, os.WSTOPPED | os.WNOWAIT)
    used = store.bytes() + sum(path.stat().st_size for path in lab.dir.glob("perf.data*"))
    recorder.signal(signal.SIGCONT)
    return used


def test_files_and_store_stay_under_the_cap_together(lab, store):
    cap = 4 * MIB
    small, large = build(lab, "small", "small_code"), build(lab, "large", "large_code", padding=3 * MIB // 2)
    giant = build(lab, "giant", "giant_code", padding=2 * MIB)
    processes = [run_until_sampled(lab, app) for app in (small, large, giant)]
    for process in processes[1:]:
        process.signal(signal.SIGSTOP)
    flags = (*USER_TIME, "-c", 20_000, "--no-compress", f"--switch-max-bytes={cap}B", "--switch-max-all-runs")
    targets = ("-p", ",".join(str(process.pid) for process in processes))

    def await_under_cap(recorder, condition):
        def check():
            assert disk_use(lab, recorder, store) <= cap
            return condition()

        recorder.wait_for(check, "the next step")

    def await_a_turn_of_the_files(recorder):
        newest = recorder.rotate()
        await_under_cap(recorder, lambda: not newest.exists())

    recorder = lab.start(*flags, *targets)
    await_a_turn_of_the_files(recorder)
    assert disk_use(lab, recorder, store) > cap - 3 * MIB // 2, "the files leave room for the large program anyway"
    processes[1].signal(signal.SIGCONT)
    await_under_cap(recorder, lambda: store.has(build_id(large)))
    processes[2].signal(signal.SIGCONT)
    await_under_cap(recorder, lambda: "is not kept" in recorder.stderr)
    await_a_turn_of_the_files(recorder)
    recorder.stop(signal.SIGKILL)
    assert recorder.stderr.count("warning") == 1 and f"{giant} is not kept" in recorder.stderr
    assert "2.0 MiB of --switch-max-bytes" in recorder.stderr and not store.has(build_id(giant))

    recorder = lab.start(*flags, *targets)
    await_a_turn_of_the_files(recorder)
    assert store.has(build_id(large))
    processes[1].signal(signal.SIGSTOP)
    await_under_cap(recorder, lambda: not store.has(build_id(large)))


def test_a_lower_cap_applies_to_what_earlier_runs_added(lab, store):
    app = build(lab, "app", "code", padding=2 * MIB)
    lab.record(*USER_TIME, "--switch-max-bytes=64M", "--", app, ROUNDS)
    assert store.has(build_id(app))
    recorder = Series(lab, "--switch-max-bytes=1M", "--switch-max-all-runs").recorder
    assert store.bytes() <= MIB // 2 and len(recorder.rotated()) == 1
    assert "part of what earlier runs need is not kept" in recorder.stop(signal.SIGTERM).stderr
