"""Reading a settings file without running it, against real bash."""

from __future__ import annotations

import random
from pathlib import Path

import pytest

from fxstack._core.errors import BadInputError
from fxstack._stacks import shell
from tests.support import output, tool, write

ENVIRONMENT = {"HOME": "/home/山田 t", "OUTER": "from outside"}
NAMES = ("A", "B", "C_1", "OUTER")


def by_bash(folder: Path, texts: list[str]) -> list[dict[str, str]]:
    """What each text leaves in NAMES. One bash sources them all, each in a subshell."""
    files = [write(folder / f"{number}.src", text) for number, text in enumerate(texts)]
    show = f'for n in {" ".join(NAMES)}; do [[ -v $n ]] && printf "%s=%s\\0" $n "${{!n}}"; done'
    driver = f'for f; do (. "$f" >/dev/null 2>&1; {show}); printf "\\2"; done'
    shown = output(tool("bash"), "--norc", "-c", driver, "-", *files, env=ENVIRONMENT, cwd=folder)
    return [dict(pair.split("=", 1) for pair in one.split("\0")[:-1]) for one in shown.split("\2")[:-1]]


def by_us(text: str) -> dict[str, str | None]:
    """None stands for a value that needs a shell."""
    variables = shell.read(text, ENVIRONMENT).variables
    found = {name: None if value.needs_shell else value.text for name, value in variables.items()}
    return {"OUTER": ENVIRONMENT["OUTER"], **found}


@pytest.mark.parametrize(
    "text",
    [
        "A=~/venv; B=x:~/b:~; C_1=a~/'~'",
        'A="~/x" B=\\~/x C_1=~"/x"',
        "export A=/opt/a B=$A\nC_1=${A}/bin\t# 説明 'not closed",
        'A=a#b; B=\'# kept\' #gone\nC_1="a \\" \\$A \\n \\\\"',
        "A=one\\\ntwo; B='one\\\ntwo'; C_1=\"one\\\ntwo\"",
        "A=; : ${A:=x} ${B=y}; C_1=${A:+$A:}${NONE-d}${NONE:+e}",
        "A=; : ${A=x}; B=${A-unset}${A:-empty}; : ${C_1:=~/c}",
        "A=1; A+=2; export A+=3; B=$A; unset A",
        "A=52; if [ $A -gt 40 ]; then A=40; fi",
        'A=false\nif [ "${A-}" ]; then B=on\nelif true; then B=no\nelse B=off; fi',
        'if [ ! -v A -a ! -v B ]; then\n if [ ! -z "$OUTER" ]\n then C_1=in; fi\nfi\t# }',
        '[ -z "$A" ] && A=1 || A=2; [ $A = 2 ] &&\n B=1 || B=2',
        "if [ -n $NONE ]; then A=a-lone-word; fi; if [ x -gt 1 ]; then B=1; else B=error; fi",
        "A=1; return 0; A=2",
        'A=$; B=a$/b; C_1="$"',
        "A=* B={1,2} C_1=a=b",
    ],
)
def test_a_file_reads_as_in_bash(tmp_path: Path, text: str) -> None:
    assert [by_us(text)] == by_bash(tmp_path, [text])


