"""What goes into a pack, and that fastread and perf get the true names from it alone."""

import os
import re
import shutil
import signal
import stat
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import perf, wait_until
from harness.holding import opening_hangs
from harness.store import LIBRARY, MAIN, ROUNDS
from harness.store import build as build_spinner
from made_up import CONTEXT_USER, CONTEXT_USER_DEFERRED, HOSTNAME, KERNEL, NO_PID, MadeUp, MadeUpRotated
from packs import MODULE, PACK, forget_store, kallsyms_with, member_ending, members, pack, recordings_in
from packs import sample_in, sample_in_kernel, untar
from test_jit import attach, compiler, finish, map_of, names_in  # noqa: F401, a fixture
from test_symbols import build_inlined, by_addr2line, by_fastread, share_dwarf, split
from toolchain import BASE, build, build_id, keep, names, place_of, reasons, record_samples, report, rows

pytestmark = pytest.mark.program("objcopy")

USER_TIME = ("-e", "cpu-clock:u")
# Without libc's start-up code, each page fault is in a known function.
TOUCHER = """
#include <sys/syscall.h>
static volatile char pages[{pages}][4096] __attribute__((aligned(4096)));
__attribute__((noinline)) static void {name}(void) {{ for (int i = 0; i < {pages}; i++) pages[i][0] = 1; }}
long syscall(long, ...);
void _start(void) {{
    char cue;
    {name}();
    syscall(SYS_write, 1, "ready\\n", 6);
    syscall(SYS_read, 0, &cue, 1);
    syscall(SYS_exit, 0);
}}
"""
CLOCK_READER = "#include <time.h>\nint main(void) {{ for (clock_t end = clock() + 100000; clock() < end;) for (int i = 0; i < 99999; i++) time(0); }}"


def by_perf(folder, path):
    """(pid, symbol, binary) for each sample, with nothing but the folder's store."""
    text = perf("--buildid-dir", folder / ".debug", "script", "-f", "-i", path, "-G", "-F", "pid,ip,sym,dso", allow="NRCPUS")
    return [re.fullmatch(r" *(-?\d+) +\w+ (.*) \((.*)\)", line).groups() for line in text.splitlines()]


@pytest.mark.root
def test_a_rotating_run_across_a_deploy_and_a_containers_exit(lab):
    def toucher(path, name, pages):
        source = TOUCHER.replace("{pages}", str(pages))
        return build_spinner(lab, path, name, "-static", "-nostartfiles", source=source)

    (lab.dir / "bin").mkdir()
    touches = {"old_release": 30, "in_the_container": 50, "newer_release": 70}
    app, image = toucher("bin/app", "old_release", 30), toucher("image", "in_the_container", 50)
    inside = f"mount -t tmpfs none bin && mv {image} {app} && {app}"
    shell = lab.spawn("sh", stdin=subprocess.PIPE)
    recorder = lab.start("-e", "page-faults:u", "-c", 1, "--switch-output=signal", "-p", shell.pid)

    def run(command):
        runs = shell.stdout.count("done")
        os.write(shell.popen.stdin.fileno(), f"{command} && echo done\n".encode())
        shell.wait_for(lambda: shell.stdout.count("ready") > runs, "the program to start")
        pid = shell.pid
        while children := Path(f"/proc/{pid}/task/{pid}/children").read_text():
            pid = int(children)
        recorder.wait_for(lambda: recorder.has_open(Path(f"/proc/{pid}/exe")), "the recorder to open the program")
        os.write(shell.popen.stdin.fileno(), b"\n")
        shell.wait_for(lambda: shell.stdout.count("done") > runs, "the program to end")

    run(app)
    recorder.rotate()
    run(f"unshare --mount --pid --fork sh -c '{inside}'")
    run(app)
    recorder.rotate()
    run(app)
    toucher("bin/app", "newer_release", 70)
    run(app)
    recorder.stop()
    files = recorder.rotated()
    packed, contents = pack(lab, "-i", *files), [path.read_bytes() for path in files]
    for path in (app, *files):
        path.unlink()
    forget_store(lab)
    assert len(files) == 3 and not image.exists()

    def check(samples):
        """Each process has exactly its own build's faults, and its others are in the two functions that all builds have."""
        by_pid = {}
        for pid, symbol in samples:
            by_pid.setdefault(int(pid), Counter())[symbol] += 1
        found = []
        for counts in by_pid.values():
            [name] = set(counts) - {"_start", "syscall"}
            assert counts[name] == touches[name]
            found.append(name)
        assert found == ["old_release", "in_the_container", "old_release", "old_release", "newer_release"]
        return by_pid

    traced = lab.read("trace", "-i", packed)
    ours = check(re.findall(r"(\d+)/\d+ +page-faults\S* ([^ +]+)\S* \(app\)", traced.stdout))
    table = rows(report(lab, "-i", packed, "--sort", "pid,dso,sym"))
    assert {(row["pid"], row["sym"]): row["samples"] for row in table if row["dso"] == "app"} == {
        (pid, symbol): count for pid, counts in ours.items() for symbol, count in counts.items()
    }
    folder = untar(lab, packed)
    assert [(folder / path.name).read_bytes() for path in files] == contents and not traced.stderr
    theirs = [sample for path in files for sample in by_perf(folder, folder / path.name)]
    assert check((pid, symbol) for pid, symbol, binary in theirs if binary == str(app)) == ours
    assert len(theirs) == sum(row["samples"] for row in table)
    assert names(lab, "-i", *(folder / path.name for path in files)) == names(lab, packed)


