"""Builds the earlier fastrec that file sizes and the merger's CPU are compared with."""

import os
import subprocess
import tempfile
from pathlib import Path

from probes import Failure

COMMIT = "7df1bb0a61265ee0b3a878ddbf56cf14e1e46ee2"
NAME = COMMIT[:7]


class NoHistory(Exception):
    """The commit is not to be had, as in a release's archive or a shallow clone."""


def export(repository: Path, commit: str, tree: Path) -> None:
    try:
        archive = subprocess.run(["git", "-C", repository, "archive", commit], capture_output=True, check=False)
    except FileNotFoundError:
        raise NoHistory("git is not installed") from None
    if archive.returncode:
        raise NoHistory(archive.stderr.decode(errors="replace").strip().partition("\n")[0])
    tree.parent.mkdir(parents=True, exist_ok=True)
    # Renamed once whole, so that an interrupted export is not taken for a finished one.
    with tempfile.TemporaryDirectory(dir=tree.parent) as parent:
        draft = Path(parent) / tree.name
        draft.mkdir()
        if subprocess.run(["tar", "-x", "-C", draft], input=archive.stdout, check=False).returncode:
            raise Failure(f"cannot unpack commit {commit} into {tree.parent}")
        draft.rename(tree)


def build(repository: Path, commit: str, parent: Path) -> Path:
    """Returns the folder of its programs. CC and CFLAGS come through the environment, as for the present build."""
    tree = parent / f"baseline-{commit[:7]}"
    if not tree.exists():
        export(repository, commit, tree)
    command = ["make", "-s", f"-j{os.cpu_count() or 1}", "BUILD=build", "VARIANT=", "build/fastrec", "build/ringstress"]
    made = subprocess.run(command, cwd=tree, capture_output=True, text=True, check=False)
    if made.returncode:
        raise Failure(f"cannot build {tree}; leave the baseline out with --recorders\n{made.stderr[-2000:]}")
    return tree / "build"