class Writer:
    """Random settings files. With `shell`, some parts need one; all are harmless to run."""

    def __init__(self, seed: int, shell: bool) -> None:
        self.pick, self.number, self.shell = (r := random.Random(seed)).choice, r.randint, shell

    def word(self, depth: int = 0, quoted: bool = False) -> str:
        return "".join(self.piece(depth, quoted) for _ in range(self.number(0, 3)))

    def piece(self, depth: int, quoted: bool) -> str:
        name = self.pick([*NAMES, "HOME", "NONE"])
        choices = ["/opt", "x-", "7", "=", ".日本", "a#", f"${{{name}}}", f"${name}/"]
        if depth == 0:
            choices += [":", ":~/", "~/", "\\$", "\\\\", "/\\\n", " '" if quoted else "'$A \" b'", "\\ "]
        if depth < 2:
            operator = self.pick([":-", "-", ":+", "+", ":=", "="])
            target = self.pick(NAMES) if "=" in operator else name
            choices += [f"${{{target}{operator}{self.word(depth + 1, quoted)}}}"]
            choices += [] if quoted else [f'"{self.word(depth, True)} "']
        if self.shell:
            choices += [
                self.pick(["$(echo ')')", "`echo b`", "$((1+2))", "${A%x}", "${#B}", "$'a'", "$PWD/"])
            ]
        return self.pick(choices)

    def condition(self) -> str:
        a, b = self.pick(NAMES), self.pick(NAMES)
        choices = [f'[ "${a}" ]', f'[ -z "${{{a}:-}}" ]', f'[ "${a}" != "${b}" ]', f'test "${a}" -le 7']
        choices += [f"[ -v {a} -o ! -v {b} ]", f"[ ! -v {a} -a -v {b} ]", "false"]
        return self.pick(choices + (["[ -d / ]", f"[[ ${a} < b && -n x ]]"] if self.shell else []))

    def statement(self, depth: int = 0) -> str:
        name = self.pick(NAMES[:3])
        plain = f"{self.pick(['', 'export ', '  '])}{name}{self.pick(['=', '=', '+='])}{self.word()}"
        choices = [plain] * 4 + [f"unset {name}", f": ${{{name}:={self.word(1)}}}"]
        choices += [f"{self.condition()} {self.pick(['&&', '||'])} {plain}"]
        if depth < 2:
            other = self.pick(["", f"else {plain}\n", f"elif {self.condition()}; then {plain}\n"])
            choices += [f"if {self.condition()}; then\n{self.statement(depth + 1)}{other}fi"]
        return self.pick(choices) + self.pick(["\n", " ; ", "\t# コメント it's\n", "\n\n"])

    def file(self) -> str:
        return "".join(self.statement() for _ in range(self.number(1, 6)))


@pytest.mark.parametrize("shell", [False, True], ids=["plain", "with parts that need a shell"])
def test_random_files_read_as_in_bash_or_are_marked(tmp_path: Path, shell: bool) -> None:
    texts = [Writer(seed, shell).file() for seed in range(400)]
    compared = marked = 0
    for text, expected in zip(texts, by_bash(tmp_path, texts)):
        ours = by_us(text)
        for name in NAMES:
            if ours.get(name, "") is None:
                marked += 1
            else:
                assert ours.get(name) == expected.get(name), text
                compared += 1
    assert compared > 1000
    assert marked > 100 if shell else marked < 20


def test_damaged_files_give_a_reading_or_a_line_number() -> None:
    refused = 0
    for seed in range(1500):
        text, chance = Writer(seed, shell=True).file(), random.Random(seed)
        at = chance.randrange(len(text))
        try:
            shell.read(
                text[:at] + chance.choice("\"'`(){}$\\;&|<>\n ") + text[at + chance.randint(0, 9) :], {}
            )
        except BadInputError as error:
            refused += str(error).startswith("line ") or pytest.fail(str(error))
    assert 300 < refused < 1400


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("B=$(pwd)\nA=$B/x", 1),
        ("A=1\nif [ -d /opt ]; then\n A=2\nfi", 2),
        ("A=1\nwhich fcc >/dev/null 2>&1 && unset A", 2),
        ("\n\nA=/my folder", 3),
        ("A=~someone/x", 1),
        ("A=${BASH_SOURCE:-x}", 1),
        ("export A=/{a,b}", 1),
        ("B='\n\n'\nA=`pwd`", 4),
    ],
)
def test_what_needs_a_shell_is_marked_with_its_line(text: str, line: int) -> None:
    reading = shell.read(text, ENVIRONMENT)
    assert (reading.variables["A"].needs_shell, reading.not_run) == (line, [line])


@pytest.mark.parametrize(
    "line",
    [
        "source ./other",
        ". ./other",
        "eval A=2",
        "$command A=2",
        "printf -v A 2",
        "for A in 1; do :; done",
        "f() { A=2; }",
        "A=(1 2)",
        "A=2 | cat",
        "cat <<END",
        "B=$((A=2))",
        "[ -d /opt ] && return",
        "A = 2",
        "export A = 2",
        "A='open",
        'A="${B',
        "if true; then A=2",
        "fi",
        "IFS=:",
    ],
)
def test_what_could_change_any_setting_is_refused_by_its_line(line: str) -> None:
    with pytest.raises(BadInputError, match=r"^line 2\b"):
        shell.read(f"A=1\n{line}\nC=3\n", {})


@pytest.mark.parametrize(
    ("text", "message"),
    [("A=x\n" + "A=$A$A\n" * 60, "128 KiB"), ("A=" + "${A:-" * 5000, "nested too deeply")],
)
def test_a_file_cannot_exhaust_memory_or_the_stack(text: str, message: str) -> None:
    with pytest.raises(BadInputError, match=message):
        shell.read(text, {})
