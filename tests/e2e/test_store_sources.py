"""The files that the store copies from: on a file system that hangs, and in a container."""

import ctypes
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.holding import AT_FDCWD, FAN_CLASS_CONTENT, FAN_MARK_ADD, FAN_NONBLOCK, opening_hangs
from harness.lab import NOBODY
from harness.naming import let_run
from harness.store import ROUNDS, Store, build, build_id, run_until_sampled
from test_symbols import split
from toolchain import names

pytestmark = [pytest.mark.root, pytest.mark.program("objcopy")]

USER_TIME = ("-e", "cpu-clock:u")
FAN_ACCESS_PERM, FAN_MARK_REMOVE, FAN_MARK_IGNORED_MASK = 0x20000, 0x2, 0x20


@pytest.fixture
def store(lab):
    return Store(lab.home / ".debug")


@contextmanager
def reading_hangs(path):
    """Yields a function from whose call on reads of the file hang, if it was opened within the block."""
    libc = ctypes.CDLL(None)
    with open(libc.fanotify_init(FAN_CLASS_CONTENT | FAN_NONBLOCK, os.O_RDONLY), "rb", buffering=0) as events:

        def mark(flags):
            assert libc.fanotify_mark(events.fileno(), flags, ctypes.c_uint64(FAN_ACCESS_PERM), AT_FDCWD, bytes(path)) == 0

        mark(FAN_MARK_ADD | FAN_MARK_IGNORED_MASK)
        mark(FAN_MARK_ADD)
        yield lambda: mark(FAN_MARK_REMOVE | FAN_MARK_IGNORED_MASK)


def copying_threads(recorder):
    return [path.read_text() for path in Path(f"/proc/{recorder.pid}/task").glob("*/comm")].count("fastrec-copy\n")


@pytest.mark.parametrize("recovers", [True, False], ids=["for a while", "for good"])
def test_a_binary_that_cannot_be_read_holds_up_no_other(lab, store, recovers):
    slow, other = build(lab, "slow", "in_slow"), build(lab, "other", "in_other")
    keys = [build_id(slow), build_id(other)]
    process, later = run_until_sampled(lab, slow), lab.spawn("sh", "-c", f"read cue; exec {other}", stdin=subprocess.PIPE)
    with reading_hangs(slow) as hang:
        with store.blocked():
            hook = ("--on-file", "echo hook")
            recorder = lab.start(*USER_TIME, "--switch-output", *hook, "-p", f"{process.pid},{later.pid}")
            let_run(process)
            recorder.rotate()
            hang()
        later.go()
        recorder.wait_for(lambda: store.has(keys[1]), "the other binary's copy")
        for _ in range(3):
            let_run(process)
            recorder.rotate()
        recorder.wait_for(lambda: recorder.stdout.count("hook") == 4, "the hooks")
        assert not store.has(keys[0]) and copying_threads(recorder) == 2
        if not recovers:
            recorder.stop()
        process.close()
    if recovers:
        recorder.wait_for(lambda: store.has(keys[0]), "the copy")
        recorder.stop()
        assert (store.entry(keys[0]) / "elf").read_bytes() == slow.read_bytes()
    assert recorder.stderr.count(f"{slow} is not kept whole") == 1 and "gave up" not in recorder.stderr
    assert not store.drafts()


def test_a_debug_file_that_cannot_be_opened_holds_up_no_binary(lab, store):
    app, other = build(lab, "app", "in_app", "-g"), build(lab, "other", "in_other")
    split(lab, app, lab.dir / "app.debug")
    with opening_hangs(lab.dir / "app.debug"):
        recorder = lab.start(*USER_TIME, "--", "sh", "-c", f"{app} {ROUNDS}; {other}")
        recorder.wait_for(lambda: store.has(build_id(app)) and store.has(build_id(other)), "both copies")
        assert not store.has(build_id(app), "debug")
    recorder.wait_for(lambda: store.has(build_id(app), "debug"), "the debug file")


@pytest.mark.parametrize("place", ["debug link", "build id", "chroot", "after its exit", "link", "linked folder", "another's"])
def test_a_containers_debug_file_is_kept_unless_it_is_bait(lab, store, place):
    image = lab.dir / "image"
    image.mkdir()
    (lab.dir / "bin").mkdir()
    app = build(lab, "image/app", "in_container", "-g", *["-static"] * (place == "chroot"))
    key = build_id(app)
    debug = image / (f".build-id/{key[:2]}/{key[2:]}.debug" if place == "build id" else ".debug/app.debug")
    split(lab, app, debug, link=place != "build id")
    if place == "link":
        debug.symlink_to(debug.rename(lab.dir / "elsewhere"))
    elif place == "linked folder":
        debug.parent.symlink_to(debug.parent.rename(lab.dir / "elsewhere"))
    elif place == "another's":
        os.chown(app, NOBODY, NOBODY)
        debug.chmod(0o600)
    inside = {
        "build id": "mount --bind image /usr/lib/debug && exec image/app",
        "chroot": "exec chroot image /app",
        "after its exit": f"mount --bind image bin && bin/app {ROUNDS} && echo ended && sleep inf",
    }.get(place, "mount --bind image bin && exec bin/app")
    if place == "build id" and not os.path.isdir("/usr/lib/debug"):
        inside = f"mount -t overlay -o lowerdir=/usr/lib:{lab.dir}/lib none /usr/lib && {inside}"
        (lab.dir / "lib/debug").mkdir(parents=True)
    container = lab.spawn("unshare", "--mount", "sh", "-c", f"read cue; {inside}", stdin=subprocess.PIPE)
    with store.blocked():
        recorder = lab.start(*USER_TIME, "-p", container.pid)
        container.go().wait_for(lambda: ("ended" if place == "after its exit" else "ready") in container.stdout, "the program")
        if place != "after its exit":
            let_run(container)
    recorder.wait_for(lambda: store.has(key), "the copy")
    recorder.stop()
    container.close()
    shutil.rmtree(image)
    is_bait = place in ("link", "linked folder", "another's")
    assert store.has(key, "debug") == ("in_container" in names(lab)) == (not is_bait)
