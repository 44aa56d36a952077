"""Where fastread finds the names of a stripped binary, and source lines and inlined frames."""

import itertools
import lzma
import os
import re
import shutil
import socket
from collections import Counter

import pytest

from harness import perf_report, wait_until
from made_up import MadeUp
from toolchain import BASE, build, build_id, functions, keep, loaded_at, names, place_of, record_samples, report, rows

pytestmark = pytest.mark.program("objcopy")

HEADER = """
INLINE __attribute__((always_inline)) int inner(volatile int *n) {
    return *n * 3;
}
INLINE __attribute__((always_inline)) int middle(volatile int *n) {
    int sum = 0;
    for (int i = 0; i < *n; i++)
        sum += inner(n);
    return sum;
}
"""
INLINED = """
#include <time.h>
#ifdef __cplusplus
#define INLINE inline /* addr2line misnames a C++ function that has no mangled name */
#else
#define INLINE static inline
#endif
#include "inlined.h"
#ifdef __cplusplus
namespace space {
#endif
__attribute__((noinline)) int outer(volatile int *n) {
    return middle(n) + SALT;
}
#ifdef __cplusplus
}
using space::outer;
#endif
int main(void) { volatile int n = 1000000; for (const clock_t end = clock() + 100000; clock() < end;) outer(&n); }
"""
GO = """package main
type Mill[T any] struct{ n int; v T }
//go:noinline
func (m *Mill[T]) Grind() {
    for i := 0; i < 1000; i++ {
        m.n += i
    }
}
func main() { (&Mill[struct{ a int; b string }]{}).Grind() }
"""


def split(lab, program, debug, link=True):
    debug.parent.mkdir(parents=True, exist_ok=True)
    lab.run("objcopy", "--only-keep-debug", program, debug)
    lab.run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug}"] if link else []), program)


@pytest.mark.program("ld.lld")
@pytest.mark.parametrize("linker, folder", [("bfd", "."), ("lld", ".debug")])
def test_a_debug_link_without_a_build_id_goes_by_its_checksum(lab, linker, folder):
    flags = ("-g", f"-fuse-ld={linker}", "-Wl,--build-id=none")
    program, debug = build(lab, "app", "right", *flags), lab.dir / folder / "app.dbg"
    place = place_of(lab, program, "right")
    split(lab, program, debug)
    record_samples(lab, program, [place])
    assert names(lab) == {"right": 1}
    assert [row["line"] for row in rows(report(lab, "--sort", "srcline"))] == [3]

    split(lab, build(lab, "other", "wrong", *flags), debug)
    assert names(lab) == {None: 1}
    debug.unlink()
    os.mkfifo(debug)
    assert names(lab) == {None: 1}


def test_minidebuginfo(lab):
    program = build(lab, "app", "hidden")
    place = place_of(lab, program, "hidden")
    split(lab, program, lab.dir / "mini", link=False)
    packed = lzma.compress((lab.dir / "mini").read_bytes())
    zeros = lzma.compress(bytes(1 << 20), preset=0)
    index_bytes = 4 * (int.from_bytes(zeros[-8:-4], "little") + 1)
    bomb = zeros[:12] + zeros[12 : -12 - index_bytes] * 257  # the header, and then its one block again and again
    for contents, name in ((packed, "hidden"), (packed[:-40], None), (bomb, None)):
        (lab.dir / "mini.xz").write_bytes(contents)
        lab.run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program, "with")
        record_samples(lab, lab.dir / "with", [place])
        assert names(lab) == {name: 1}
        assert ("limit of 256 MiB" in lab.read("report").stderr) == (contents is bomb)


def build_inlined(lab, name, compiler="gcc", *flags, salt=1):
    (lab.dir / "inlined.h").write_text(HEADER)
    (lab.dir / "inlined.c").write_text(INLINED)
    lab.run(compiler, "-O2", "-g", f"-DSALT={salt}", "-Wl,--build-id", *flags, "-o", name, "inlined.c")
    return lab.dir / name


