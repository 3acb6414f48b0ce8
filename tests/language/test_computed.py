"""Computed nodes, numeric comparisons and means, against enumeration in fractions."""

import itertools
import math
import random
from collections import Counter
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import bnet
from bnet.compiler import compile_event, compile_expression, compile_question
from bnet.model import Computed, Utility
from bnet.model.tabulation import result, truth, utility_value

MODEL = """
param k = 1/3
node A (-1, 0.5, 2) ~ uniform
node B (0..1 step 1/3) ~ uniform
node D[1..3] (low = 1, high = 3) ~ uniform
"""
VALUES = {
    "A": [Fraction(-1), Fraction(1, 2), Fraction(2)],
    "B": [Fraction(n, 3) for n in range(4)],
    **{f"D[{n}]": [Fraction(1), Fraction(3)] for n in (1, 2, 3)},
}
POINTS = [dict(zip(VALUES, own)) for own in product(*VALUES.values())]
STATES = {name: np.array([VALUES[name].index(p[name]) for p in POINTS]) for name in VALUES}


def dice(point):
    return [point[f"D[{n}]"] for n in (1, 2, 3)]


def expression(rng, depth):
    """A text, and the same as a function of the nodes' values."""
    if not depth:
        name = rng.choice(list(VALUES))
        return rng.choice(
            [
                (name, lambda p: p[name]),
                (name, lambda p: p[name]),
                ("k", lambda p: Fraction(1, 3)),
                ("0.1", lambda p: Fraction(1, 10)),
                ("sum(D)", lambda p: sum(dice(p))),
                ("max(D[1..3])", lambda p: max(dice(p))),
                ("count(D = high)", lambda p: Fraction(dice(p).count(3))),
            ]
        )
    (x, f), (y, g) = expression(rng, depth - 1), expression(rng, rng.randrange(depth))
    return rng.choice(
        [
            (f"({x} + {y})", lambda p: f(p) + g(p)),
            (f"({x} - {y})", lambda p: f(p) - g(p)),
            (f"({x} * {y})", lambda p: f(p) * g(p)),
            (f"({x} / (1 + abs({y})))", lambda p: f(p) / (1 + abs(g(p)))),
            (f"min({x}, -{y})", lambda p: min(f(p), -g(p))),
            (f"floor({x})^2", lambda p: Fraction(math.floor(f(p)) ** 2)),
            (f"({x} + 0 >= {y})", lambda p: Fraction(f(p) >= g(p))),
        ]
    )


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("together", [0, 10**5])
def test_random_expressions(seed, together, monkeypatch):
    monkeypatch.setattr("bnet.compiler.functions._MOST_TAKEN_TOGETHER", together)
    monkeypatch.setattr("bnet.compiler.terms._MOST_TABULATED", together)
    text, function = expression(random.Random(seed), 3)
    expected = np.array([float(function(point)) for point in POINTS])
    network = bnet.loads(f"{MODEL}node X = {text}\nutility U = {text}")

    def values(node):
        return np.broadcast_to(node.values[result(node.distribution.function, STATES)], len(POINTS))

    node = network.nodes["X"]
    np.testing.assert_allclose(values(node), expected, rtol=1e-14)
    assert not together or len(node.states) == len(set(expected))
    # Its text says the same without the parameters.
    again = compile_expression(network.with_nodes([]), node.distribution.text)
    np.testing.assert_allclose(values(again), expected, rtol=1e-14)
    for utility in (
        network.nodes["U"].distribution,
        Utility(compile_question(network, f"E({text})").terms),
    ):
        np.testing.assert_allclose(
            utility_value(utility, STATES) + 0 * expected, expected, atol=1e-12
        )
    holds = truth(compile_event(network, f"{text} + 0 <= B"), STATES)
    assert np.all(holds == [function(point) <= point["B"] for point in POINTS])


def test_a_long_sum_costs_its_partial_results():
    network = bnet.loads("node Die[1..100] (1..6) ~ uniform\nnode Total = sum(Die)")
    steps = network.nodes["Total"].distribution.function.steps
    assert sum(step.outputs.size for step in steps) < 100 * 500 * 6
    expected = np.ones(1)
    for _ in range(100):
        expected = np.convolve(expected, np.ones(6) / 6)
    found = bnet.query(network, "Total")["Total"]
    np.testing.assert_allclose(list(found.values()), expected, rtol=1e-10)
    assert bnet.probability(network, "P(sum(Die) > 599)") == pytest.approx(6.0**-100, rel=1e-10)


def test_computed_nodes_in_any_order():
    text = "node S[i in 1..300] = S[i+1] + 1\nnode S[301] (0, 1) ~ uniform"
    assert bnet.loads(text).nodes["S[1]"].states == ("300", "301")


