"""The linters of the flame graph's page fail once a fault is planted, and a changed file gets into the program."""

import shutil

import pytest

from test_checks import ROOT, Tree

WEB = "src/profile/flame/web"


@pytest.fixture
def tree(tmp_path):
    tree = Tree(tmp_path)
    (tmp_path / WEB).mkdir(parents=True)
    for name in ("mk/flame.mk", "scripts/check-styles.js", f"{WEB}/.eslintrc.json", "src/profile/flame/embed.h"):
        shutil.copy(ROOT / name, tmp_path / name)
    return tree


@pytest.mark.parametrize(
    "target, name, sound, fault, complaint",
    [
        ("lint-scripts", "a.js", '"use strict";\n', 'document.body.innerHTML = "";\n', "no-restricted-properties"),
        ("lint-types", "a.js", '"use strict";\n', "function untyped(value) { return value; }\n", "TS7006"),
        ("lint-styles", "a.css", "p { color: red; }\n", "p { colour: var(--a); }\n", "colour"),
        ("lint-styles", "a.css", "p { color: red; }\n", "p { color: 3px; }\n", "3px"),
    ],
)
def test_a_planted_fault_is_found(tree, target, name, sound, fault, complaint):
    tree.write({f"{WEB}/{name}": sound})
    tree.passes(target)
    tree.write({f"{WEB}/{name}": sound + fault})
    assert complaint in tree.fails(target)


def test_a_changed_file_is_embedded_again(tree):
    page = """#include "profile/flame/embed.h"
        EMBED(text, WEB_FILE("a.js"));
        int part(void);
        int part(void) { return text[0] - '0'; }"""
    (tree.folder / "src/sort/part.c").unlink()
    tree.write({"src/profile/flame/page.c": page})
    for digit in (3, 4):
        tree.write({f"{WEB}/a.js": str(digit)})
        tree.passes()
        assert tree.run("build/fastrec")[0] == digit
