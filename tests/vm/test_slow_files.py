"""Binaries that open slowly, or never. A permission check stands in for the disk or the file server."""

import os
import re
import select
import shutil
import struct
import sys
import threading
import time
from contextlib import contextmanager

from harness import perf_script, scaled
from harness.holding import gate_before
from harness.naming import let_run, named_samples

FAN_ALLOW = 1
EVENT = struct.Struct("IBBHQii")  # fanotify_event_metadata

MAP_AS_CODE = """
import mmap, os, signal, sys
maps = [mmap.mmap(os.open(path, os.O_RDONLY), 0, prot=mmap.PROT_READ | mmap.PROT_EXEC) for path in sys.argv[1:]]
print("ready", flush=True)
signal.pause()
"""


@contextmanager
def allowing_slowly(gate):
    done = threading.Event()

    def answer():
        while not done.is_set():
            if select.select([gate], [], [], 0.1)[0]:
                *_, fd, _ = EVENT.unpack(gate.read(EVENT.size))
                time.sleep(0.02)
                os.write(gate.fileno(), struct.pack("iI", fd, FAN_ALLOW))
                os.close(fd)

    thread = threading.Thread(target=answer)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_a_binary_that_never_opens_delays_neither_files_nor_the_exit(lab, kernel):
    spin = lab.spawn(lab.workload("spin"), 0)
    let_run(spin)
    with gate_before(lab.workload("spin")) as gate:
        recorder = lab.start("-p", spin.pid, "-F", 200, "--switch-output")
        assert select.select([gate], [], [], scaled(10))[0], "the recorder did not open the binary"
        for end_file in (recorder.rotate, recorder.stop):
            let_run(spin)
            end_file()
    for path in recorder.rotated():
        assert any(sample.symbol == "spin_hot" for sample in named_samples(path, [spin.pid]))


def test_the_last_of_many_slow_binaries_has_its_id_in_the_first_file(lab, kernel):
    copies = [lab.dir / f"slow{number}" for number in range(20)]
    for copy in copies:
        shutil.copy(lab.workload("spin"), copy)
    mapper = lab.spawn(sys.executable, "-c", MAP_AS_CODE, *copies)
    mapper.wait_for(lambda: mapper.stdout, "the mappings")
    with gate_before(*copies) as gate, allowing_slowly(gate):
        lab.start("-p", mapper.pid).stop()
    mappings = "\n".join(perf_script(lab.data, "--show-mmap-events", "-F", "pid"))
    assert set(re.findall(r"<[0-9a-f]{40}>.*/(slow\d+)$", mappings, re.MULTILINE)) == {copy.name for copy in copies}
