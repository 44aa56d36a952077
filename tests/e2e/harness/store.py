"""What is in a store of binaries, and small programs to fill one with."""

import fcntl
import re
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.naming import let_run

# spin() never returns unless it is given a number of rounds. A build id does not cover symbols, so the name is data too.
LIBRARY = """
const char name[] = "{name}", padding[{padding}] = {{ 1 }};
__attribute__((noinline)) void {name}(long rounds) {{ for (volatile long i = 0; !rounds || i < rounds; i++); }}
void (*spin)(long) = {name};
"""
MAIN = """
#include <stdlib.h>
#include <unistd.h>
extern void (*spin)(long);
int main(int argc, char **argv) {{ if (write(1, "ready\\n", 6) == 6) spin(argc > 1 ? atol(argv[1]) : 0); }}
"""
ROUNDS = 50_000_000


def build(lab, path, function, *flags, padding=1, source=LIBRARY + MAIN):
    """Renames a new program over the path. It spends its time in that function."""
    draft = lab.logs / "program"
    draft.with_suffix(".c").write_text(source.format(name=function, padding=padding))
    lab.run("cc", "-o", draft, draft.with_suffix(".c"), "-Wl,--build-id", *flags)
    draft.chmod(0o755)
    return draft.replace(lab.dir / path)


def run_until_sampled(lab, *argv, **options):
    """Starts a program of build()'s, and returns it once it has spun for a while."""
    process = lab.spawn(*argv, **options)
    process.wait_for(lambda: "ready\n" in process.stdout, "the program to start")
    let_run(process)
    return process


def build_id(path):
    notes = subprocess.run(["readelf", "-n", path], capture_output=True, text=True, check=True).stdout
    return re.search(r"Build ID: (\w+)", notes)[1]


class Store:
    def __init__(self, path):
        self.path = Path(path)

    def entry(self, key):
        return self.path / ".build-id" / key[:2] / key[2:]

    def has(self, key, item="elf"):
        return (self.entry(key) / item).is_file()

    def keys(self):
        return {link.parent.name + link.name for link in self.path.glob(".build-id/*/*")}

    def drafts(self):
        return list(self.path.glob(".fastrec/drafts/*"))

    def files(self):
        """It may be changing meanwhile."""
        while True:
            with suppress(FileNotFoundError):
                return {path: path.lstat() for path in self.path.rglob("*") if path.is_file()}

    def bytes(self):
        return sum({status.st_ino: status.st_size for status in self.files().values()}.values())

    @contextmanager
    def blocked(self):
        """Holds the store's lock. To a recorder, that is like a file system that hangs."""
        (self.path / ".fastrec").mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.chmod(0o700)
        with open(self.path / ".fastrec/lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
