"""Samples in kernel modules get the module's name, symbols and build id."""

import sys
from pathlib import Path

from harness import perf
from harness.naming import UNKNOWN, let_run, named_samples

HASH_FOREVER = """
import socket, sys
algorithm = socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET)
algorithm.bind(("hash", sys.argv[1]))
hasher, _ = algorithm.accept()
print("ready", flush=True)
while True:
    hasher.send(bytes(60000))
"""


def hash_in(lab, kernel, module):
    kernel.load(module)
    process = lab.spawn(sys.executable, "-c", HASH_FOREVER, module)
    process.wait_for(lambda: process.stdout, f"hashing with {module}")
    return process


def test_modules_are_named_whether_loaded_before_or_on_the_way(lab, kernel):
    hashers = {"wp512": hash_in(lab, kernel, "wp512")}
    recorder = lab.start("-a", "-F", 200, "--switch-output")
    hashers["rmd160"] = hash_in(lab, kernel, "rmd160")
    for end_file in (recorder.rotate, recorder.stop):
        let_run(*hashers.values(), seconds=1)
        end_file()
    for hasher in hashers.values():
        hasher.close()

    for path in recorder.rotated():
        samples = named_samples(path, [hasher.pid for hasher in hashers.values()])
        ids = perf("buildid-list", "--force", "-i", path).splitlines()
        assert not [sample for sample in samples if sample.binary == UNKNOWN]
        for module, hasher in hashers.items():
            inside = [sample for sample in samples if Path(sample.binary).name.startswith(f"{module}.ko")]
            assert {sample.pid for sample in inside} == {hasher.pid}
            assert any(sample.symbol.startswith(module) for sample in inside), inside
            number = Path(f"/sys/module/{module}/notes/.note.gnu.build-id").read_bytes()[16:].hex()
            assert f"{number} {inside[0].binary}" in ids
