"""The store: what is kept, that perf can use it, and that nobody else can."""

import os
import re
import shutil
import signal
import stat
from pathlib import Path

import pytest

from harness import PerfData, perf, perf_script, require
from harness.lab import NOBODY
from harness.naming import let_run
from harness.store import LIBRARY, MAIN, ROUNDS, Store, build, build_id, run_until_sampled

USER_TIME = ("-e", "cpu-clock:u")
MIB = 1 << 20


@pytest.fixture
def store(lab):
    return Store(lab.home / ".debug")


def functions(lab, path=None, home=None, **options):
    lines = perf_script(path or lab.data, "-F", "ip,sym", home=home or lab.home, **options)
    return {line.split()[1] for line in lines if line.strip()}


def warnings(recorder):
    return re.findall("^fastrec: warning: (.*)", recorder.stderr, re.MULTILINE)


def record_app(lab, *args, **options):
    return lab.record(*USER_TIME, *args, "--", lab.dir / "app", ROUNDS, **options)


def check_one_warning(lab, recorder, pattern):
    [warning] = [text for text in warnings(recorder) if "keep" in text]
    assert re.search(pattern, warning) and "-N" in warning
    assert PerfData(lab.data).note.samples and not PerfData(lab.data).lost_samples()


@pytest.mark.parametrize("flags", [(), ("--overwrite",), ("--buildid-mmap",)], ids=["plain", "dump", "kernel's ids"])
def test_perf_names_a_binary_that_has_been_rebuilt(lab, store, flags):
    app = build(lab, "app", "old_code")
    key, content = build_id(app), app.read_bytes()
    recorder = record_app(lab, *flags)
    assert not warnings(recorder) and app.stat().st_nlink == 1
    build(lab, "app", "new_code")
    assert (store.entry(key) / "elf").read_bytes() == content
    [path] = lab.dir.glob("perf.data*")
    assert "old_code" in functions(lab, path)
    assert not {"old_code", "new_code"} & functions(lab, path, home=lab.dir)


def test_a_pipe_fills_it_too(lab, store):
    app = build(lab, "app", "piped")
    with lab.data.open("wb") as output:
        lab.record(*USER_TIME, "-o", "-", "--", app, ROUNDS, stdout=output)
    app.unlink()
    assert "piped" in functions(lab)


@pytest.mark.parametrize("flags", [("-N",), ("-B",), ("--buildid-dir", "other", "-N")], ids=" ".join)
def test_it_can_be_turned_off(lab, store, flags):
    build(lab, "app", "code")
    assert not warnings(record_app(lab, *flags))
    assert not store.path.exists() and not (lab.dir / "other").exists()


def test_it_can_be_moved(lab, store):
    key = build_id(build(lab, "app", "code"))
    record_app(lab, "-N", "--buildid-cache", "--buildid-dir", "other/")
    assert Store(lab.dir / "other").has(key) and not store.path.exists()


@pytest.mark.parametrize("folder, cause", [("perf.data", "Not a directory"), ("no/such", "No such file")])
def test_a_bad_folder_is_refused_before_any_file_is_touched(lab, folder, cause):
    lab.data.write_text("earlier")
    assert cause in lab.record("--buildid-dir", folder, "--", "true", status=234).stderr
    assert list(lab.dir.iterdir()) == [lab.data] and lab.data.read_text() == "earlier"


def test_only_sampled_binaries_are_kept_and_only_once(lab, store):
    idle = build(lab, "idle.so", "unused", "-shared", "-fPIC", "-nostdlib", source="void {name}(void) {{}}")
    app = build(lab, "app", "code", "-Wl,--no-as-needed", idle)
    record_app(lab)
    assert any(record.filename == str(idle) for record in PerfData(lab.data).records("MMAP2"))
    assert store.has(build_id(app)) and build_id(idle) not in store.keys()
    before = (store.entry(build_id(app)) / "elf").stat()
    shutil.copy(app, lab.dir / "twin")
    lab.record(*USER_TIME, "--", "./twin", ROUNDS)
    assert os.path.samestat(before, (store.entry(build_id(app)) / "elf").stat())


