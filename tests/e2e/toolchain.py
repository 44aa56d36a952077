"""Builds small binaries, and makes up recordings with a sample at chosen addresses in them."""

import hashlib
import json
import re
import shutil
from collections import Counter

from made_up import MadeUp

BASE = 0x10000000
PROGRAM = """
#include <time.h>
__attribute__((noinline)) static void FUNCTION(void) { for (volatile int i = 0; i < 1000000; i++); }
int main(void) { for (const clock_t end = clock() + 50000; clock() < end;) FUNCTION(); }
"""


def build(lab, name, function, *flags):
    """A program that spends 50 ms in that function. Builds differ in nothing but the name."""
    (lab.dir / "program.c").write_text(PROGRAM)
    key = hashlib.sha1(function.encode()).hexdigest()  # the linker's own does not depend on the names
    lab.run("cc", "-O1", f"-DFUNCTION={function}", f"-Wl,--build-id=0x{key}", *flags, "-o", name, "program.c")
    return lab.dir / name


def build_id(lab, path):
    return bytes.fromhex(re.search(r"Build ID: (\w+)", lab.run("readelf", "-n", path).stdout)[1])


def keep(store, key, kind, path):
    """Copies a file into a store."""
    folder = store / ".build-id" / key.hex()[:2] / key.hex()[2:]
    folder.mkdir(parents=True, exist_ok=True)
    return shutil.copy(path, folder / kind)


def functions(lab, path):
    """The range of addresses of each function that has a size."""
    found = re.findall(r"^(\w+) (\w+) [tTW] (.*)$", lab.run("nm", "-S", path).stdout, re.MULTILINE)
    return {name: range(int(start, 16), int(start, 16) + int(size, 16)) for start, size, name in found}


def loaded_at(lab, path, addresses):
    """Where those addresses lie when all of the file is mapped at BASE."""
    listing = lab.run("readelf", "-lW", path).stdout
    ((offset, start),) = re.findall(r"LOAD +(\w+) (\w+) .* R E ", listing)
    return [BASE + address - int(start, 16) + int(offset, 16) for address in addresses]


def place_of(lab, path, function):
    return loaded_at(lab, path, functions(lab, path)[function][:1])[0]


def record_samples(lab, path, places, **identity):
    made = MadeUp()
    made.comm(7, "app")
    made.map(7, BASE, BASE, path, **identity)
    for place in places:
        made.sample(7, place)
    return made.write(lab.data)


def report(lab, *args, **options):
    return json.loads(lab.read("report", "--json", *args, **options).stdout)


def rows(found):
    return [row for event in found["events"] for row in event["rows"]]


def names(lab, *args, **options):
    """The number of samples in each symbol."""
    total = Counter()
    for row in rows(report(lab, "--sort", "sym", *args, **options)):
        total[row["sym"]] += row["samples"]
    return total


def reasons(lab, *args, **options):
    return " ".join(entry["reason"] for entry in report(lab, *args, **options)["unresolved"])
