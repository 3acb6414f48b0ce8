"""Tables of questions, cost-effectiveness, the value of research, and adjustment sets."""

import itertools

import networkx as nx
import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import bnet
from bnet.model import Network, Table
from tests.reference import along, full_joint, margin, random_evidence, random_network

pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")


def test_random_tables_against_enumeration():
    rng = np.random.default_rng(8)
    for _ in range(120):
        network = random_network(rng, gates=True)
        if len(network.nodes) < 2:
            continue
        cut, seen = (network.nodes[n] for n in rng.choice(network.order, 2, replace=False))
        target = str(rng.choice(network.order))
        evidence, weight = random_evidence(rng, network, but=cut.name)
        root = cut._replace(parents=(), distribution=Table([1 / len(cut.states)] * len(cut.states)))
        other = Network([root if own is cut else own for own in network.nodes.values()])
        joint = full_joint(other) * weight
        if not joint.any():
            continue
        first = along(other, target, np.arange(len(network.nodes[target].states)) == 0)
        whole, part = (margin(other, own, [seen.name, cut.name]) for own in (joint, joint * first))
        questions = [f"P({target} = s0)", f"E(3 * ({target} = s0)) - 1"]
        rows = bnet.table(network, questions, [seen.name, f"do({cut.name})"], **evidence).rows
        assert [tuple(x.given.values()) for x in rows] == [
            *itertools.product(seen.states, cut.states)
        ]
        chances = whole / np.maximum(whole.sum(0), 1e-300)
        assert [row.probability for row in rows] == approx(chances.ravel())
        for row, a, b in zip(rows, part.ravel(), whole.ravel()):
            expected = approx([a / b, 3 * a / b - 1], abs=1e-9) if b else [None, None]
            assert [*row.values.values()] == expected


def test_later_decisions_are_made_for_each_option(example):
    rows = bnet.table(example("oil"), None, "Sound", fractions=True)
    assert [row.values["expected utility"] for row in rows.rows] == approx([22.5, 20])
    assert [str(own["expected utility"]) for own in rows.fractions] == ["45/2", "20"]


@pytest.mark.parametrize("own", ["do(Strategy = none)", "Strategy = none"])
def test_each_row_against_one_option(example, own):
    question = f"E(Cost[0]) - E(Cost[0] | {own})"
    rows = bnet.table(example("cohort"), question, "Strategy").rows
    assert [row.values[question] for row in rows] == approx([0, -40, -40 - 400 * 0.1375])


def cohort(strategy, prev=0.05, rr=0.6):
    """The cost and the QALYs, by a Markov trace."""
    first = np.array([0.1, 0.85])
    treated = {"none": 0 * first, "one": first, "two": first * [0.03, 0.95]}[strategy]
    start = np.array([1 - prev, prev])
    cost, years = 40 * (strategy != "none") + 400 * (strategy == "two") * start @ first, 0
    for is_treated, shares in enumerate([start * (1 - treated), start * treated]):
        rate, state = 0.15 * rr**is_treated, np.array([*shares, 0])
        step = np.array([[0.99, 0, 0], [0, 0.98 - rate, rate], [0, 0, 0.75]])
        for year in range(1, 21):
            state = state @ step
            cost += state @ [*[2500 * is_treated * (year <= 5)] * 2, 9000] / 1.035**year
            years += state @ [1, 0.85, 0.5] / 1.035**year
    return np.array([cost, years])


def test_the_cost_effectiveness_of_screening(cli, networks, tmp_path):
    questions, plane = ["E(-Cost)", "E(Health) / wtp"], tmp_path / "plane.svg"
    words = "table", networks / "cohort.bn", *questions, "--by", "Strategy", "--icer"
    rows = cli(*words, "--json", "-o", plane).json()["rows"]
    assert [row["given"]["Strategy"] for row in rows] == ["none", "two", "one"]
    for row in rows:
        assert [*row["values"].values()] == approx(cohort(row["given"]["Strategy"]))
    assert rows[1]["icer"] == approx(np.divide(*cohort("two") - cohort("none"))) == approx(5102.53)
    assert "ICER 5103" in plane.read_text() and "5102.53" in cli(*words).out


