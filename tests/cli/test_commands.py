"""What all commands share: help, output formats, exit codes and manners on a terminal."""

import csv
import itertools
import os
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

import bnet
from bnet.cli import COMMANDS
from bnet.engine.kernel import IS_COMPILED
from bnet.numerals import percent_text, probability_text
from tests.reference import AWKWARD_NAMES, awkward_network


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_examples_that_work(cli, command, networks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(networks, "networks")
    bnet.sample_file(bnet.load("networks/screening.bn"), 50, "cases.csv", seed=0)
    assert f"examples:\n  bnet {command}" in cli(command, "--help").out
    examples = cli(command, "--help").out.partition("examples:\n")[2].replace("\\\n", "")
    for line in examples.splitlines():
        if "networks/" in line and "*" not in line and command != "view":
            words = shlex.split(line)[1:]
            assert cli(*words).code == 0, line
            if "--csv" in cli(command, "--help").out and not {"--json", "--csv"} & set(words):
                assert cli(*words, "--json").json()
                assert (
                    len({len(row) for row in csv.reader(cli(*words, "--csv").out.splitlines())})
                    == 1
                )


@pytest.mark.parametrize(
    "words, code, message",
    [
        ("quary x", 2, "did you mean `query`"),
        ("query", 2, "FILE"),
        ("query {} --max-memory lots", 2, "amount of memory"),
        ("query missing.bn", 1, "cannot read this file"),
        ("query README.md", 1, "does not read .md"),
        ("query {} Tset", 1, "did you mean `Test`"),
        ("query {} P(Test=)", 1, "<question>:1:8"),
        ("explain {} Condition", 1, "write Condition=present"),
        ("draw {} -o x.gif", 1, "saved as .svg"),
        ("convert {} no/such/folder.bif", 1, "cannot write"),
        ("query {} -g Condition=absent Test=positive Retest=negative", 3, "cannot all be true"),
        ("query {} --max-operations 1", 4, "--max-operations"),
    ],
)
def test_errors(cli, networks, words, code, message):
    result = cli(*[word.format(networks / "screening.bn") for word in words.split()])
    assert (result.code, result.out) == (code, "")
    assert message in result.err


def test_version(cli):
    kernel = "compiled" if IS_COMPILED else "uncompiled"
    assert cli("--version").out == f"bnet {bnet.__version__} ({kernel} kernel)\n"


def test_only_certainty_prints_as_0_or_1():
    texts = map(probability_text, [0, 2.791e-4, 0.16102, 0.99996, 1 - 1e-12, 1])
    assert list(texts) == ["0", "2.791e-4", "0.1610", "0.999960", ">0.9999999", "1"]
    assert list(map(percent_text, [0, 1e-6, 0.99999, 1])) == ["0%", "1.0e-6", ">99.9%", "100%"]


def test_names_stay_text(cli, tmp_path):
    escape = bnet.table_node("\x1b[31m", "ab", [0.5, 0.5])
    bnet.save(awkward_network().with_nodes([escape]), tmp_path / "m.bn")
    text = cli("query", tmp_path / "m.bn").out
    assert set(AWKWARD_NAMES) <= set(text.splitlines()) and "\x1b" not in text
    assert (
        set(AWKWARD_NAMES) < cli("query", tmp_path / "m.bn", "--json").json()["posteriors"].keys()
    )
    cells = set(
        itertools.chain(*csv.reader(cli("query", tmp_path / "m.bn", "--csv").out.splitlines()))
    )
    assert "'=1+1" in cells and "=1+1" not in cells


def on_a_terminal(*words, **environment):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
    command = [sys.executable, "-m", "bnet", *map(str, words)]
    return subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment), ours


def read_until(terminal, marker):
    import select

    seen = b""
    while marker not in seen:
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 4096)
    return seen


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_on_a_terminal(networks, no_colour):
    process, terminal = on_a_terminal("query", networks / "coin.bn", "Coin", NO_COLOR=no_colour)
    assert (b"\x1b[" in read_until(terminal, b"biased")) != bool(no_colour)
    assert process.wait() == 0


def test_long_work_shows_progress_and_stops_cleanly(networks, tmp_path):
    words = ["sample", networks / "coin.bn", "-n", "1e9", "-o", tmp_path / "out.csv"]
    process, terminal = on_a_terminal(*words)
    try:
        read_until(terminal, b"Sampling")
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in read_until(terminal, b"interrupted")
        assert (process.wait(), list(tmp_path.iterdir())) == (130, [])
    finally:
        process.kill()


def test_two_costs_for_one_node(cli):
    done = cli("next", "networks/markers.bn", "Disease", "--cost", "A=1", "A=5")
    assert done.code and "two costs" in done.err
