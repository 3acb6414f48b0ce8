"""Arithmetic circuits, against enumeration."""

import math
from dataclasses import replace

import numpy as np
import pytest

from bnet.engine import LINEAR, Problem, forward_pass
from bnet.engine.circuit import Circuit
from tests.engine.problems import converted, margin, random_problem


def compiled(problem, tables, variables, wanted):
    asked = replace(problem, scopes=problem.scopes + [(variable,) for variable in variables])
    return Circuit(forward_pass(asked, 1e9), tables, LINEAR, wanted)


@pytest.mark.parametrize("rows", [1, 3, 19])
def test_one_circuit_serves_any_findings(rows):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        problem, tables, joint = random_problem(rng, share_of_functions=0.3 * (seed % 2))
        variables = rng.permutation(joint.ndim)[: rng.integers(1, 9)].tolist()
        wanted, sizes = variables[: rng.integers(9)], problem.sizes
        circuit = compiled(problem, converted(problem, tables, LINEAR), variables, wanted)
        for _ in range(2):
            some = [[v for v in variables if rng.random() < 0.3] for _ in range(3)]
            states = {v: int(rng.integers(sizes[v])) for v in some[0]}
            weights = {v: rng.integers(3, size=sizes[v]) / 2 for v in some[1]}
            columns = {v: rng.integers(-1, sizes[v], rows) for v in some[2] or variables[:1]}
            joints = np.repeat(joint.astype(float)[..., None], rows, -1)
            for variable in variables:
                own, codes = np.arange(sizes[variable])[:, None], columns.get(variable, -1)
                holds = (own == states.get(variable, own)) & ((own == codes) | (codes < 0))
                own = holds * weights.get(variable, np.ones(1))[:, None]
                joints *= np.expand_dims(own, [v for v in range(joint.ndim) if v != variable])
            found = circuit.run(states, weights, columns, rows).reshape(-1, rows)
            expected = [margin(joints, [*s, joint.ndim]) for s in [(), *[(v,) for v in wanted]]]
            expected = np.concatenate(expected, axis=None).astype(float)
            np.testing.assert_allclose(found.ravel(), expected, rtol=1e-12)


def test_the_floor_is_the_least_likely_combination():
    rare = np.array([1e-100, 1.0])
    circuit = compiled(Problem([2] * 4, [(v,) for v in range(4)]), [rare] * 4, range(4), [0])
    assert circuit.floor == pytest.approx(-400 * math.log(10))