@pytest.mark.root
def test_a_library_that_was_deleted_before_the_recording(lab, store):
    library = build(lab, "lib.so", "in_library", "-shared", "-fPIC", source=LIBRARY)
    key = build_id(library)
    process = run_until_sampled(lab, build(lab, "app", "", library, source=MAIN))
    library.unlink()
    recorder = lab.start(*USER_TIME, "-p", process.pid)
    let_run(process)
    recorder.stop()
    process.close()
    assert store.has(key) and "in_library" in functions(lab)


@pytest.mark.root
def test_a_container_that_has_ended_and_the_hosts_binary_at_its_path(lab):
    (lab.dir / "bin").mkdir()
    app, image = build(lab, "bin/app", "on_host"), build(lab, "image", "in_container")
    inside = f"mount -t tmpfs none bin && mv {image} {app} && {app} {ROUNDS}"
    lab.record(*USER_TIME, "--", "sh", "-c", f"unshare --mount sh -c '{inside}' && {app} {ROUNDS}")
    app.unlink()
    assert not image.exists() and {"on_host", "in_container"} <= functions(lab)


def test_a_binary_without_a_build_id_is_kept_under_its_stand_in(lab, store):
    app = build(lab, "app", "code", "-Wl,--build-id=none")
    record_app(lab)
    [key] = [key for key in store.keys() if key.startswith("00000000")]
    assert (store.entry(key) / "elf").read_bytes() == app.read_bytes()


@pytest.mark.parametrize("change", ["another build", "cut short", "no build id"])
def test_a_binary_that_is_overwritten_before_its_turn_is_not_kept(lab, store, change):
    flags = ("-Wl,--build-id=none",) if change == "no build id" else ()
    app, other = build(lab, "app", "old_code", *flags), build(lab, "other", "new_code", *flags)
    content = app.read_bytes()[:-1000] if change == "cut short" else other.read_bytes()
    process = run_until_sampled(lab, app)
    with store.blocked():
        recorder = lab.start(*USER_TIME, "--switch-output", "-p", process.pid, "-p", lab.hold("spin", 1).pid)
        let_run(process)
        recorder.rotate()
        process.close()
        app.write_bytes(content)
    recorder.stop()
    assert [text for text in warnings(recorder) if text.startswith(f"{app} was overwritten")]
    assert not store.keys() and not store.drafts()


def test_the_copy_outlives_an_overwrite_even_where_perf_had_made_a_hard_link(lab, store):
    app, other = build(lab, "app", "old_code"), build(lab, "other", "new_code")
    lab.run("perf", "buildid-cache", "--add", app)
    entry = store.entry(build_id(app))
    target = entry.readlink()
    assert app.stat().st_nlink == 2
    assert not warnings(record_app(lab))
    app.write_bytes(other.read_bytes())
    assert entry.readlink() == target and "old_code" in functions(lab)


def test_a_damaged_entry_is_repaired(lab, store):
    app = build(lab, "app", "code")
    entry = store.entry(build_id(app))
    record_app(lab)
    os.truncate(entry / "elf", 5000)
    entry.unlink()
    record_app(lab)
    assert (entry / "elf").read_bytes() == app.read_bytes()


@pytest.mark.parametrize("place", ["app.debug", ".debug/app.debug"])
def test_the_debug_file_of_a_stripped_binary_is_kept(lab, store, place):
    app, debug = build(lab, "app", "stripped_code", "-g"), lab.dir / place
    key = build_id(app)
    debug.parent.mkdir(exist_ok=True)
    lab.run("objcopy", "--only-keep-debug", app, debug)
    lab.run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", app)
    record_app(lab)
    assert (store.entry(key) / "debug").read_bytes() == debug.read_bytes()
    debug.unlink()
    app.unlink()
    assert "stripped_code" in functions(lab)


def test_an_unstripped_twin_gives_its_symbols_to_a_stripped_entry(lab):
    app = build(lab, "app", "twin_code")
    lab.run("strip", "-o", "stripped", app)
    lab.record(*USER_TIME, "--", "./stripped", ROUNDS)
    record_app(lab)
    app.unlink()
    assert "twin_code" in functions(lab)


