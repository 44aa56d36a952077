#!/usr/bin/python3
"""check-layers.py FILE...: checks that each file is in a layer, and which way its includes point.

It also checks that nothing in src/ prints or exits.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

LOW = ("src/base", "src/io/format")
STAGES = (*LOW, "src/sort", "src/io/write", "src/task", "src/symbol/live", "src/core/common", "src/core/ring")
READING = (*LOW, "src/io/read", "src/task", "src/unwind")
# What each layer may include besides itself.
MAY_INCLUDE: dict[str, tuple[str, ...]] = {
    "src/base": (),
    "src/sort": ("src/base",),
    "src/io/format": ("src/base",),
    "src/io/read": LOW,
    "src/io/compress": LOW,
    "src/io/write": (*LOW, "src/io/read"),
    "src/task": LOW,
    "src/go": (*LOW, "src/io/read", "src/task"),
    "src/unwind": (*LOW, "src/go"),
    "src/symbol/live": (*LOW, "src/task", "src/unwind"),
    "src/symbol/threads": ("src/base",),
    "src/symbol/store": (*LOW, "src/task", "src/symbol/live", "src/symbol/threads"),
    "src/symbol/jit": (*READING, "src/symbol/store"),
    "src/symbol/jit/keep": (*LOW, "src/task", "src/symbol/live", "src/symbol/jit", "src/symbol/threads"),
    "src/symbol": (*READING, "src/go", "src/symbol/jit", "src/symbol/store"),
    "src/profile": (*READING, "src/symbol"),
    "src/core/common": LOW,
    "src/core/event": (*LOW, "src/unwind"),
    "src/core/ring": (*LOW, "src/sort", "src/core/event"),
    "src/core/target": (*STAGES, "src/core/event"),
    "src/core/housekeeping": STAGES,
    "src/core/merge": (*STAGES, "src/core/housekeeping", "src/io/compress", "src/unwind"),
    "src/core": (*STAGES, "src/core/event", "src/core/target", "src/core/housekeeping", "src/core/merge"),
}
SRC = tuple(MAY_INCLUDE)
MAY_INCLUDE |= {
    "tools/common": LOW,
    "tools/fastrec": (*SRC, "tools/common"),
    "tools/fastread": (*READING, "src/sort", "src/symbol", "src/profile", "tools/common"),
    "bench": SRC,
}
# The folders that are part of the layer above them. A C file in a folder that neither table names is refused.
SUBFOLDERS: dict[str, tuple[str, ...]] = {
    "src/base": ("container", "system", "text", "threads", "time"),
    "src/io/write": ("machine", "path"),
    "src/profile": ("export", "flame"),
    "src/task": ("proc", "state"),
    "src/core/event": ("bpf", "kernel", "source", "syntax"),
    "src/core/merge": ("waits",),
    "tools/fastrec": ("options", "process", "report", "run"),
    "tools/fastread": ("cli", "export", "files", "flame", "input", "list", "pack", "report", "select", "trace"),
    "bench": ("helpers", "stress"),
}
LAYER_OF_FOLDER = {Path(layer, folder): layer for layer in MAY_INCLUDE for folder in (".", *SUBFOLDERS.get(layer, ()))}
INCLUDE_PATH = ("src", "tools", "tests", "bench")

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">]+)[">]', re.MULTILINE)
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.DOTALL)
PRINTS_OR_EXITS = re.compile(
    r"(?<![\w.>])(stdout|stderr|STDERR_FILENO)\b"
    r"|(?<![\w.>])(v?printf|puts|putchar|perror|v?errx?|v?warnx?|error|v?syslog|exit|_exit|_Exit|quick_exit)[ \t]*\("
)


def layer_of(path: Path) -> str | None:
    return LAYER_OF_FOLDER.get(path.parent)


def resolve(name: str, includer: Path) -> Path | None:
    """None for a header from outside the project."""
    candidates = (Path(os.path.relpath(f"{folder}/{name}")) for folder in (includer.parent, *INCLUDE_PATH))
    return next((path for path in candidates if path.is_file() and path.parts[0] != ".."), None)


def blank_comments_and_literals(text: str) -> str:
    return COMMENT_OR_LITERAL.sub(lambda match: re.sub(r"[^\n]", " ", match[0]), text)


def find_faults(path: Path) -> Iterator[tuple[int, str]]:
    """Yields line numbers with what is wrong there."""
    if path.is_relative_to("tests"):
        return
    layer = layer_of(path)
    if layer is None:
        yield 1, f"{path.parent} is in no layer; add it to MAY_INCLUDE or SUBFOLDERS in scripts/check-layers.py"
        return
    text = path.read_text()
    for match in INCLUDE.finditer(text):
        header = resolve(match[1], path)
        if header and layer_of(header) not in (layer, *MAY_INCLUDE[layer]):
            yield text.count("\n", 0, match.start()) + 1, f"{layer} may not include {header}"
    if layer in SRC:
        for match in PRINTS_OR_EXITS.finditer(blank_comments_and_literals(text)):
            yield text.count("\n", 0, match.start()) + 1, f"{match[1] or match[2]}: only tools print or exit"


def main() -> int:
    faults = [f"{name}:{line}: {fault}" for name in sys.argv[1:] for line, fault in find_faults(Path(name))]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
