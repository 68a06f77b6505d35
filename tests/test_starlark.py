"""The Starlark that workspaces are written in, and that it can reach nothing of Python's."""

from __future__ import annotations

from collections import ChainMap

import pytest

from fxstack._bazel import files, interpreter, syntax
from fxstack._bazel.values import BUILTINS, Label, UnknownError
from fxstack._errors import FxstackError


def result(program: str) -> object:
    scope = interpreter.Scope("@//:test.bzl", ChainMap({}, BUILTINS), interpreter.Budget())
    scope.run(syntax.parse(program, "test.bzl"))
    return scope.names["x"]


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ('x = "%s-%d%% %r" % ("a", 2, "b")', 'a-2% "b"'),
        ('x = "{}{{{v}}}{0!r}".format("a", v = [True, "b"])', 'a{[True, "b"]}"a"'),
        ('x = [k + v for k, v in {"a": "1", "b": ""}.items() if v for _ in range(2)]', ["a1", "a1"]),
        ('x = {"a": 1}.keys()[0] + type("") + type([]) + type(struct())', "astringliststruct"),
        ('x = {"a": 1} | {"b": 2}', {"a": 1, "b": 2}),
        ("x = [1]\ny = x\ny += [2]", [1, 2]),
        ('x = (None or "a" and "b") if not 0 else 1', "b"),
        ('x = "abc"[1:] + "abc"[-1] + "abc".elems()[0] + "abc".removeprefix("ab")', "bccac"),
        ("x = 0755", 0o755),
        ('x = "0755\\." + str(010)', "0755\\.8"),
        ("def f(a, *b, c = 3, **d):\n  return a, b, c, d\nx = f(1, 2, **{'e': 4})", (1, (2,), 3, {"e": 4})),
        ("def f():\n  for i in range(9):\n    if i < 2:\n      continue\n    break\n  return i\nx = f()", 2),
        ("x = sorted(['bb', 'c'], key = lambda word: len(word))", ["c", "bb"]),
        ('s = struct(a = 1)\nx = hasattr(s, "a"), hasattr(s, "b"), getattr(s, "b", 2)', (True, False, 2)),
        ("x = depset([1], transitive = [depset([2, 1])]).to_list(), bool(depset())", ([2, 1], False)),
        ("x = json.decode(json.encode(struct(a = [1])))", {"a": [1]}),
    ],
)
def test_programs_mean_what_they_do_in_bazel(program: str, expected: object) -> None:
    assert result(program) == expected


@pytest.mark.parametrize(
    "program",
    [
        "import os",
        'x = __import__("os")',
        'x = open("file")',
        'x = eval("1")',
        'x = "".__class__',
        "x = len.__self__",
        "x = dict.mro()",
        "x = dict[1]",
        "x = struct()._fields",
        'x = getattr([], "__class__")',
        'x = "{0.__class__}".format(1)',
        'x = f"{1}"',
        "def f():\n  pass\nx = f.scope",
        "x = [].append.__self__",
        "x = (i for i in [1])",
        "while True:\n  pass",
        "class A:\n  pass",
        "x = 9 ** 9 ** 9",
        'x = "a" * 10000000000',
        "x = range(10000000000)",
        'x = "a"\nfor _ in range(99):\n  x += x',
        "def f():\n  f()\nf()",
        "def f(a):\n  pass\nf(b = 1)",
    ],
)
def test_anything_else_is_refused_with_its_place(program: str) -> None:
    with pytest.raises(UnknownError, match=r"test.bzl:\d"):
        result(program)


def test_a_program_that_would_not_end_is_stopped(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(interpreter, "MOST_STEPS", 1000)
    with pytest.raises(FxstackError, match="never ends"):
        result("for a in range(999):\n  for b in range(999):\n    pass")


def test_a_load_may_have_plain_names_after_renamed_ones() -> None:
    (statement,) = syntax.parse('load(\n  ":a.bzl",  # (why)\n  mine = "theirs",\n  "plain",\n)', "a")
    assert syntax.loaded(statement) == (":a.bzl", {"mine": "theirs", "plain": "plain"})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (":b.bzl", "@r//p:b.bzl"),
        ("b.bzl", "@r//p:b.bzl"),
        ("//q:c/d.bzl", "@r//q:c/d.bzl"),
        ("//q/s", "@r//q/s:s"),
        ("@//q:b", "@//q:b"),
        ("@zlib", "@zlib//:zlib"),
    ],
)
def test_labels(text: str, expected: str) -> None:
    assert str(Label("r", "p", "a.bzl").relative(text)) == expected


DIFF = """diff --git a/a.bzl b/a.bzl
--- a/a.bzl
+++ b/a.bzl
@@ -1,3 +1,3 @@
 one
--- two
+2
 three
--- /dev/null
+++ b/new.bzl
@@ -0,0 +1,2 @@
+made
+here
--- a/old.bzl
+++ /dev/null
@@ -1 +0,0 @@
-gone
"""


@pytest.mark.parametrize("last", ["three", "other context"])
def test_a_patch_changes_adds_and_deletes_with_offset_and_fuzz(last: str) -> None:
    tree: files.Files = {"a.bzl": f"zero\none\n-- two\n{last}\n".encode(), "old.bzl": b"gone\n"}
    files.patch(tree, DIFF, 1)
    assert tree == {"a.bzl": f"zero\none\n2\n{last}\n".encode(), "new.bzl": b"made\nhere\n"}


def test_a_file_that_a_patch_does_not_fit_cannot_be_read() -> None:
    tree: files.Files = {"a.bzl": b"something else\n"}
    files.patch(tree, DIFF, 1)
    with pytest.raises(UnknownError, match="a patch does not fit"):
        files.text_of(tree, "a.bzl", "a.bzl")