def by_addr2line(lab, program):
    """Records a sample at each byte of outer(). Returns their folded stacks and their lines."""
    (addresses,) = (span for name, span in functions(lab, program).items() if "outer" in name)
    record_samples(lab, program, loaded_at(lab, program, addresses), build_id=build_id(lab, program))
    stacks, lines = Counter(), Counter()
    listing = lab.run("addr2line", "-aifC", "-e", program, *map(hex, addresses)).stdout
    for entry in re.split(r"^0x\w+\n", listing, flags=re.MULTILINE)[1:]:
        outermost, *others = (name.partition("(")[0] for name in reversed(entry.splitlines()[::2]))
        stacks[";".join(["app", outermost, *(f"{name}_[i]" for name in others)])] += 1
        path, line = re.match(r"(.*):([\d?]+)", entry.splitlines()[1]).groups()
        lines[(os.path.normpath(path), int(line)) if line not in "0?" else None] += 1
    assert any(stack.endswith("outer;middle_[i];inner_[i]") for stack in stacks)
    return stacks, lines


def by_fastread(lab, **options):
    folded = lab.read("report", "--folded", "--inline", **options).stdout.splitlines()
    lines = Counter()
    for row in rows(report(lab, "--sort", "srcline", **options)):
        lines[(os.path.normpath(row["file"]), row["line"]) if row["line"] else None] += row["samples"]
    return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in folded)}, lines


@pytest.mark.program("clang")
@pytest.mark.program("g++")
@pytest.mark.program("ld.lld")
@pytest.mark.parametrize(
    "command", ["gcc", "gcc -gdwarf-4 -gz -no-pie", "g++", "clang -gdwarf-4 -fuse-ld=lld", "clang++ -xc++ -gdwarf-4"]
)
def test_lines_and_inlined_frames_are_those_of_addr2line(lab, command):
    expected = by_addr2line(lab, build_inlined(lab, "app", *command.split()))
    assert by_fastread(lab) == expected
    assert "inner" not in lab.read("report", "--folded").stdout + lab.read("report").stdout
    table = lab.read("report", "--inline", "--sort", "sym,srcline").stdout
    assert re.search(r"\[\.\] inner \(inlined\) +/\S+/inlined\.h:3$", table, re.MULTILINE)
    found = rows(report(lab, "--inline"))
    assert {row["sym"] for row in found if row["inlined"]} == {"inner", "middle"}


def test_lines_are_those_of_perf(lab):
    lab.require_user_recording()
    lab.record("-e", "cpu-clock:u", "--", build_inlined(lab, "app", "gcc", "-no-pie"))
    listing = perf_report(lab.data, "-n", "--dsos", "app", "--sort", "srcline")
    theirs = {(name, int(line)): int(n) for n, name, line in re.findall(r"% +(\d+) +(inlined\.h):(\d+)", listing)}
    found = rows(report(lab, "--sort", "srcline"))
    ours = {("inlined.h", row["line"]): row["samples"] for row in found if (row["file"] or "").endswith("inlined.h")}
    assert ours == theirs and ours


def share_dwarf(lab):
    """Two builds, and the alt file into which dwz has moved what they have in common."""
    program, other = build_inlined(lab, "app"), build_inlined(lab, "other", salt=2)
    expected = by_addr2line(lab, program)
    lab.run("dwz", "-m", "common", "-M", "common", program, other)
    return program, lab.dir / "common", expected


@pytest.mark.program("dwz")
def test_the_alt_file_of_dwz_is_found_and_confirmed(lab):
    program, alt, expected = share_dwarf(lab)
    assert by_fastread(lab) == expected

    saved = alt.rename(lab.dir / "saved")
    shutil.copy(program, alt)
    done = lab.read("report", "--folded", "--inline")
    assert re.fullmatch(r"app;outer \d+\n", done.stdout) and ".gnu_debugaltlink names is missing" in done.stderr
    keep(lab.home / ".debug", build_id(lab, saved), "debug", saved)
    assert by_fastread(lab) == expected