def test_listed_states_and_bins():
    text = """
    node D[1..2] (1..3) ~ uniform
    node X (even = 0, up = 1, down = -1, never = 9) = (D[1] > D[2]) - (D[1] < D[2])
    node Y bins (2, 4, 6) = sum(D)
    """
    found = bnet.query(bnet.loads(text))
    assert dict(found["X"]) == pytest.approx(
        {"even": 1 / 3, "up": 1 / 3, "down": 1 / 3, "never": 0}
    )
    assert dict(found["Y"]) == pytest.approx({"2..4": 1 / 3, "4..6": 2 / 3})


@pytest.mark.parametrize(
    "states, event, share",
    [
        ("100000000000000, 100000000000001", "A > 100000000000000", 1 / 2),
        ("100000000000000..100000000000003", "A - 100000000000001 = 0", 1 / 4),
        ("1e20..1e20 + 1", "A > 1e20", 1 / 2),
        ("100000000000000000000, 100000000000000000001", "A != 1e20", 1 / 2),
        ("0.100000000000001, 0.100000000000002", "A > 0.100000000000001", 1 / 2),
        ("0, 1", "A > 1 - 1e-30", 1 / 2),
        ("0, 1", "A >= 1 + 1e-30", 0),
        ("0, 0.333333333333333, 0.666666666666667", "3 * A = 2", 1 / 3),
        ("-1..1 step 1/3", "A = 0", 1 / 7),
        ("0..3.141592653589793 step 3.141592653589793 / 4", "A <= 3.141592653589793 / 2", 3 / 5),
        ("1..4", "sqrt(A)^2 = A", 1),
        ("1, 8, 9", "floor(log(A) / log(2)) = 3", 2 / 3),
        ("0, 100", "logistic(A) < 1", 1),
    ],
)
def test_comparisons_are_exact(states, event, share):
    network = bnet.loads(f"node A ({states}) ~ uniform\nnode W (y, n) when {event}")
    assert bnet.probability(network, f"P({event})") == pytest.approx(share)
    assert bnet.query(network)["W"]["y"] == pytest.approx(share)


def test_irrational_values_that_are_equal_share_a_state():
    network = bnet.loads("node A[1..2] (1..6) ~ uniform\nnode X = log(A[1]) + log(A[2])")
    products = Counter(a * b for a, b in product(range(1, 7), repeat=2))
    found = bnet.query(network, "X")["X"]
    assert list(found.values()) == pytest.approx([products[p] / 36 for p in sorted(products)])


def test_gaussian_nodes_without_noise_and_their_bins():
    text = """
    node D (1, 2) ~ uniform
    node X ~ normal(0, sd: 1)
    node Y = 3 * D * X - D
    node B bins (-inf, 0, 1, inf) = X
    """
    network = bnet.loads(text)
    assert network.nodes["Y"].distribution.rows.tolist() == [[-1, 3, 0], [-2, 6, 0]]
    assert isinstance(cut := network.nodes["B"].distribution, Computed)
    assert result(cut.function, {"X": np.array([-5, 0, 0.5, 1, 9])}).tolist() == [0, 1, 1, 2, 2]
    assert compile_expression(network, "Y - X").distribution.rows.tolist() == [[0, 1, -1, 0]]


def test_a_question_tells_its_parameters():
    text = "param a = 1\nparam b = 2 * a\nparam c = 3\nnode L ~ normal(c, sd: 1)\nutility U = c * L"
    network = bnet.loads(text)
    assert compile_question(network, "P(L > 0 | L = b)").parameters == {"a", "b"}
    assert compile_question(network, "P(U > 1)").parameters == {"c"}
    assert network.recipe.structural == set()


def test_exact_terms():
    (term,) = compile_question(bnet.loads(MODEL), "E(k * B)", exact=True).terms
    assert term.values.tolist() == [Fraction(n, 9) for n in range(4)]


@pytest.mark.parametrize("values", ["0, 10, 50, 200", "0, 1, 100000", "-0.5, 0.25, 7"])
def test_the_steps_of_a_sum_are_counted_exactly_before_they_are_taken(monkeypatch, values):
    text = f"node L[1..6] ({values}) ~ uniform\nnode T = L[1] + L[2] + L[3] + L[4] - L[5] - L[6]"
    own = [float(value) for value in values.split(",")]
    partial = {sum(x[:4]) - x[4] for x in itertools.product(own, repeat=5)}
    limit = "bnet.compiler.functions.MAX_STEP_CELLS"
    monkeypatch.setattr(limit, len(partial) * len(own))
    bnet.loads(text)
    monkeypatch.setattr(limit, len(partial) * len(own) - 1)
    monkeypatch.setattr("bnet.compiler.functions.applied", None)
    with pytest.raises(bnet.TooLarge):
        bnet.loads(text)


@pytest.mark.parametrize("formula, factor", [("A / B", 1), ("A / B / C", 0.75)])
def test_a_mean_may_have_more_values_than_a_node_has_states(formula, factor):
    network = bnet.loads("node A (1..500) ~ uniform\nnode B like A\nnode C (1, 2) ~ uniform")
    mean = 250.5 * sum(1 / b for b in range(1, 501)) / 500
    assert bnet.expectation(network, f"E({formula})") == pytest.approx(factor * mean)