def test_this_machines_files_and_stores_are_not_used(lab):
    app = build(lab, "app", "name_one")
    key = build_id(lab, app)
    sample_in(lab, app, "name_one").write(lab.data)
    whole = pack(lab)
    app.unlink()
    done = lab.read("pack", "-o", "lacking.tar")
    assert done.stderr == f"fastread: found no symbols to pack for {app}: the file is not on this machine\n"

    build(lab, "app", "name_two", f"-Wl,--build-id=0x{key.hex()}")
    for store in (lab.home, lab.dir):
        keep(store / ".debug", key, "elf", app)
    assert names(lab, whole) == {"name_one": 1}
    assert names(lab, "lacking.tar") == {None: 1} and "the pack has no" in reasons(lab, "lacking.tar")
    assert names(lab, "lacking.tar", "--symfs", "/") == {"name_two": 1}

    local = sample_in(lab, app, "name_two", samples=2).write(lab.dir / "local")
    assert names(lab, local, whole) == names(lab, whole, local) == {"name_one": 1, "name_two": 2}
    assert "two builds of" in lab.read("pack", "-o", "both.tar", whole, local, status=1).stderr
    assert not (lab.dir / "both.tar").exists()


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["build id", "none"])
@pytest.mark.parametrize("form", ["saved pipe", "pipe", "version 1", "vouched for"])
def test_a_recording_that_has_only_inodes(lab, form, flags):
    app = build(lab, "app", "code", *flags)
    made = sample_in(lab, app, "code", MadeUpRotated(0, boot_seconds=2**32) if form == "version 1" else None, with_id=False)
    made.features[HOSTNAME] = made.string(os.uname().nodename)
    made.write(lab.data)
    if form == "pipe":
        lab.run("sh", "-c", f"cat perf.data | {lab.fastread} pack -o {PACK} -i -")
    elif form == "vouched for":
        (lab.dir / f"root{lab.dir}").mkdir(parents=True)
        app.rename(lab.dir / f"root{app}")
        pack(lab, "--symfs", "root")
    else:
        pack(lab)
    build(lab, "app", "other_code", *flags)
    assert names(lab, PACK) == names(lab, pack(lab, PACK, name="again.tar")) == {"code": 1}
    assert (untar(lab, "again.tar") / "perf.data").read_bytes() == lab.data.read_bytes()


