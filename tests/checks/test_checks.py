"""Every check passes on a tiny tree with the project's build files, and fails once a fault is planted there."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD_FILES = "Makefile .clang-format .clang-tidy pyproject.toml mk/base.mk mk/lint.mk mk/programs.mk mk/test.mk".split()
SCRIPTS = "check-layers.py count-results.py find-libraries link-headers run-targets run-tests tidy".split()


def function(body, *includes):
    head = "".join(f"#include {name}\n" for name in includes) + "\n" * bool(includes)
    lines = "".join(f"{line}\n" if line.startswith("#") else f"\t{line}\n" for line in body.splitlines())
    return f"{head}int part(void);\n\nint part(void)\n{{\n{lines}}}\n"


def unit_test(body):
    head = "#include <criterion/criterion.h>\n#include <limits.h>\n#include <stdlib.h>\n"
    return f"{head}Test(suite, one) {{ {body} }}\n"


def threads_test(shared):
    return f"""#include <pthread.h>
        static {shared} int count;
        static void *add(void *unused) {{ count++; return unused; }}
        int main(void) {{ pthread_t other; pthread_create(&other, 0, add, 0); add(0); return pthread_join(other, 0); }}"""


def fuzzer(test):
    return f"""#include <stddef.h>
        int LLVMFuzzerTestOneInput(const char *data, size_t size);
        int LLVMFuzzerTestOneInput(const char *data, size_t size) {{ return {test} && data[3] == 1 ? -1 : 0; }}"""


PART = "src/sort/part.c"
UNIT = "tests/unit/test_part.c"
MAIN = "tools/fastrec/main.c"
SOUND = {
    PART: function("return 0;"),
    "src/io/read/other.h": "#define OTHER 1\n",
    MAIN: "int part(void);\n\nint main(void)\n{\n\treturn part();\n}\n",
}
SOUND_TESTS = {
    "test-unit": {UNIT: unit_test("cr_assert(1);")},
    "test-threads": {"tests/threads/part.c": threads_test("_Atomic")},
    "test-fuzz": {"tests/fuzz/fuzz_part.c": fuzzer("size > 3")},
}

# Each target's faults: (file, its content, what the complaint holds).
FAULTS = {
    "lint-format": [(PART, "int  part ( void );\n", "clang-format")],
    "lint-layers": [
        (PART, '#include "io/read/other.h"\n', "src/sort may not include src/io/read/other.h"),
        (PART, '#include "../io/read/other.h"\n', "src/sort may not include src/io/read/other.h"),
        (PART, function('return fputs("a", stderr);'), "stderr: only tools"),
        (PART, function("exit(1);"), "exit: only tools"),
    ],
    "lint-gcc": [(PART, function("long wide = part();\nreturn wide;"), "conversion")],
    "lint-clang": [(PART, function("int unset;\nreturn unset;"), "uninitialized")],
    "lint-tidy": [
        (PART, function("return !malloc(1);", "<stdlib.h>"), "leak"),
        ("tests/threads/part.c", function('return atoi("1");', "<stdlib.h>"), "cert-err34-c"),
    ],
    "lint-minimal": [(PART, function("return (int)libbpf_major_version();", "<bpf/libbpf.h>"), "undefined reference")],
    "lint-musl": [
        (PART, function("char text[9];\nreturn *strerror_r(1, text, 9);", "<string.h>"), "invalid type argument"),
        (PART, function("return 0;", "<execinfo.h>"), "execinfo.h"),
    ],
    "lint-arm64": [(PART, function('__asm__("rdtsc");\nreturn 0;'), "rdtsc")],
    "lint-shell": [("packaging/script", "#!/bin/sh\nrm $1\n", "SC2086")],
    "lint-python": [("bench/script.py", "def untyped(value):\n    return value\n", "no-untyped-def")],
    "test-unit": [
        (UNIT, unit_test("cr_assert(0);"), "FAIL"),
        (UNIT, unit_test("for (int i = 0; i < 99; i++) { void *volatile p = malloc(9); cr_assert(p); }"), "leak"),
        (UNIT, unit_test("volatile int most = INT_MAX; volatile int sum = most + 1; cr_assert(sum);"), "overflow"),
    ],
    "test-threads": [("tests/threads/part.c", threads_test("volatile"), "data race")],
    "test-fuzz": [("tests/fuzz/fuzz_part.c", fuzzer("size > 2"), "heap-buffer-overflow")],
}


class Tree:
    def __init__(self, folder):
        self.folder = folder
        for name in BUILD_FILES + [f"scripts/{script}" for script in SCRIPTS]:
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
        self.write(SOUND)

    def write(self, files):
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(content)

    def run(self, *argv):
        """Returns the status and all output. Nothing of a make around the tests reaches it."""
        env = {"PATH": os.environ["PATH"], "LC_ALL": "C"}
        done = subprocess.run(argv, cwd=self.folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return done.returncode, done.stdout.decode()

    def passes(self, *args):
        status, output = self.run("make", *args)
        assert status == 0, output
        return output

    def fails(self, *args):
        status, output = self.run("make", *args)
        assert status != 0, output
        return output


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path)


@pytest.mark.parametrize("target", FAULTS)
def test_a_planted_fault_is_found(tree, target):
    tree.write(SOUND_TESTS.get(target, {}))
    tree.passes(target)
    for name, content, complaint in FAULTS[target]:
        tree.write({**SOUND, name: content})
        assert complaint in tree.fails(target)


@pytest.mark.parametrize("folder", ["src/new", "src/core/new", "src/io/new", "src/io", "src/base/new", "tools/new"])
def test_a_folder_that_is_in_no_layer_is_refused(tree, folder):
    tree.write({f"{folder}/part.h": ""})
    assert f"{folder} is in no layer" in tree.fails("lint-layers")


@pytest.mark.parametrize(
    "upper, lower",
    [
        ("src/symbol", "src/io/read"),
        ("src/symbol", "src/task/proc"),
        ("src/profile", "src/symbol"),
        ("tools/fastread/report", "src/profile"),
        ("tools/fastread", "tools/common"),
        ("tools/fastrec", "tools/common"),
        ("tools/common", "src/base/text"),
    ],
)
def test_includes_point_one_way(tree, upper, lower):
    def include(folder, name):
        return f'#include "{folder.partition("/")[2]}/{name}"\n'

    tree.write({f"{upper}/upper.h": include(lower, "lower.h"), f"{lower}/lower.h": ""})
    tree.passes("lint-layers")
    tree.write({f"{lower}/lower.h": include(upper, "upper.h")})
    assert f"may not include {upper}/upper.h" in tree.fails("lint-layers")


def test_nothing_outlives_its_flags_or_its_source(tree):
    tree.write({"src/sort/part.h": "", PART: function("return ANSWER;", '"part.h"')})
    tree.passes("CFLAGS=-DANSWER=1")
    assert tree.passes("CFLAGS=-DANSWER=1") == ""
    tree.passes("CFLAGS=-DANSWER=2")
    assert tree.run("build/fastrec")[0] == 2
    assert "no-such-library" in tree.fails("CFLAGS=-DANSWER=2", "LDFLAGS=-lno-such-library")
    tree.passes("CFLAGS=-DANSWER=2")
    (tree.folder / "src/sort/part.h").unlink()
    assert "part.h: No such file" in tree.fails("CFLAGS=-DANSWER=2")
    (tree.folder / PART).unlink()
    assert "undefined reference" in tree.fails("CFLAGS=-DANSWER=2")


def test_a_missing_library_is_named_with_its_package(tree):
    tree.write({"pkg-config": '#!/bin/sh\ncase "$*" in *liburing*) exit 1 ;; esac\nexec pkg-config "$@"\n'})
    output = tree.fails("PKG_CONFIG=sh ./pkg-config")
    assert "liburing is missing: on Debian and Ubuntu its package is liburing-dev" in output
    assert "libzstd" not in output


def test_the_closing_line_counts_every_outcome(tree):
    tests = unit_test("cr_assert(1);") + "Test(suite, two) { cr_assert(0); }\nTest(suite, three) { cr_skip(); }\n"
    tree.write({UNIT: tests, "tests/threads/skips.c": "int main(void) { return 77; }\n"})
    targets = ["test-unit", "test-threads", "lint-layers", "no-such-target"]
    status, output = tree.run("scripts/run-targets", "build/results", *targets)
    assert (status, output.splitlines()[-1]) == (1, "2 passed, 2 failed, 2 skipped")
