"""Only the impossible is 0, and only the certain is 1."""

import math

import numpy as np
import pytest

import bnet
from bnet import Network, table_node
from bnet.inference import batch_beliefs, best_assignments, event_gradients, run, scenario
from bnet.model import In, Node, Table

FIRST = frozenset([0])


def rare_chain(length):
    """Each node can only be `y` after its parent was, and then with a chance of 1e-200."""
    nodes = [table_node("N0", "yn", [1e-200, 1])]
    rows = [[1e-200, 1], [0, 1]]
    nodes += [table_node(f"N{n}", "yn", rows, f"N{n - 1}") for n in range(1, length)]
    return Network([*nodes, table_node("Never", "yn", [[0, 1], [0, 1]], "N0")])


@pytest.mark.parametrize("length", [2, 3])
def test_marginals_joints_and_rows(path, length):
    network, last = rare_chain(length), f"N{length - 1}"
    for targets in (None, last, None):
        found = bnet.query(network, targets)[last]
        assert 0 < found["y"] < 1e-300 and found["n"] < 1
    assert bnet.query(network)["Never"] == {"y": 0, "n": 1}
    joint = bnet.joint(network, ["N0", last])
    assert joint["y", "y"] > 0 and joint["n", "y"] == 0 and joint["n", "n"] < 1
    assert best_assignments(scenario(network), [last]).best[0].probability < 1
    rows = batch_beliefs(scenario(network).over({"N0": np.array([-1, 0, 1])}), [last])
    expected = [-200 * length, -200 * (length - 1), -math.inf]
    assert rows.logs(last)[0] / math.log(10) == pytest.approx(expected)
    assert (rows.probabilities[last][0] > 0).tolist() == [True, True, False]
    assert (rows.probabilities[last][1] == 1).tolist() == [False, False, True]


def test_entries_that_only_logarithms_hold(path):
    rows = Table.from_logs([[-1000, 0], [-1001, 0]])
    network = Network([table_node("A", "yn", [0.5, 0.5]), Node("B", ("y", "n"), ("A",), rows)])
    expected = 1 / (1 + math.exp(-1))
    for targets in (None, "A"):
        assert bnet.query(network, targets, "B=y")["A"]["y"] == pytest.approx(expected)
    found = batch_beliefs(scenario(network).over({"B": np.array([0, 1])}), ["A"])
    assert found.probabilities["A"][0] == pytest.approx([expected, 0.5])


def test_assignments_beyond_floats_are_ranked():
    rows = Table.from_logs([0, -2000, -1000, -1500])
    found = best_assignments(scenario(Network([Node("A", tuple("abcd"), (), rows)])), ["A"], 3).best
    assert [best.assignment["A"] for best in found] == ["a", "c", "d"]
    assert found[2].log10_probability == pytest.approx(-1500 / math.log(10))


@pytest.mark.parametrize("more", ["", "node Copy = X"])
@pytest.mark.parametrize(
    "prior, chance, weights",
    [("rest, 1e-170, 1e-170", 1e-170, None), ("uniform", 0.1, [1.5e308] * 3)],
)
def test_states_are_chosen_by_products_beyond_floats(path, prior, chance, weights, more):
    network = bnet.loads(f"""
    node X (0, 1, 2) ~ {prior}
    {more}
    node T (yes, no) given {"Copy" if more else "X"} {{
      0: 0, rest
      1: {chance}, rest
      2: {3 * chance}, rest
    }}
    """)
    options = {"likelihood": {"X": weights, "T": [1e300, 1]}} if weights else {}
    given = "T!=no" if weights else "T=yes"
    best = bnet.mpe(network, "X", given, **options)
    assert (best.assignment, best.probability) == ({"X": "2"}, pytest.approx(0.75))
    drawn = list(map(str, bnet.sample(network, 2000, given, seed=1, **options)["X"]))
    assert drawn.count("0") == 0 and drawn.count("2") == pytest.approx(1500, abs=80)


def test_likelihoods_whose_product_is_beyond_floats(path):
    rows = [[0.2, 0.8], [0.6, 0.4]]
    network = Network([table_node("A", "yn", [0.5, 0.5]), table_node("B", "yn", rows, "A")])
    likelihood = {"A": [1e200, 2e200], "B": [1e200, 3e200]}
    found = bnet.query(network, likelihood=likelihood)
    assert found["A"]["y"] == pytest.approx(2.6 / (2.6 + 2 * 1.8))
    assert found.log10_evidence == pytest.approx(400 + math.log10(3.1))


def test_the_log_loss_of_a_far_reading(example):
    case = scenario(example("blood_marker")).over({"Level": np.array([65, 6.5])})
    expected = (65 - 7) ** 2 / 2 - (65 - 4) ** 2 / 4.5 - math.log(1.5 / 99)
    assert -batch_beliefs(case, ["Condition"]).logs("Condition")[0, 0] == pytest.approx(expected)


def test_true_zeros_do_not_cause_a_second_run(monkeypatch):
    rows = [[1e-3, 0.999, 0], [0.5, 0.5, 0], [0, 0, 1]]
    nodes = [table_node(f"N{n}", "abc", rows, f"N{n - 1}") for n in range(1, 400)]
    network = Network([table_node("N0", "abc", rows[1]), *nodes])
    monkeypatch.setattr(run, "LOG", None)
    assert bnet.query(network, given="N200=a")["N399"]["c"] == 0


@pytest.mark.parametrize("other", [0, 1e-36])
def test_the_slope_by_a_tiny_entry_that_is_all_but_observed(other):
    eps = 1e-18
    a, b = table_node("A", "yn", [eps, 1]), table_node("B", "yn", [[0.3, 0.7], [0.6, 0.4]], "A")
    case = scenario(Network([a, b]), likelihood={"A": [1, other]})
    slope = event_gradients(case, In("B", FIRST)).rows["A"][0] @ [1, -1]
    assert slope == pytest.approx(-0.3 * other / eps**2, rel=1e-9, abs=0)


def test_relative_slopes_of_a_probability_beyond_floats():
    found = event_gradients(scenario(rare_chain(3)), In("N2", FIRST))
    assert found.relative["N0"][0, 0] * 1e-200 == pytest.approx(1)


@pytest.mark.parametrize("given", [None, "C=a"])
@pytest.mark.parametrize("question", ["E(U)", "E(V + W)"])
def test_a_mean_beyond_floats_is_refused(question, given):
    network = bnet.loads("""
        node C (a, b) ~ 0.99, rest
        node D (a, b) ~ 0.99, rest
        node G ~ normal(1e300 * (C = a) - 1e300 * (C = b), sd: 1)
        utility U = 1e10 * G
        utility V = 1e308 * (C = a)
        utility W = 1e308 * (D = a)
    """)
    with pytest.raises(bnet.QueryError, match="more than 1e308"):
        bnet.expectation(network, question, given)
    with pytest.raises(bnet.QueryError, match="more than 1e308"):
        bnet.sensitivity(network, question, given)


def test_a_value_beyond_floats_is_refused_as_that():
    with pytest.raises(bnet.QueryError, match=r"beyond the range of numbers.*for `p`"):
        bnet.loads("param p = 0.5\nnode A (a, b) ~ p, rest").with_parameters({"p": "1.5e308"})