@pytest.mark.program("go")
@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_a_stripped_go_binary_has_the_names_and_lines_of_a_whole_one(lab, mode, tmp_path_factory):
    (lab.dir / "mill.go").write_text(GO)
    env = {"GOCACHE": tmp_path_factory.getbasetemp() / "go", "GOPROXY": "off", "GOFLAGS": "", "CGO_ENABLED": 0}
    lab.run("go", "build", f"-buildmode={mode}", "-o", "whole", "mill.go", env=env)
    lab.run("go", "build", f"-buildmode={mode}", "-ldflags=-s -w", "-o", "bare", "mill.go", env=env)
    spans = functions(lab, lab.dir / "whole")
    (grind,) = (span for name, span in spans.items() if re.fullmatch(r"main\.\(\*Mill\[(go\.shape|\.\.\.).*Grind", name))
    places = loaded_at(lab, lab.dir / "whole", [*grind, *spans["main.main"], spans["runtime.mallocgc"][0]])
    found = []
    for name in ("whole", "bare"):
        record_samples(lab, lab.dir / name, places)
        table = rows(report(lab, "--sort", "sym,srcline"))
        found.append({(re.sub(r"\[.*\]", "[]", row["sym"]), row["file"], row["line"], row["samples"]) for row in table})
    assert found[0] == found[1]
    assert {row[:3] for row in found[1]} > {("main.(*Mill[]).Grind", str(lab.dir / "mill.go"), 6)}
    assert {row[0] for row in found[1]} == {"main.(*Mill[]).Grind", "main.main", "runtime.mallocgc"}


def client_of(lab, port, cache="cache", **more):
    urls = f"http://127.0.0.1:{port}"
    return {"DEBUGINFOD_URLS": urls, "DEBUGINFOD_CACHE_PATH": lab.dir / cache, "no_proxy": "127.0.0.1", **more}


@pytest.mark.root
@pytest.mark.program("debuginfod")
@pytest.mark.program("dwz")
@pytest.mark.program("ip")
def test_debuginfod_has_the_binary_its_debug_file_and_the_alt_file(lab):
    """The server listens on every address, so it gets a network of its own that has only loopback."""
    program, alt, (stacks, _) = share_dwarf(lab)
    served = lab.dir / "served"
    split(lab, program, served / "app.debug", link=False)
    program.rename(served / "stripped")
    alt.rename(served / "alt")
    script = "ip link set lo up && echo up && exec debuginfod -p 8002 -d index -c 1 -F served"
    server = lab.spawn("unshare", "-n", "sh", "-c", script, env={"DEBUGINFOD_URLS": None})
    server.wait_for(lambda: "up" in server.stdout, "the server's network")
    caches = (f"cache{number}" for number in itertools.count())  # a cache remembers what was not found

    def fetched(env):
        command = ["nsenter", "-n", "-t", server.pid, lab.fastread, "report", "--folded", "--inline"]
        return set(lab.run(*command, env=env).stdout.splitlines())

    expected = {f"{stack} {count}" for stack, count in stacks.items()}
    wait_until(lambda: fetched(client_of(lab, 8002, next(caches))) == expected, "the server to have read its files")
    assert fetched(client_of(lab, 8002, "cache0", DEBUGINFOD_URLS="")) == {f"app;[app] {stacks.total()}"}


@pytest.mark.program("debuginfod")
def test_a_silent_server_is_asked_once_and_never_for_a_stand_in(lab):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        env = client_of(lab, server.getsockname()[1], DEBUGINFOD_TIMEOUT=1)
        record_samples(lab, "/gone", [BASE], build_id=bytes(4) + b"\xff" * 16)
        assert not lab.read("report", env=env).stderr
        pytest.raises(BlockingIOError, server.accept)

        made = MadeUp()
        for number in (1, 2, 3):
            made.map(7, number << 12, 0x1000, "/gone", build_id=bytes([number] * 20))
            made.sample(7, number << 12)
        assert "debuginfod did not answer in time" in lab.read("report", made.write(lab.data), env=env).stderr
        server.accept()[0].close()
        pytest.raises(BlockingIOError, server.accept)
