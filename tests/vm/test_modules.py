"""Samples in kernel modules get the module's name, symbols and build id."""

import os
import re
import sys
from collections import Counter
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

    # Given the live list of symbols, perf would take the modules' places from /proc/kcore, and not from the file.
    symbols = lab.dir / "symbols"
    symbols.write_bytes(Path("/proc/kallsyms").read_bytes())
    for path in recorder.rotated():
        samples = named_samples(path, [hasher.pid for hasher in hashers.values()], "--kallsyms", symbols)
        ids = perf("buildid-list", "--force", "-i", path).splitlines()
        assert not [sample for sample in samples if sample.binary == UNKNOWN]
        for module, hasher in hashers.items():
            inside = [sample for sample in samples if module in sample.binary]
            assert {sample.pid for sample in inside} == {hasher.pid}, Counter(sample[-2:] for sample in samples)
            assert any(sample.symbol.startswith(module) for sample in inside), inside
            number = Path(f"/sys/module/{module}/notes/.note.gnu.build-id").read_bytes()[16:].hex()
            assert any(re.fullmatch(rf"{number} /lib/modules/.*/{module}\.ko.*", line) for line in ids), ids


def test_a_module_in_a_ko_zst_file_is_not_taken_for_the_kernel(lab, kernel):
    hasher = hash_in(lab, kernel, "wp512")
    index = lab.logs / "modules.dep"
    index.write_text("kernel/crypto/wp512.ko.zst:\n")
    mount = f'mount --bind {index} /lib/modules/{os.uname().release}/modules.dep && exec "$@"'
    recorder = lab.start("-F", 200, "-p", hasher.pid, wrapper=("unshare", "--mount", "sh", "-c", mount, "sh"))
    let_run(hasher, seconds=1)
    recorder.stop()
    hasher.close()

    symbols = lab.dir / "symbols"
    symbols.write_bytes(Path("/proc/kallsyms").read_bytes())
    samples = named_samples(lab.data, [hasher.pid], "--kallsyms", symbols)
    assert any(sample.binary == "[wp512]" and sample.symbol.startswith("wp512") for sample in samples)
    ids = perf("buildid-list", "--force", "-i", lab.data)
    assert ids.splitlines()[0].endswith(" [kernel.kallsyms]") and " [wp512]\n" in ids and ".zst" not in ids
    assert re.search(r"\[wp512\].* wp512", lab.read("report", "-i", lab.data).stdout)


def test_a_live_trace_names_a_module_that_is_loaded_after_it_has_read_kallsyms(lab, kernel):
    script = '"$0" -N -a -F 50 -o - | "$1" trace -i -'
    trace = lab.spawn("sh", "-c", script, lab.fastrec, lab.fastread)
    for module in ("wp512", "rmd160"):
        hasher = hash_in(lab, kernel, module)
        trace.wait_for(lambda: re.search(rf"{module}_\w+\+0x\w+ \(\[{module}\]\)", trace.stdout), f"a name in {module}")
        hasher.close()
    trace.close()