@pytest.mark.root
@pytest.mark.parametrize("bait", ["link", "another's", "another build"])
def test_a_debug_link_cannot_lead_to_another_file(lab, store, bait):
    app, debug = build(lab, "app", "code", "-g"), lab.dir / "app.debug"
    lab.run("objcopy", "--only-keep-debug", app, debug)
    lab.run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", app)
    os.chown(app, NOBODY, NOBODY)
    debug.chmod(0o600 if bait == "another's" else 0o644)
    if bait == "link":
        debug.symlink_to(debug.rename(lab.logs / "elsewhere"))
    elif bait == "another build":
        build(lab, debug.name, "other_code", "-g")
    record_app(lab)
    assert store.has(build_id(app)) and not store.has(build_id(app), "debug")


def test_a_link_at_a_binarys_path_leads_nowhere(lab, store):
    app, secret = build(lab, "app", "code"), build(lab, "secret", "secret_code")
    content, process = app.read_bytes(), run_until_sampled(lab, app)
    app.unlink()
    for name in ("app", "app (deleted)"):
        (lab.dir / name).symlink_to(secret)
    recorder = lab.start(*USER_TIME, "-p", process.pid)
    let_run(process)
    recorder.stop()
    assert [(store.entry(key) / "elf").read_bytes() for key in store.keys()] == [content]


CLOCK_READER = """
#include <time.h>
int main(void) {{ struct timespec now; for (int i = 0; i < 2000000; i++) clock_gettime(CLOCK_MONOTONIC, &now); }}
"""


@pytest.mark.root
def test_the_kernels_symbols_and_the_vdso_are_where_perf_looks(lab, store):
    build(lab, "app", "", source=CLOCK_READER)
    lab.record("-e", "cpu-clock", "--", "sh", "-c", "./app; head -c 300M /dev/zero >/dev/null")
    ids = {name: key for key, name in map(str.split, perf("buildid-list", "-i", lab.data).splitlines())}
    kernel = ids["[kernel.kallsyms]"]
    own_lines = [line for line in Path("/proc/kallsyms").read_text().splitlines() if "\t[" not in line]
    assert (store.entry(kernel) / "kallsyms").read_text().splitlines() == own_lines
    assert build_id(store.entry(ids["[vdso]"]) / "vdso") == ids["[vdso]"]

    # As on another kernel: give the recording and the entry another id.
    other, named = kernel[::-1], functions(lab)
    lab.data.write_bytes(lab.data.read_bytes().replace(bytes.fromhex(kernel), bytes.fromhex(other)))
    folder = store.entry(kernel).resolve()
    folder.rename(folder.with_name(other))
    assert functions(lab) == named
    assert named - functions(lab, home=lab.dir, allow="No kallsyms")


@pytest.mark.root
def test_hidden_addresses_are_not_kept(lab, store):
    without_syslog = ("setpriv", "--bounding-set=-syslog", "--inh-caps=-syslog")
    hides = int(lab.run(*without_syslog, "tail", "-n1", "/proc/kallsyms").stdout.split()[0], 16) == 0
    lab.run(*without_syslog, lab.fastrec, "-e", "cpu-clock", "--", "sh", "-c", "head -c 300M /dev/zero >/dev/null")
    assert bool(list(store.path.rglob("kallsyms"))) != hides


def test_perf_archive_packs_it_and_perf_record_shares_it(lab, store):
    app = build(lab, "app", "archived")
    script = Path(perf("--exec-path").strip()) / "perf-archive"
    require(script.exists(), "perf-archive")
    record_app(lab)
    theirs = lab.run("perf", "record", "-o", "theirs.data", *USER_TIME, "--", app, ROUNDS)
    assert "link" not in theirs.stderr
    build(lab, "app", "rebuilt")
    lab.run("perf", "archive", lab.data)
    elsewhere = lab.dir / "elsewhere"
    (elsewhere / ".debug").mkdir(parents=True)
    lab.run("tar", "xf", "perf.data.tar.bz2", "-C", elsewhere / ".debug")
    assert "archived" in functions(lab, home=elsewhere) and "archived" in functions(lab, lab.dir / "theirs.data")


def test_all_that_it_creates_is_private(lab, store):
    build(lab, "app", "code")
    record_app(lab, "--switch-max-bytes=64M", umask=0)
    modes = {path.lstat().st_mode for path in (store.path, *store.path.rglob("*")) if not path.is_symlink()}
    assert modes == {stat.S_IFDIR | 0o700, stat.S_IFREG | 0o600}