def test_a_doubt_about_a_binary_is_packed_too(lab):
    app, other = build(lab, "app", "code"), build(lab, "other", "other_code")
    sample_in(lab, app, "code").write(lab.dir / "sure")
    made = MadeUp()
    made.features[HOSTNAME] = made.string(os.uname().nodename)
    made.list_build_ids((app, build_id(lab, app)))
    made.map(7, BASE, BASE, app, status=other.stat())
    made.sample(7, place_of(lab, app, "code"))
    made.write_file(lab.data)
    assert "perf took the build id from another file" in lab.read("pack", "-o", PACK, "sure", lab.data).stderr
    assert names(lab, PACK) == {"code": 1, None: 1}


@pytest.mark.parametrize("recorder", ["perf", "perf --threads", "killed"])
def test_real_recordings(lab, recorder):
    lab.require_user_recording()
    app = build_spinner(lab, "app", "spinning")
    if recorder == "killed":
        running = lab.start(*USER_TIME, "--", app)
        wait_until(lambda: "spinning" in lab.read("report", status=None).stdout, "a checkpoint")
        running.signal_group(signal.SIGKILL)
        running.wait()
    else:
        lab.run("perf", "record", "-N", *recorder.split()[1:], *USER_TIME, "--", app, ROUNDS)
    expected, checked = names(lab), lab.read("check", "--json").stdout
    again = pack(lab, pack(lab), name="again.tar.zst")
    app.unlink()
    assert expected["spinning"] and names(lab, PACK) == names(lab, again) == expected
    assert lab.read("check", "--json", again).stdout == checked
    folder = untar(lab, PACK)
    lab.run("diff", "-r", lab.data, folder / "perf.data")
    assert (folder / "perf.data").is_dir() or (folder / "perf.data").stat().st_mtime_ns == lab.data.stat().st_mtime_ns
    assert Counter(symbol for _, symbol, _ in by_perf(folder, folder / "perf.data"))["spinning"] == expected["spinning"]


@pytest.mark.parametrize("deferred", [False, True], ids=["chain", "deferred"])
def test_a_binary_that_has_only_frames(lab, deferred):
    app, library = build(lab, "app", "inner"), build(lab, "library", "caller")
    made = sample_in(lab, app, "inner", samples=0)
    made.map(7, 2 * BASE, BASE, library, build_id=build_id(lab, library))
    frames = (place_of(lab, app, "inner"), BASE + place_of(lab, library, "caller") + 1)
    made.sample(7, frames[0], chain=(CONTEXT_USER_DEFERRED, 5) if deferred else (CONTEXT_USER, *frames))
    if deferred:
        made.deferred_frames(7, 5, frames)
    packed = pack(lab, made.write(lab.data))
    library.unlink()
    assert lab.read("report", "--folded", packed).stdout == "app;caller;inner 1\n"