def options_of(points):
    rows = ["".join(f" o{n}: {own[side]}\n" for n, own in enumerate(points)) for side in (0, 1)]
    names = ", ".join(f"o{n}" for n in range(len(points)))
    text = f"decision D ({names})\n"
    text += "".join(f"utility {name} given D {{\n{own}}}\n" for name, own in zip("CQ", rows))
    found = bnet.table(bnet.loads(text), ["E(C)", "E(Q)"], "D", icer=True)
    return {int(row.given["D"][1:]): own for row, own in zip(found.rows, found.standings)}


def test_dominance_by_its_definitions():
    rng = np.random.default_rng(9)
    for _ in range(80):
        points = [tuple(own) for own in rng.integers(0, 9, (rng.integers(2, 9), 2)).tolist()]
        found = options_of(points)
        for place, (cost, effect) in enumerate(points):
            is_strict = any(
                c <= cost and e >= effect and (c, e) != (cost, effect) for c, e in points
            )
            is_extended = any(
                e < effect < f and (c - cost) * (f - effect) + (d - cost) * (effect - e) < 0
                for (c, e), (d, f) in itertools.permutations(points, 2)
            )
            own = found[place]
            assert own.dominated == ("strictly" if is_strict else is_extended and "extendedly")
            cheaper = [x for n, x in enumerate(points) if x[0] < cost and not found[n].dominated]
            if is_strict or not cheaper:
                assert own.icer is None
            else:
                assert own.icer == approx(np.divide(*np.subtract((cost, effect), max(cheaper))))


def test_research_follows_the_decision_and_not_the_variance(cli, networks, tmp_path):
    words = "uncertainty", networks / "cohort.bn", "--set", "wtp=10000", "--draws", 1024
    found = cli(*words, "--vary", "wtp=0,30000", "--json", "-o", tmp_path / "c.svg").json()
    assert (
        found["evpi"] == approx(44, abs=1.5)
        and max(found["shares"], key=found["shares"].get) == "prev"
    )
    assert next(iter(found["evppi"])) == "rr" and found["evppi"]["rr"] == approx(41, abs=1.5)
    assert found["evppi"]["prev"] == approx(0, abs=0.2)
    poor, rich = found["acceptability"]
    assert poor["parameters"] == {"wtp": 0} and poor["best_choices"]["none"] > 0.9
    assert rich["best_choices"]["two"] > 0.85


def test_the_value_of_a_parameter_by_quadrature():
    network = bnet.loads(
        """param p = 0.5 ~ beta(2, 2)
        param u = 0.5 ~ beta(1, 1)
        param stake = 20 + 40 * u
        param bonus = 0 ~ normal(0, sd: 500)
        decision Go (yes, no)
        node Works (yes, no) ~ p, rest
        utility U = (Go = yes) * (100 * (Works = yes) - stake) + bonus"""
    )
    found, prior = bnet.uncertainty(network, vary={"stake": "30,70"}), stats.beta(2, 2)
    both = integrate.dblquad(
        lambda p, s: (100 * p - s) * 6 * p * (1 - p) / 40, 20, 60, lambda s: s / 100, 1
    )
    expected = {"p": 5.12, "u": 1.25, "bonus": 0}
    assert found.evpi == approx(both[0] - 10, abs=4 * found.evpi_error) and found.evpi_error < 0.05
    for name, gain in expected.items():
        assert found.evppi[name] == approx(gain, abs=4 * found.evppi_errors[name] + 1e-3)
    shares = [point.best_choices["yes"] for point in found.acceptability]
    assert shares == approx(prior.sf([0.3, 0.7]), abs=0.002)
    decided = bnet.decide(network, value_of=["Works", "p"])
    assert decided.value_of_information == approx({"Works": 20, "p": found.evppi["p"]})
    assert decided.report().json()["sampled"] == ["p"]


