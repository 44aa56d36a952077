"""Makes packs, and takes them apart with another implementation of tar."""

import shutil
import tarfile

from made_up import KERNEL, NO_PID, MadeUp
from toolchain import BASE, build_id, place_of

TEXT, MODULE = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000
PACK = "all.tar"


def pack(lab, *args, name=PACK, **options):
    """Fails if anything is missing from it."""
    done = lab.read("pack", "-o", name, *args, **options)
    assert not done.stderr, repr(done)
    return lab.dir / name


def forget_store(lab):
    shutil.rmtree(lab.home / ".debug")


def untar(lab, path, folder="untarred"):
    (lab.dir / folder).mkdir()
    assert not lab.run("tar", "-xf", path, "-C", folder).stderr
    return lab.dir / folder


def members(path):
    with tarfile.open(path) as tar:
        return {member.name: member for member in tar}


def member_ending(path, suffix):
    [found] = [member for name, member in members(path).items() if name.endswith(suffix)]
    return found


def recordings_in(path):
    return [name for name in members(path) if not name.startswith((".debug/", "tmp/"))]


def flip(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


def sample_in(lab, program, function, made=None, samples=1, with_id=True):
    made = made or MadeUp()
    made.comm(7, "app")
    made.map(7, BASE, BASE, program, build_id=build_id(lab, program) if with_id else None)
    place = place_of(lab, program, function)
    for _ in range(samples):
        made.sample(7, place)
    return made


def sample_in_kernel(made):
    made.map(NO_PID, TEXT, 0x10000, "[kernel.kallsyms]_text", offset=TEXT)
    made.sample(0, TEXT + 0x110, KERNEL)
    return made


def kallsyms_with(function):
    return f"{TEXT:x} T _text\n{TEXT + 0x100:x} t {function}\n{TEXT + 0x200:x} T _etext\n"
