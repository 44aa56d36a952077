"""Stock perf as the judge of a recording: a warning is a failure."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness.machine import PATIENCE_SECONDS, require, scaled

# A system-wide recording holds other people's programs, which may be stripped, replaced or gone by now.
ABOUT_A_BINARY = re.compile(r"continuing without symbols|^no symbols found in |was updated \(is prelink enabled")
OUR_PROGRAMS = f"fastrec-programs-{os.getpid()}-"


def is_warning(line, allow):
    if not line.strip() or (allow and re.search(allow, line)):
        return False
    return OUR_PROGRAMS in line or not ABOUT_A_BINARY.search(line)


def perf(*args, allow=None, stdin=subprocess.DEVNULL, cwd=None, home=None, wrapper=(), timeout=2 * PATIENCE_SECONDS):
    """Returns perf's output. Lines on stderr fail the test, unless the regular expression `allow` finds them.

    Without `home`, its build-id cache is empty.
    """
    require(shutil.which("perf"), "perf")
    argv = [*wrapper, "perf", *map(str, args)]
    with tempfile.TemporaryDirectory() as empty:
        env = {**os.environ, "HOME": str(home or empty), "DEBUGINFOD_URLS": "", "LC_ALL": "C", "PERF_PAGER": "cat"}
        done = subprocess.run(argv, stdin=stdin, cwd=cwd, env=env, capture_output=True, timeout=scaled(timeout))
    stderr = done.stderr.decode(errors="replace")
    assert done.returncode == 0, f"{argv} exited with {done.returncode}:\n{stderr}"
    warnings = [line for line in stderr.splitlines() if is_warning(line, allow)]
    assert not warnings, f"{argv} warned:\n" + "\n".join(warnings)
    return done.stdout.decode(errors="replace")


def read_with(command, path, args, options):
    with Path(path).open("rb") as file:
        is_pipe = file.read(16)[8:] == (16).to_bytes(8, "little")
    if not is_pipe:
        return perf(command, "--force", "-i", path, *args, **options)
    with Path(path).open("rb") as file:
        return perf(command, "-i", "-", *args, stdin=file, **options)


def perf_script(path, *args, **options):
    """The lines of `perf script`."""
    return read_with("script", path, args, options).splitlines()


def perf_report(path, *args, **options):
    """The text of `perf report --stdio`."""
    return read_with("report", path, ("--stdio", *args), options)
