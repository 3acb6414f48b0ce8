"""The compiled kernel: which build is in use, and that it can be stopped."""

import enum
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bnet
from bnet.engine import LINEAR, Factor, Fold, Plan, Problem, kernel
from bnet.inference.choices import centred
from bnet.model import Term
from bnet.native import types
from bnet.native.linking import Linked


def test_the_kernel_is_the_one_that_was_asked_for():
    asked = os.environ.get("BNET_KERNEL")
    assert (kernel.__file__.endswith(".py")) != kernel.IS_COMPILED
    if asked:
        assert (asked != "python") == kernel.IS_COMPILED
        assert ("-checked" in kernel.__file__) == (asked == "checked")


def test_an_edit_sets_the_build_aside_and_says_so(tmp_path, networks):
    package = Path(bnet.__file__).parent
    shutil.copytree(package, tmp_path / "bnet", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(networks.parent / "grammars", tmp_path / "grammars")
    (tmp_path / "bnet/native/builds/older").mkdir(parents=True)
    with open(tmp_path / "bnet/engine/ordering.py", "a") as source:
        source.write("\nimport sys\nprint('edited', file=sys.stderr)\n")

    def run(*words):
        others = {k: v for k, v in os.environ.items() if k not in ("BNET_KERNEL", "PYTHONPATH")}
        command = [sys.executable, "-m", "bnet", *words]
        return subprocess.run(command, cwd=tmp_path, env=others, capture_output=True, text=True)

    assert "(uncompiled kernel)" in run("--version").stdout
    done = run("query", networks / "screening.bn", "Condition", "-g", "Test=positive", "--json")
    assert "has changed since it was compiled" in done.stderr and "edited" in done.stderr
    found = json.loads(done.stdout)["posteriors"]["Condition"]["present"]
    assert found == pytest.approx(19 / 118)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_a_signal_stops_a_step_that_would_take_days(monkeypatch):
    monkeypatch.setattr(kernel, "IS_COMPILED", True)
    problem = Problem([2] * 46, [tuple(range(23)), tuple(range(23, 46))])
    plan, table = Plan(problem), np.ones(2**23)
    plan.finish(slot := plan.merge(0, 1))
    plan.folds[slot] = Fold.MAX
    slots = [*[Factor(scope, table) for scope in problem.scopes], None]
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            kernel.Kernel(problem.sizes, LINEAR, {}).run(plan, None, slots, plan.uses(), [])
    finally:
        signal.signal(signal.SIGALRM, earlier)


@pytest.mark.parametrize(
    "problem",
    [Problem([2], [(1,)]), Problem([2], [(-1,)]), Problem([2, 2], [(0,)], marginals=[(1,)])],
)
def test_a_variable_that_is_not_there_is_refused_before_any_loop(problem):
    with pytest.raises(ValueError, match="variable"):
        Plan(problem)


MODULE = """\
from bnet.engine.plan import NOTHING, Plan
from bnet.native.types import (
    Int,
)

@cython.cclass
class Counter:
    name: str = cython.declare(object, visibility="readonly")
    _plan: Plan | None

    @cython.ccall
    def add(self, names: list[str], step: Int = 1) -> float:
        most: float | None = None
        raise ValueError
"""


def test_declarations_follow_from_annotations_and_lines_keep_their_numbers():
    linked = Linked(MODULE, {"bnet.engine.plan": {"Plan"}})
    assert [" ".join(line.split()) for line in linked.declarations.splitlines()] == [
        "cimport cython",
        "from bnet.engine.plan cimport Plan",
        "from bnet.native.types cimport Int",
        "cdef class Counter:",
        "cdef readonly object name",
        "cdef Plan _plan",
        "cpdef double add(self, list names, Int step=*)",
    ]
    lines = linked.source.splitlines()
    assert lines[0].split("; ") == [
        "from bnet.engine.plan import NOTHING",
        "from cython.cimports.bnet.engine.plan import Plan",
    ]
    assert lines[12:] == ["        most: object = None", "        raise ValueError"]


def test_names_and_states_of_any_string_type_pass_the_c_types():
    class Word(enum.StrEnum):
        B = "B"
        YES = "yes"

    a, b, yes, no = np.array(["A", "B", "yes", "no"])
    rows = [[0.9, 0.1], [0.2, 0.8]]
    nodes = [bnet.table_node(a, [yes, no], [0.5, 0.5]), bnet.table_node(b, [yes, no], rows, [a])]
    for given in ({b: yes}, {Word.B: Word.YES}):
        found = bnet.query(bnet.Network(nodes), a, given, max_operations=np.int64(1000))
        assert pickle.loads(pickle.dumps(found))["A"]["yes"] == pytest.approx(9 / 11)


def test_a_loop_never_reads_integers_as_floats():
    with pytest.raises(ValueError, match="another type"):
        types.read_floats(np.arange(4), 4)
    with pytest.raises(ValueError, match="too few"):
        types.floats_in(np.zeros(4), 2, 5)
    with pytest.raises(ValueError, match="another type"):
        centred(Term(("A",), np.arange(1, 3)))


def test_utilities_that_were_unpickled_from_unaligned_buffers(networks):
    buffers = []
    pickled = pickle.dumps(bnet.load(networks / "oil.bn"), 5, buffer_callback=buffers.append)
    network = pickle.loads(pickled, buffers=[memoryview(b"x" + own.raw())[1:] for own in buffers])
    assert bnet.decide(network).expected_utility == pytest.approx(22.5)
