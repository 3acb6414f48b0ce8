"""Relaxations, their particles and the search over them, against enumeration."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from bnet.engine import LOG, Budget, Fold, Phase, maximum, relaxation, stages
from bnet.engine.maximum import best_state
from bnet.engine.relaxation import Relaxation, dense, narrow_order
from tests.engine.problems import converted, margin, random_problem

BUDGET = Budget(2**30, 1e11)


@cache
def example(seed):
    problem, tables, joint = random_problem(np.random.default_rng(seed), 9, 0.2)
    return problem, converted(problem, tables, LOG), joint


@pytest.mark.parametrize("by_arrays", [False, True])
@pytest.mark.parametrize("limit", [1, 8, math.inf])
def test_particles_estimate_the_sum_and_the_marginals(limit, by_arrays, monkeypatch):
    monkeypatch.setattr(stages, "IS_COMPILED", stages.IS_COMPILED and not by_arrays)
    for seed in range(30):
        problem, logs = dense(*example(seed)[:2], BUDGET.memory)
        own, log_scale = Relaxation(problem, narrow_order(problem) or [], limit).stages(logs)
        if not (joint := example(seed)[2]).any():
            continue
        variables = own.to_chances({0, 1})
        states, weights, _ = own.particles(20_000, np.random.default_rng(seed))
        for variable, row in zip(variables, states):
            found = np.bincount(row, np.exp(weights + log_scale), problem.sizes[variable])
            expected = margin(joint, [variable]).astype(float)
            assert found == pytest.approx(expected, abs=0.05 * expected.sum())
            assert not found[expected == 0].any()


@pytest.mark.parametrize("sums", [False, True])
@pytest.mark.parametrize("work", [1, 1e11])
def test_the_search_finds_the_maximum_or_bounds_it(work, sums, monkeypatch):
    monkeypatch.setattr(maximum, "_FIRST_LIMIT", 2)
    monkeypatch.setattr(relaxation, "_CHEAP", 0)
    for seed in range(80):
        problem, logs, joint = example(seed)
        chosen = range(0, joint.ndim, 1 + sums)
        asked = replace(problem, phases=[Phase(frozenset(chosen), Fold.MAX)])
        best, exact = (
            best_state(asked, logs, BUDGET, work),
            LOG.of(margin(joint, chosen).astype(float)),
        )
        assert best.bound >= exact.max() - 1e-9
        if best.log > -math.inf:
            assert exact[tuple(map(best.states.get, chosen))] == pytest.approx(best.log)
        if work > 1:
            assert best.is_proven and best.log == pytest.approx(exact.max())