@pytest.mark.parametrize("part", [".", ".fastrec", ".build-id"])
def test_a_folder_that_others_can_write_is_refused(lab, store, part):
    build(lab, "app", "code")
    store.path.mkdir(mode=0o700)
    (store.path / part).mkdir(exist_ok=True)
    (store.path / part).chmod(0o777)
    check_one_warning(lab, record_app(lab), "another user owns it or can write to it")
    assert not list(store.path.rglob("elf"))


@pytest.mark.root
@pytest.mark.parametrize("planted", [None, "folder", "link"])
def test_root_leaves_the_home_of_sudos_caller_alone(lab, planted):
    build(lab, "app", "code")
    home, roots = lab.user_home, lab.dir / "roots"
    roots.mkdir()
    if planted:
        lab.run(*(("mkdir",) if planted == "folder" else ("ln", "-s", roots)), home / ".debug", user=True)
    before = list(home.rglob("*"))
    check_one_warning(lab, record_app(lab, env={"HOME": home}), "a link that" if planted == "link" else "sudo add -H")
    assert list(home.rglob("*")) == before and not list(roots.iterdir())


def test_the_users_own_link_to_the_store_is_followed_but_none_that_leads_out_of_it(lab, store):
    key, outside = build_id(build(lab, "app", "code")), lab.dir / "outside"
    outside.mkdir()
    (lab.dir / "real").mkdir(mode=0o700)
    store.path.symlink_to(os.path.relpath(lab.dir / "real", lab.home))
    store.entry(key).parent.mkdir(parents=True, mode=0o700)
    store.entry(key).parent.parent.chmod(0o700)
    store.entry(key).symlink_to("../../../outside")
    assert store.entry(key).samefile(outside) and not warnings(record_app(lab))
    assert store.has(key) and not list(outside.iterdir())


@pytest.mark.parametrize("home, cause", [(None, "HOME is not set"), ("/nonexistent/home", "No such file")])
def test_no_home_costs_one_warning(lab, home, cause):
    build(lab, "app", "code")
    check_one_warning(lab, record_app(lab, env={"HOME": home}), cause)


def test_an_ordinary_user_has_a_store_or_one_warning(lab):
    lab.require_user_recording()
    key = build_id(build(lab, "app", "code"))
    (lab.dir / "read-only").mkdir(mode=0o555)
    check_one_warning(lab, record_app(lab, "--buildid-dir", "read-only/store", user=True), "Permission denied")
    record_app(lab, user=True)
    assert Store(lab.user_home / ".debug").has(key)


@pytest.mark.root
def test_a_small_disk_is_left_to_the_recording(lab):
    small, large = build(lab, "small", "small_code"), build(lab, "large", "large_code", padding=7 * MIB)
    (lab.dir / "disk").mkdir()
    record = f"{lab.fastrec} -e cpu-clock:u -o disk/perf.data --buildid-dir disk/store"
    workload = f"sh -c '{large} {ROUNDS}; {small} {ROUNDS}'"
    script = f"mount -t tmpfs -o size=8M none disk && {record} -- {workload} && cp -a disk/* ."
    check_one_warning(lab, lab.run("unshare", "--mount", "sh", "-c", script), "nearly full")
    store = Store(lab.dir / "store")
    assert store.has(build_id(small)) and build_id(large) not in store.keys() and not store.drafts()


def test_holes_stay_holes_and_a_giant_is_left_out(lab, store):
    sparse, giant = build(lab, "sparse", "sparse_code"), build(lab, "giant", "giant_code")
    os.truncate(sparse, 200 * MIB)
    os.truncate(giant, 5000 * MIB)
    recorder = lab.record(*USER_TIME, "--", "sh", "-c", f"{sparse} {ROUNDS}; {giant} {ROUNDS}")
    [warning] = warnings(recorder)
    assert warning.startswith(str(giant)) and "4 GiB" in warning and build_id(giant) not in store.keys()
    copy = (store.entry(build_id(sparse)) / "elf").stat()
    assert copy.st_size == 200 * MIB and copy.st_blocks * 512 < MIB


