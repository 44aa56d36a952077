"""A pack as input: in every form and command, and cut, damaged or made to mislead."""

import io
import json
import os
import re
import signal
import subprocess
import tarfile

import pytest
import zstandard

from harness.process import descriptors
from made_up import MadeUp, MadeUpRotated
from packs import PACK, flip, member_ending, members, pack, sample_in
from toolchain import build, build_id, names, reasons

MIB = 1 << 20


@pytest.fixture
def packed(lab):
    """Two files of a run, with 100 samples each. The binary is gone."""
    app = build(lab, "app", "code")
    for number in range(2):
        made = sample_in(lab, app, "code", MadeUpRotated(number, run_id=5), samples=100)
        made.write(lab.dir / f"part{number}", is_last=number == 1)
    path = pack(lab, "part0", "part1")
    app.rename(lab.dir / "elsewhere")
    return path


def entry(name, content=b"", **fields):
    info = tarfile.TarInfo(name)
    info.size = len(content)
    for field, value in fields.items():
        setattr(info, field, value)
    return info, io.BytesIO(content)


def write_tar(path, *entries):
    with tarfile.open(path, "w", format=tarfile.PAX_FORMAT) as tar:
        for info, content in entries:
            tar.addfile(info, content)
    return path


@pytest.mark.program("xz")
@pytest.mark.parametrize("way", ["{} -i all.tar", "{} -i - <all.tar", "cat all.tar | {} -i -", "{} -i <(gzip <all.tar)", "{} -i z"])
def test_every_command_reads_it(lab, packed, way):
    (lab.dir / "z").write_bytes(zstandard.compress(packed.read_bytes()))

    def run(command):
        done = lab.run("bash", "-c", way.format(f"{lab.fastread} {command}"))
        assert not done.stderr
        return done.stdout

    assert run("report --folded") == "app;code 200\n" and run("trace").count(" code+") == 200
    assert run("check --json") == run("check --json --strict") == lab.read("check", "--json", "part0", "part1").stdout
    run("unpack -o joined")
    lab.read("unpack", "-o", "expected", "part0", "part1")
    assert (lab.dir / "joined").read_bytes() == (lab.dir / "expected").read_bytes()
    run("pack -o again.tar.xz")
    lab.run("xz", "--test", "again.tar.xz")
    assert names(lab, "again.tar.xz") == {"code": 200}


def test_it_mixes_with_other_inputs(lab, packed):
    app = (lab.dir / "elsewhere").rename(lab.dir / "app")
    loose = sample_in(lab, app, "code").write(lab.dir / "loose")
    parts = [pack(lab, name, name=f"{name}.tar") for name in ("part0", "part1", "loose")]
    assert names(lab, parts[0], "part1", loose) == names(lab, *parts) == {"code": 201}
    lab.read("check", "--strict", parts[0], "part1")
    assert "part1 repeats what was read from all.tar:part1" in lab.read("check", PACK, "part1").stderr
    assert "loose.tar:loose repeats what was read from loose" in lab.read("check", "loose", "loose.tar").stderr


def test_check_copies_nothing_from_a_plain_pack_and_no_symbols_from_a_compressed_one(lab, packed):
    lab.read("check", "--strict", packed, env={"TMPDIR": "/no/such"})
    assert re.search(r"cannot copy all.tar:\S+/elf .* set TMPDIR", lab.read("report", PACK, env={"TMPDIR": "/no/such"}, status=1).stderr)
    size = sum(members(packed)[name].size for name in ("part0", "part1"))
    lab.run("gzip", packed)
    lab.run("prlimit", f"--fsize={size}", lab.fastread, "check", f"{PACK}.gz")
    assert "set TMPDIR" in lab.run("prlimit", f"--fsize={size}", lab.fastread, "report", f"{PACK}.gz", status=1).stderr


def test_its_copies_have_no_names(lab, packed):
    (temporary := lab.dir / "temporary").mkdir()
    reader = lab.spawn(lab.fastread, "report", "-i", "-", stdin=subprocess.PIPE, env={"TMPDIR": temporary})
    os.write(reader.popen.stdin.fileno(), packed.read_bytes()[:8192])

    def has_copy():
        return any(target.startswith(f"{temporary}/") for target in descriptors(reader.pid).values())

    reader.wait_for(has_copy, "a temporary file")
    assert not list(temporary.iterdir())
    reader.signal(signal.SIGKILL)
    assert reader.wait() == 137 and not list(temporary.iterdir())


@pytest.mark.parametrize("is_piped", [False, True], ids=["file", "pipe"])
def test_a_cut_pack_gives_what_is_sound(lab, packed, is_piped):
    content, second, elf = packed.read_bytes(), members(packed)["part1"], member_ending(packed, "/elf")
    last = member_ending(packed, "end-of-pack")
    cuts = {
        second.offset: ({None: 100}, "last members are missing"),
        second.offset + 100: ({None: 100}, f"at offset {second.offset}"),
        second.offset_data + second.size // 2: (None, "within part1"),
        elf.offset_data + 5000: ({None: 200}, f"within {elf.name}"),
        last.offset: ({"code": 200}, "last members are missing"),
    }
    for size, (expected, message) in cuts.items():
        packed.write_bytes(content[:size])
        source = f"cat {PACK} | {{}} -i -" if is_piped else f"{{}} {PACK}"
        done = lab.run("sh", "-c", source.format(f"{lab.fastread} report --json --sort sym"), status=1)
        found = {row["sym"]: row["samples"] for row in json.loads(done.stdout)["events"][0]["rows"]}
        assert found == expected if expected else 100 < found[None] < 200
        assert re.search(f"{'standard input' if is_piped else PACK} is cut short.*{message}", done.stderr)
        assert "NOT SOUND" in lab.read("check", PACK, status=1).stdout