def test_the_value_of_a_parameter_that_matters_only_in_its_tail():
    network = bnet.loads(
        """param load = 0 ~ normal(0, sd: 1)
        decision Reinforce (yes, no)
        utility U = -50 * (Reinforce = yes) - 1000 * max(load - 2.5, 0) * (Reinforce = no)"""
    )
    expected = 1000 * (stats.norm.pdf(2.55) - 2.55 * stats.norm.sf(2.55))
    found = bnet.uncertainty(network)
    assert found.evppi["load"] == approx(expected, abs=3 * found.evppi_errors["load"])
    assert found.evppi["load"] == approx(found.evpi, 0.03)


def test_the_value_of_a_parameter_when_a_pilot_would_tell_of_it():
    """Unknown, the best strategy is to follow a pilot, although `decide` has no use for one."""
    network = bnet.loads(
        """param p = 0.5 ~ beta(1, 1)
        decision Try (yes, no)
        node Pilot (good, bad, none) given Try {
          yes: p, rest, 0
          no:  0, 0, 1
        }
        decision Go (yes, no) given Pilot
        node Works (yes, no) ~ p, rest
        utility U = (Go = yes) * (120 * (Works = yes) - 60) - 2 * (Try = yes)"""
    )
    found = bnet.uncertainty(network)
    assert (found.evpi, found.evppi["p"]) == approx((15 - 8, 15 - 8), abs=0.02)


def test_the_option_that_is_best_on_average_may_never_be_the_best():
    network = bnet.loads(
        """param x = 0 ~ normal(0, sd: 1)
        decision D (up, down, safe)
        utility U = (D = up) * (x > 0) + (D = down) * (x <= 0) + 0.8 * (D = safe)"""
    )
    assert bnet.uncertainty(network, draws=256).evpi == approx(0.2)


def test_every_analysis_defaults_to_the_expected_utility(cli, tmp_path):
    text = "param p = 0.6\ndecision Go (yes, no)\nnode W (y, n) ~ p, rest\n"
    (model := tmp_path / "m.bn").write_text(text + "utility U = (Go = yes) * (100 * (W = y) - 40)")
    assert cli("solve", model, "--for", "p", "--equals", 30, "--json").json()[
        "solutions"
    ] == approx([0.7])
    assert cli("sensitivity", model, "--json").json()["derivatives"][0]["derivative"] == approx(100)
    for values in ("0..1", "0..1:0.25", "0,0.5,1"):
        found = cli("decide", model, "--vary", f"p={values}", "--json").json()
        assert found["thresholds"] == approx([0.4])


def test_an_adjustment_set_gives_the_effect():
    rng, needed = np.random.default_rng(11), 0
    for _ in range(150):
        shape = random_network(rng, 7)
        if len(shape.nodes) < 4:
            continue
        network = Network(
            node._replace(distribution=Table(rng.dirichlet([1] * len(node.states), len(own))))
            for node in shape.nodes.values()
            for own in [node.distribution.rows]
        )
        cause, effect, hidden = rng.choice(network.order, 3, replace=False).tolist()
        names = bnet.independent(network, cause, effect, adjust=True, unobserved=hidden).adjustment
        graph = nx.DiGraph(network.graph)
        others = {*graph} - nx.descendants(graph, cause) - {cause, effect, hidden}
        graph.remove_edges_from([*graph.out_edges(cause)])
        subsets = [{*x} for n in range(len(others) + 1) for x in itertools.combinations(others, n)]
        valid = [own for own in subsets if nx.is_d_separator(graph, cause, effect, own)]
        if names is None:
            assert not valid
            continue
        assert {*names} in valid and not any(own < {*names} for own in valid)
        joint = margin(network, full_joint(network), [effect, cause, *names])
        adjusted = (joint[0, 0] / joint[:, 0].sum(0) * joint.sum((0, 1))).sum()
        assert bnet.probability(network, f"P({effect} = s0 | do({cause} = s0))") == approx(adjusted)
        needed += bool(names)
    assert needed > 10
