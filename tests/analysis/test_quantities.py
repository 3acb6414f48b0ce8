"""Means, expressions, tables to come and decisions, in each analysis."""

from collections import Counter
from itertools import product

import pytest
from pytest import approx

import bnet

pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")

LOSS = """param p = 0.1
param big = 1000
param fee = 2
node Fire (yes, no) ~ p, rest
node Claims (none = 0, one = 1, many = 5) given Fire {
  yes: 0.2, 0.3, rest
  no:  0.9, 0.1, 0
}
node Loss given Fire {
  yes: normal(big, sd: 50)
  no:  normal(100, sd: 20)
}
utility Cost = -fee * Claims
expect E(Loss | Fire = yes) = 1000
expect E(Claims) = 0.1 * 2.8 + 0.9 * 0.1"""

BET = """param p = 0.3
param prize = 4
node Win (yes, no) ~ p, rest
decision Bet (yes, no)
node Rich (yes, no) when Bet = yes and Win = yes
utility Gain = prize * (Rich = yes) - (Bet = yes)"""


@pytest.mark.parametrize(
    "target, mean, parameter",
    [
        ("E(Claims)", lambda p: 0.1 + 2.7 * p, "p"),
        ("E(Loss + Claims^2)", lambda p: 100.1 + 912.7 * p, "p"),
        ("E(Loss | Claims = one)", lambda p: (300 * p + 10 * (1 - p)) / (0.1 + 0.2 * p), "p"),
        ("E(Loss)", lambda big: 90 + 0.1 * big, "big"),
        ("E(Cost)", lambda fee: -0.37 * fee, "fee"),
        ("E(fee^2 * Claims)", lambda fee: 0.37 * fee**2, "fee"),
    ],
)
def test_a_mean_as_the_target(target, mean, parameter):
    network = bnet.loads(LOSS)
    value = network.parameters[parameter]
    assert bnet.expectation(network, target) == approx(mean(value))
    points = bnet.sweep(network, target, vary={parameter: [0.25, 0.5]}).points
    assert [point.expectation for point in points] == approx([mean(0.25), mean(0.5)])
    found = bnet.solve(network, target, parameter=parameter, equals=mean(0.4), between=(0, 1))
    assert found.solutions == approx([0.4])
    (entry,) = [d for d in bnet.sensitivity(network, target).derivatives if d[0] == parameter]
    assert entry.derivative == approx((mean(value + 1e-5) - mean(value - 1e-5)) / 2e-5)


def test_means_on_the_command_line(cli, tmp_path):
    (model := tmp_path / "m.bn").write_text(LOSS)
    assert cli("check", model).code == 0
    assert cli("query", model, "E(Loss)", "--json").json()["expectation"] == approx(190)
    points = cli("sweep", model, "E(Loss)", "--vary", "p=1", "--json").json()["points"]
    assert points == [{"parameters": {"p": 1}, "expectation": approx(1000)}]
    assert cli("query", model, "Cost", "--json").json()["posteriors"]["Cost"]["-10"] == approx(0.05)
    assert "Cost" not in cli("query", model, "--json").json()["posteriors"]
    assert "no odds" in cli("explain", model, "E(Loss)").err
    model.write_text(LOSS.replace("= yes) = 1000", "= yes) = 999"))
    assert "this mean is 1000, not 999" in cli("check", model).err