def test_a_changed_byte_gives_no_wrong_name(lab, packed):
    elf = member_ending(packed, "/elf")
    flip(packed, packed.read_bytes().index(b"\0code\0", elf.offset_data) + 1)
    done = lab.read("report", PACK, status=1)
    assert done.stderr.count(f"{PACK}:{elf.name} is damaged") == 1 and "cut" not in done.stdout
    assert names(lab, PACK, status=1) == {None: 200}
    assert lab.read("check", PACK) and "checksum" in lab.read("check", "--strict", PACK, status=1).stderr


def test_damage_to_a_recording_stays_known_in_a_new_pack(lab, packed):
    flip(packed, packed.read_bytes().index(b"app\0"))
    assert f"{PACK}:part0 is damaged" in lab.read("pack", "-o", "again.tar", PACK, status=1).stderr
    assert "again.tar:part0 is damaged" in lab.read("check", "again.tar", status=1).stderr


@pytest.mark.parametrize("header, expected", [(0, {"code": 200}), (1024, {None: 100})], ids=["extended", "main"])
def test_a_damaged_header(lab, packed, header, expected):
    """libarchive finds the next header after the first kind only."""
    second = members(packed)["part1"]
    flip(packed, second.offset + header + 12)
    assert names(lab, PACK, status=1) == expected
    assert f"{PACK} is cut short or damaged at offset {second.offset}" in lab.read("check", PACK, status=1).stderr


def test_no_name_or_link_leads_outside(lab, packed):
    app, recording = lab.dir / "elsewhere", (lab.dir / "part0").read_bytes()
    key, link = build_id(lab, app).hex(), {"type": tarfile.SYMTYPE}
    (outside := lab.dir / "outside").mkdir()
    (outside / "elf").write_bytes(app.read_bytes())
    refused = [
        entry(f"{outside}/absolute", recording),
        entry("a/../../outside/relative", recording),
        entry("linked", linkname=f"{lab.dir}/part1", **link),
        entry("hard", linkname=f"{lab.dir}/part1", type=tarfile.LNKTYPE),
        entry("fifo", type=tarfile.FIFOTYPE),
        entry("x" * 513, recording),
        entry("part0", (lab.dir / "part1").read_bytes()),
    ]
    ignored = [
        entry(f".debug/.build-id/{key[:2]}/{key[2:]}", linkname=str(outside), **link),
        entry(f".debug/.fastrec/binaries/{key}/elf", linkname=str(app), **link),
        entry(".debug/door", linkname=str(outside), **link),
        entry(".debug/door/through", b"text"),
    ]
    write_tar(packed, entry("part0", recording), *refused, *ignored)
    lab.run("gzip", "--keep", packed)
    before = set(lab.dir.rglob("*"))
    for name in (PACK, f"{PACK}.gz"):
        done = lab.read("report", "--folded", name, env={"TMPDIR": outside}, status=1)
        assert done.stdout == "app;[app] 100\n"
        assert re.findall(f"^fastread: {name}:(\\S+) .* left out", done.stderr, re.M) == [info.name[:512] for info, _ in refused]
    assert set(lab.dir.rglob("*")) == before


def test_a_member_is_confirmed_like_any_binary(lab, packed):
    other = build(lab, "other", "wrong").read_bytes()
    write_tar(packed, entry("part0", (lab.dir / "part0").read_bytes()), entry(member_ending(packed, "/elf").name, other))
    assert names(lab, PACK) == {None: 100} and "no sound copy" in reasons(lab, PACK)


def test_a_recording_cannot_reach_into_the_next_member(lab, packed):
    recording = (lab.dir / "part0").read_bytes()
    write_tar(packed, entry("start", recording[:2048]), entry(".debug/rest", recording))
    lab.data.write_bytes(recording[:2048])
    alone, inside = (lab.read("check", name, status=1) for name in ("perf.data", PACK))
    assert inside.stdout == alone.stdout and inside.stderr == alone.stderr.replace("perf.data", f"{PACK}:start")


def test_limits(lab):
    made = MadeUp()
    made.sample(0, 0)
    start = write_tar(lab.dir / PACK, entry("first", made.data)).read_bytes()[:1024]
    header = entry(".debug/zeros", size=1 << 40)[0].tobuf()
    lab.data.write_bytes(zstandard.compress(start + header) + zstandard.compress(bytes(64 * MIB)) * 8)
    done = lab.read("check", status=1)
    assert "samples:    1 " in done.stdout and "more than the limit of 256 MiB and 1,000 times" in done.stderr

    write_tar(lab.data, *(entry(f"/{number}") for number in range(100)))
    assert lab.read("check", status=1).stderr.count("\n") == 21

    folder = entry("folder", type=tarfile.DIRTYPE)[0].tobuf(tarfile.USTAR_FORMAT)
    noise = b"\x50\x2a\x4d\x18" + MIB.to_bytes(4, "little") + bytes(MIB)  # a frame to skip, which lowers the ratio
    lab.data.write_bytes(zstandard.compress(start) + noise + zstandard.compress(folder * 1024) * 1024)
    assert "limit of 1,048,576 members" in lab.read("check", status=1).stderr


def test_what_is_no_pack_says_so(lab):
    write_tar(lab.data, entry(".debug/nothing"))
    assert "perf.data has no recordings in it" in lab.read("report", status=1).stderr
    lab.data.write_bytes(zstandard.compress(MadeUp().data))
    assert "if it is a compressed recording, decompress it first" in lab.read("report", status=1).stderr
    write_tar(lab.data, entry("notes", b"some text, and some more"))
    assert "perf.data:notes is not a recording" in lab.read("report", status=1).stderr
