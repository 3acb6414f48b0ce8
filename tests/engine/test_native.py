"""The compiled kernel: which build is in use, and that it can be stopped."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bnet
from bnet.engine import LINEAR, Factor, Fold, Plan, Problem, kernel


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