def test_an_expression_as_the_thing_to_ask_about(cli, tmp_path):
    (model := tmp_path / "m.bn").write_text(
        "param least = 3\nnode A (1..4) ~ uniform\nnode B (1..4) ~ uniform\n"
        "node X ~ normal(1, sd: 3)\nnode Y ~ normal(X, sd: 4)"
    )
    network, sums = bnet.load(model), Counter(a + b for a, b in product((3, 4), range(1, 5)))
    found = cli("query", model, "A + B", "Y - X", "-g", "A >= least", "--json").json()
    assert found["posteriors"]["A + B"] == approx({str(n): sums[n] / 8 for n in range(2, 9)})
    assert [found["moments"]["A + B"]["mean"], found["moments"]["Y - X"]["sd"]] == approx([6, 4])
    assert bnet.joint(network, ["A", "A + B"])["1", "5"] == approx(1 / 16)
    assert bnet.mpe(network, "A + B")[:2] == ({"A + B": "5"}, approx(0.25))
    assert bnet.table(network, "A", "A + B").rows[1].posterior["1"] == approx(0.5)
    assert bnet.freq(network, "max(A, B)", per=16).counts[-1].count == 7
    assert bnet.next_test(network, "A", among="A - 1").ranking[0].bits == approx(2)
    assert "there is no node `A-typo`" in cli("query", model, "A-typo").err


def test_a_table_still_to_come(cli, tmp_path):
    (model := tmp_path / "m.bn").write_text(
        "node A (y, n) ~ 0.3, rest\nnode B[1..3] (y, n) given A ~ ?"
    )
    (fault,) = bnet.check(model).diagnostics
    assert (fault.code, fault.message) == ("pending", "`B[1..3]` has no table yet")
    assert cli("info", model, "--json").json()["nodes"]["B[1]"]["kind"] == "pending"
    assert cli("independent", model, "B[1]", "B[2]", "-g", "A=y", "--json").json()["independent"]
    assert bnet.sensitivity(bnet.load(model), "A=y").leading(5) == [("P(A=y)", 0.3, 1, 1)]
    for words in ("query", "mpe", "next A", "freq B[1]", "explain A=y -g B[1]=y"):
        command, *more = words.split()
        assert "B[" in cli(command, model, *more).err


def test_the_best_strategy_is_found_again_at_each_point():
    network = bnet.loads(BET)
    with pytest.warns(bnet.Note, match="best strategy"):
        points = bnet.sweep(network, "Rich=yes", vary={"p": [0.2, 0.3]}).points
    assert [point.probability for point in points] == approx([0, 0.3])
    points = bnet.sweep(network, "E(Gain)", vary={"prize": [3, 5]}).points
    assert [point.expectation for point in points] == approx([0, 0.5])
    assert bnet.solve(network, "Rich=yes", parameter="p", equals=0.1).solutions == []
    assert bnet.solve(network, "E(Gain)", parameter="p", equals=1).solutions == approx([0.5])
    found = {d.parameter: d.derivative for d in bnet.sensitivity(network, "E(Gain)").derivatives}
    assert [found["p"], found["prize"], found["P(Win=yes)"]] == approx([4, 0.3, 4])
    assert bnet.mpe(network).assignment == {"Win": "no", "Bet": "yes", "Rich": "no"}
    assert [entry.node for entry in bnet.next_test(network, "Win").ranking] == ["Rich"]


def test_a_decision_depends_on_what_it_remembers():
    network = bnet.loads(
        "node A (y, n) ~ uniform\ndecision First (y, n) given A\n"
        "decision Second (y, n) given First\nutility U = (Second = y) * (A = y)"
    )
    assert bnet.independent(network, "A", "Second", "First").path == ["A", "Second"]
    assert bnet.independent(network, "A", "Second", do="First").path == ["A", "Second"]


@pytest.mark.parametrize("given", [None, "Test=yes", "Condition!=absent"])
def test_a_batch_of_strategies_is_each_solved_alone(networks, given):
    text = (networks / "treatment.bn").read_text().replace("-0.01 *", "-burden *")
    network = bnet.loads(text + "param burden = 0.01")
    vary = {"prevalence": [0.001, 0.1, 0.9], "burden": [0.01, 0.7]}
    for target in ("E(Health)", "E(Cost)", "E(2 * Cost)", "P(Treat = yes)"):
        for values, value in bnet.sweep(network, target, given, vary=vary).points:
            assert value == approx(bnet.ask(network.with_parameters(values), target, given).value)