def test_kept_stack_dumps_unwind_by_the_rules_in_a_packed_debug_file(lab):
    lab.require_user_recording()
    flags = ("-O1", "-g", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer")
    library = build_spinner(lab, "lib.so", "in_library", "-shared", "-fPIC", *flags, source=LIBRARY)
    app = build_spinner(lab, "app", "", library, source=MAIN)
    lab.run("objcopy", "--only-keep-debug", library, "lib.debug")
    lab.run("objcopy", "--strip-debug", "--add-gnu-debuglink=lib.debug", library)
    lab.run("perf", "record", "-N", *USER_TIME, "-F", 200, "--call-graph", "dwarf", "--", app, 2 * ROUNDS)
    expected = lab.read("report", "--folded").stdout
    packed = pack(lab, "--no-dwarf")
    for path in (app, library, lab.dir / "lib.debug"):
        path.unlink()
    assert ";main;in_library " in expected and lab.read("report", "--folded", packed).stdout == expected


@pytest.mark.program("dwz")
def test_lines_come_from_the_packed_debug_file_and_alt_file(lab):
    app, alt, expected = share_dwarf(lab)
    split(lab, app, lab.dir / "app.debug")
    whole, small = pack(lab), pack(lab, "--no-dwarf", name="small.tar")
    small.replace(lab.data)
    stacks, lines = by_fastread(lab)
    assert set(stacks) == {"app;outer"} and set(lines) == {None}
    assert member_ending(lab.data, "/debug").size < (lab.dir / "app.debug").stat().st_size

    for path in (app, alt, lab.dir / "app.debug"):
        path.unlink()
    whole.replace(lab.data)
    assert by_fastread(lab) == expected


@pytest.mark.parametrize("flags", [(), ("-gz", "-no-pie")], ids=["plain", "compressed"])
def test_dwarf_is_taken_out_of_a_binary(lab, flags):
    app = build_inlined(lab, "app", "gcc", *flags)
    by_addr2line(lab, app)
    expected = names(lab)
    folder = untar(lab, pack(lab, "--no-dwarf"))
    [copy] = folder.glob(".debug/.build-id/*/*/elf")
    assert ".debug_info" not in lab.run("readelf", "-S", copy).stdout and copy.stat().st_size < app.stat().st_size
    copy.chmod(0o700)
    lab.run(copy)
    app.unlink()
    assert names(lab, PACK) == expected and set(expected) == {"outer"}
    lab.read("unpack", "-o", "plain", PACK)
    assert {symbol for _, symbol, _ in by_perf(folder, lab.dir / "plain")} == {"outer"}


@pytest.mark.parametrize("key", ["-Wl,--build-id=none", "-Wl,--build-id"])
def test_a_debug_link_that_goes_by_checksum_survives(lab, key):
    app = build(lab, "app", "hidden", "-g", key)
    place = place_of(lab, app, "hidden")
    split(lab, app, lab.dir / "app.debug")
    record_samples(lab, app, [place])
    assert names(lab, pack(lab, "--no-dwarf")) == {"hidden": 1}


def test_another_kernel_its_module_and_its_vdso(lab):
    vdso, module = build(lab, "vdso", "in_vdso"), build(lab, "my_fs.ko", "for_perf")
    ids = {"[kernel.kallsyms]": bytes([1] * 20), "/lib/my_fs.ko": build_id(lab, module), "[vdso]": build_id(lab, vdso)}
    made = MadeUp()
    made.list_build_ids(*ids.items())
    sample_in_kernel(made).map(NO_PID, MODULE, 0x1000, "/lib/my_fs.ko")
    made.sample(0, MODULE + 0x70, KERNEL)
    made.map(7, BASE << 16, BASE, "[vdso]")
    made.sample(7, (BASE << 16) - BASE + place_of(lab, vdso, "in_vdso"))
    module_lines = f"{MODULE:x} a __module_base\t[my_fs]\n{MODULE + 0x10:x} t in_module\t[my_fs]\n"
    for key, text in zip(ids.values(), (kallsyms_with("in_kernel"), module_lines)):
        (lab.dir / "lines").write_text(text)
        keep(lab.home / ".debug", key, "kallsyms", lab.dir / "lines")
    keep(lab.home / ".debug", ids["/lib/my_fs.ko"], "elf", module)
    keep(lab.home / ".debug", ids["[vdso]"], "vdso", vdso)
    packed = pack(lab, made.write_file(lab.data))
    forget_store(lab)
    assert names(lab, pack(lab, packed, name="again.tar")) == {"in_kernel": 1, "in_module": 1, "in_vdso": 1}
    folder = untar(lab, "again.tar")
    assert [path.read_bytes() for path in folder.glob(".debug/.build-id/*/*/elf")] == [module.read_bytes()]


def test_a_kernel_without_a_build_id_keeps_the_symbols_that_it_was_given(lab):
    for number, name in enumerate(("first", "second")):
        (lab.dir / "lines").write_text(kallsyms_with(name))
        pack(lab, "--kallsyms", "lines", sample_in_kernel(MadeUp(config=number)).write(lab.data), name=name)
    assert names(lab, "first", "second") == names(lab, pack(lab, "first", "second")) == {"first": 1, "second": 1}


@pytest.mark.root
def test_the_running_kernel_and_vdso(lab):
    app = build_spinner(lab, "app", "", source=CLOCK_READER)
    lab.record("-N", "-e", "cpu-clock", "--", "sh", "-c", f"{app}; dd if=/dev/zero of=/dev/null count=100000")
    expected, packed = rows(report(lab)), pack(lab)
    assert {"[vdso]", "[kernel.kallsyms]"} <= {row["dso"] for row in expected if row["sym"]}
    assert rows(report(lab, packed)) == expected

    # Marked copies show whose symbols are used.
    folder = untar(lab, packed)
    for item in ("kallsyms", "vdso"):
        [link] = [path.parent for path in folder.glob(f".debug/.build-id/*/*/{item}") if "kernel" in str(path.resolve()) or item == "vdso"]
        content = (link / item).read_bytes()
        marked = content.replace(b"time\0", b"tyme\0") if item == "vdso" else re.sub(rb"(?m) ([tT]) (?!_)", rb" \1 packed_", content)
        (link / item).write_bytes(marked)
    lab.run("tar", "-cf", "marked.tar", "-C", folder, ".")
    found = set(names(lab, "marked.tar")) - {None}
    assert any(name.endswith("tyme") for name in found) and any(name.startswith("packed_") for name in found)
    hide = 'mount --bind /dev/null /sys/kernel/notes && mount --bind /dev/null /proc/kallsyms && exec "$@"'
    command = ("perf", "--buildid-dir", folder / ".debug", "script", "-f", "-i", folder / "perf.data", "-F", "ip,sym")
    [kallsyms] = folder.glob(".debug/?kernel.kallsyms?/*/kallsyms")
    assert " packed_" in lab.run(*command, "--kallsyms", kallsyms).stdout
    if perf("version").split()[2] < "7":  # 7.2 takes /proc/kallsyms for any kernel's
        assert " packed_" in lab.run("unshare", "--mount", "sh", "-c", hide, "sh", *command).stdout


@pytest.mark.parametrize("store", [(), ("-N",)], ids=["stored", "no store"])
def test_jit_code(lab, compiler, store):
    jit = compiler().do("map anon", "name 0 inherited")
    recorder = attach(lab, jit, *store)
    jit.do("run 0", "fork", "name 1 childs", "run 0", "run 1", "exit", "dump monotonic", "load 2 dumped", "run 2")
    jit.do("load 3 before", "run 3", "load 3 after", "run 3")
    finish(recorder)
    expected = ["inherited", "childs", "dumped", "before", "after"]
    assert names_in(lab.read("trace").stdout) == expected
    packed = pack(lab, pack(lab), name="again.tar.gz")
    shutil.rmtree(lab.home / ".debug", ignore_errors=True)
    jit.remove_maps()
    [dump] = lab.dir.glob("jit-*.dump")
    dump.unlink()
    jit.do("name 0 wrong", "name 1 wrong", "name 2 wrong")
    assert names_in(lab.read("trace", packed).stdout) == expected

    folder = untar(lab, packed)
    maps = {path.name: path for path in (folder / "tmp").iterdir()}
    assert set(maps) == {map_of(pid).name for pid in jit.pids}
    for pid in set(jit.pids):
        shutil.copy(maps[map_of(pid).name], map_of(pid))
    theirs = Counter(symbol for _, symbol, binary in by_perf(folder, folder / "perf.data") if binary.endswith(".map"))
    ours = names(lab, packed)
    assert theirs == {**{name: ours[name] for name in expected[:3]}, "[unknown]": ours["before"] + ours["after"]}


def test_a_perf_map_that_is_not_in_the_pack_is_not_taken_from_this_machine(lab, compiler):
    jit = compiler().do("map anon")
    recorder = attach(lab, jit, "-N")
    jit.do("run 0")
    finish(recorder)
    assert f"pack for [JIT] tid {jit.pid}: the process wrote no" in lab.read("pack", "-o", PACK).stderr
    jit.do("name 0 late")
    assert names_in(lab.read("trace").stdout) == ["late"] and names_in(lab.read("trace", PACK).stdout) == [None]
    assert "the pack has no sound copy of its perf map" in reasons(lab, PACK)
    assert names_in(lab.read("trace", PACK, "--symfs", "/").stdout) == ["late"]


def test_names_that_are_taken_get_a_number(lab):
    paths = ["a/perf.data", "b/perf.data", "perf.data-2", "tmp", "a/.debug", "b/caf\udce9 \n"]
    for number, path in enumerate(paths):
        (lab.dir / path).parent.mkdir(exist_ok=True)
        made = MadeUp(config=number)
        made.sample(0, 0)
        made.write(lab.dir / path)
    assert "repeats" in lab.read("pack", "-o", PACK, *paths, paths[0]).stderr
    taken = ["perf.data", "perf.data-2", "perf.data-2-2", "tmp-2", ".debug-2", "caf\udce9 \n"]
    assert recordings_in(lab.dir / PACK) == taken and report(lab, PACK)["samples"] == len(paths)


def test_the_output_is_private_and_replaces_no_recording(lab):
    sample_in(lab, build(lab, "app", "code"), "code").write(lab.data)
    (lab.dir / PACK).write_text("a note")
    packed = pack(lab)
    assert {stat.S_IMODE(packed.stat().st_mode)} == {item.mode for item in members(packed).values() if item.isfile()} == {0o600}
    lab.read("unpack", "-o", "plain")
    shutil.copy(lab.data, lab.dir / "other")
    pack(lab, name="small.tgz")
    before = {path: path.read_bytes() for path in lab.dir.iterdir()}
    for name in ("perf.data", "other", "plain", PACK, "small.tgz"):
        assert re.search("would replace|also an input", lab.read("pack", "-o", name, status=1).stderr)
    assert "would replace" in lab.read("unpack", "-o", PACK, status=1).stderr
    assert "not a regular file" in lab.read("pack", "-o", "-", status=1).stderr
    assert "pack needs -o" in lab.read("pack", status=2).stderr
    assert "not a recording" in lab.read("pack", "-o", "new", "app", status=1).stderr
    limited = lab.run("prlimit", "--fsize=9000", lab.fastread, "pack", "-o", "new", status=1)
    assert "cannot write new: File too large" in limited.stderr
    assert {path: path.read_bytes() for path in lab.dir.iterdir()} == before


def test_a_damaged_recording_is_packed_as_it_is(lab):
    made = sample_in(lab, build(lab, "app", "code"), "code", samples=3)
    lab.data.write_bytes(made.data[:-4])
    assert f"wrote {PACK}" in lab.read("pack", "-o", PACK, status=1).stderr
    assert names(lab, PACK, status=1) == {"code": 2}


@pytest.mark.root
@pytest.mark.parametrize("event", ["kill", "more records"])
def test_no_pack_is_left_if_it_cannot_be_complete(lab, event):
    app = build(lab, "app", "code")
    sample_in(lab, app, "code").write(lab.data)
    before = set(lab.dir.iterdir())
    with opening_hangs(app) as is_opened:
        packer = lab.spawn(lab.fastread, "pack", "-o", PACK)
        packer.wait_for(is_opened, "the binary to be opened")
        if event == "kill":
            packer.signal(signal.SIGKILL)
        else:
            with lab.data.open("ab") as data:
                data.write(MadeUp().pack("IHH", 68, 0, 8))
    assert packer.wait() == (137 if event == "kill" else 1) and set(lab.dir.iterdir()) == before
    assert event == "kill" or "perf.data is still being written" in packer.stderr


def test_only_fastread_links_libarchive(lab):
    assert ["libarchive" in lab.run("readelf", "-d", tool).stdout for tool in (lab.fastrec, lab.fastread)] == [False, True]