def test_recorders_share_it_and_clear_up_after_killed_ones(lab, store):
    app = build(lab, "app", "code", padding=20 * MIB)
    process = run_until_sampled(lab, app)
    with store.blocked():
        (store.path / ".fastrec/drafts").mkdir(mode=0o700)
        (store.path / ".fastrec/drafts/0").mkdir(mode=0o700)
        (store.path / ".fastrec/drafts/0/elf").write_text("half")
        recorders = [lab.start(*USER_TIME, "--switch-output", "-o", f"{i}.data", "-p", process.pid) for i in range(4)]
        let_run(process)
        for recorder in recorders:
            recorder.rotate()
    for recorder in recorders:
        assert not warnings(recorder.stop())
    assert (store.entry(build_id(app)) / "elf").read_bytes() == app.read_bytes() and not store.drafts()


def test_a_store_that_is_deleted_during_a_run_is_filled_again(lab, store):
    app = build(lab, "app", "code")
    process = run_until_sampled(lab, app)
    recorder = lab.start(*USER_TIME, "--switch-output", "-p", process.pid)
    recorder.wait_for(lambda: store.has(build_id(app)), "the copy")
    recorder.wait_for(lambda: store_thread(recorder, "State").startswith("S"), "the store to be idle")
    shutil.rmtree(store.path)
    recorder.rotate()
    let_run(process)
    assert not warnings(recorder.stop()) and store.has(build_id(app))


def test_a_file_is_announced_at_once_and_its_hook_waits_for_the_store(lab, store):
    app = build(lab, "app", "code")
    process = run_until_sampled(lab, app)
    hook = f"cmp {app} {store.entry(build_id(app))}/elf && echo $FASTREC_SEQUENCE"
    with store.blocked():
        recorder = lab.start(*USER_TIME, "--switch-output", "--on-file", hook, "--on-end", "echo end", "-p", process.pid)
        let_run(process)
        recorder.rotate()
        recorder.signal(signal.SIGINT)
        recorder.wait_for(lambda: "Captured and wrote" in recorder.stderr, "the summary")
        assert len(recorder.rotated()) == 2 and not recorder.stdout and recorder.returncode is None
    recorder.wait()
    assert recorder.stdout.split() in (["0", "1", "end"], ["1", "0", "end"]) and not warnings(recorder)


@pytest.mark.parametrize("impatient", [False, True])
def test_a_store_that_hangs_holds_up_neither_hooks_nor_the_exit(lab, store, impatient):
    process = run_until_sampled(lab, build(lab, "app", "code"))
    with store.blocked():
        recorder = lab.start(*USER_TIME, "--on-file", "echo hook", "-p", process.pid)
        let_run(process)
        recorder.signal(signal.SIGINT)
        recorder.wait_for(lambda: "copying binaries" in recorder.stderr, "word of the wait")
        if impatient:
            recorder.signal(signal.SIGINT)
        assert recorder.wait() == 128 + signal.SIGINT
    assert PerfData(lab.data).note.samples
    assert ("gave up waiting" in recorder.stderr) == ("hook" in recorder.stdout) == (not impatient)


def store_thread(recorder, field):
    statuses = (path.read_text() for path in Path(f"/proc/{recorder.pid}/task").glob("*/status"))
    status = next((text for text in statuses if text.startswith("Name:\tfastrec-store\n")), "")
    return "".join(re.findall(rf"^{field}:\s*(.*)", status, re.MULTILINE))


def test_its_thread_has_a_low_priority_and_sleeps_while_nothing_new_is_sampled(lab, store):
    app = build(lab, "app", "code")
    process = run_until_sampled(lab, app)
    recorder = lab.start(*USER_TIME, "-p", process.pid)
    recorder.wait_for(lambda: store.has(build_id(app)), "the copy")
    tid = store_thread(recorder, "Pid")
    recorder.wait_for(lambda: "futex" in Path(f"/proc/{tid}/wchan").read_text(), "the store to be idle")
    wake_ups = store_thread(recorder, "voluntary_ctxt_switches")
    for _ in range(2):
        samples = PerfData(lab.data).note.samples
        recorder.wait_for(lambda before=samples: PerfData(lab.data).note.samples > before, "a checkpoint")
    assert store_thread(recorder, "voluntary_ctxt_switches") == wake_ups
    assert os.getpriority(os.PRIO_PROCESS, int(tid)) > os.getpriority(os.PRIO_PROCESS, recorder.pid)
