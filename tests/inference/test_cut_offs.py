"""Gaussian nodes with cut-offs or without noise, against dense conditioning and SciPy."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

import bnet
from bnet.findings.kinds import Holds
from bnet.inference import (
    Sampler,
    batch_beliefs,
    best_assignments,
    event_gradients,
    expectation,
    expectation_gradients,
    expected_counts,
    log_event_split,
    posteriors,
    scenario,
)
from bnet.model import AllOf, Gaussian, In, Network, Node, Not, Table, Term, Threshold, When
from tests.reference import hybrid_outcomes, random_hybrid, with_rows


def normal(name, *row, inputs=(), given=()):
    return Node(name, (), (*given, *inputs), Gaussian(inputs, row))


def above(name, node, value):
    return Node(name, ("y", "n"), (node,), When(Threshold(node, value)))


def between(node, low, high):
    return AllOf((Threshold(node, low), Not(Threshold(node, high))))


def gaussians(network):
    return [name for name, node in network.nodes.items() if not node.states]


def summary(network, readings, states):
    """The total, and the weights, outcomes, means and covariances of the posterior's points."""
    points = [p for p in hybrid_outcomes(network, readings) if states.items() <= p[1].items()]
    if not points or not (total := sum(point[0] for point in points)) > 1e-9:
        return None
    weights, outcomes, means, covariances = zip(*points)
    return total, np.array(weights) / total, outcomes, np.array(means), np.array(covariances)


def hybrids(count):
    for seed in range(count):
        rng = np.random.default_rng(seed)
        network = random_hybrid(rng, noiseless=seed % 2, cut=seed % 4 > 0)
        names = gaussians(network)
        readable = [names[0], names[-1]] if seed % 2 else names
        readings = {name: rng.normal() for name in readable if rng.random() < 0.4}
        states = {n: rng.integers(2) for n in ("High", "D0") if n in network.nodes}
        states = {name: state for name, state in states.items() if rng.random() < 0.6}
        if found := summary(network, readings, states):
            given = readings | {n: network.nodes[n].states[s] for n, s in states.items()}
            yield rng, network, scenario(network, given), readings, states, found


def test_posteriors_expectations_and_the_best_states():
    for _, network, case, _, _, (total, weights, outcomes, means, covariances) in hybrids(40):
        found = posteriors(case)
        assert 10**found.log10_evidence == pytest.approx(total, rel=1e-9)
        first = np.array([outcome["D1"] == 0 for outcome in outcomes])
        assert found["D1"]["a"] == pytest.approx(weights @ first, abs=1e-9)
        for place, name in enumerate(gaussians(network)):
            mean = weights @ means[:, place]
            variance = weights @ (covariances[:, place, place] + (means[:, place] - mean) ** 2)
            assert (found[name].mean, found[name].variance) == pytest.approx(
                (mean, variance), abs=1e-9
            )
            term = Term(("D1",), np.array([2.0, 0, 0]), name)
            assert expectation(case, [term]) == pytest.approx(
                2 * weights @ (first * means[:, place]), abs=1e-9
            )
        if (sds := np.sqrt(abs(covariances[:, -1, -1]))).min() > 0.1:
            ends = [
                weights @ stats.norm.cdf(x, means[:, -1], sds) for x in found[name].interval(0.9)
            ]
            assert ends == pytest.approx([0.05, 0.95], abs=1e-8)
            density = weights @ stats.norm.pdf(0.3, means[:, -1], sds)
            assert found[name].density(np.array([0.3]))[0] == pytest.approx(density, abs=1e-8)
        names = [name for name, node in network.nodes.items() if node.states]
        best = max(
            weights @ [o == one for o in outcomes] for one in {str(o): o for o in outcomes}.values()
        )
        assert best_assignments(case, names).best[0].probability == pytest.approx(best, abs=1e-9)


def test_samples():
    for _, network, case, _, _, (_, weights, _, means, covariances) in hybrids(24):
        drawn = next(Sampler(case, 0).chunks(10_000))
        product = drawn["G1"] * drawn[gaussians(network)[-1]]
        expected = weights @ (means[:, 1] * means[:, -1] + covariances[:, 1, -1])
        assert product.mean() == pytest.approx(expected, abs=product.std() / 22 + 1e-9)
        if "High" in drawn:
            cut = network.nodes["High"].distribution.event.value
            assert ((drawn["G1"] > cut) == (drawn["High"] == 0)).all()


def test_batches_with_blanks_and_with_other_numbers():
    for rng, network, _, readings, _, _ in hybrids(10):
        names, count = gaussians(network), 3
        columns = {name: rng.normal(size=count) for name in {*readings, names[-1]}}
        for column in list(columns.values())[rng.integers(2) :]:
            column[rng.integers(count)] = np.nan
        switch = "High" if "High" in network.nodes else "D0"
        codes = rng.integers(-rng.integers(2), 2, size=count)
        rows = network.nodes["G0"].distribution.rows * rng.uniform(0.5, 2, (count, 1, 1))
        case = scenario(network).over(columns | {switch: codes}, {"G0": rows})
        found, moment, weight = batch_beliefs(case, ["D1", *names]), 0, 0
        for row in range(count):
            seen = {name: own[row] for name, own in columns.items() if not np.isnan(own[row])}
            states = {switch: codes[row]} if codes[row] >= 0 else {}
            if not (own := summary(with_rows(network, {"G0": rows[row]}), seen, states)):
                weight = math.nan
                continue
            total, weights, _, means, covariances = own
            assert math.exp(found.log_evidence[row]) == pytest.approx(total, rel=1e-8)
            assert [found.moments[n][0, row] for n in names] == pytest.approx(
                weights @ means, abs=1e-8
            )
            moment += weights @ (means[:, 0] * means[:, 1] + covariances[:, 0, 1])
            weight += 1
        scatter = expected_counts(case, np.ones(count)).gaussians.get("G1")
        if weight == count and scatter and any("G1" in n.parents for n in network.nodes.values()):
            products = scatter.scatter[:, 0, 1] + scatter.weight * scatter.mean.prod(axis=1)
            assert products.sum() == pytest.approx(moment, abs=1e-8)


def test_gradients_by_gaussian_rows():
    def chance(network, readings, states):
        _, weights, outcomes, _, _ = summary(network, readings, states)
        return weights @ [outcome["D1"] == 0 for outcome in outcomes]

    step = 1e-5
    for rng, network, case, readings, states, _ in hybrids(10):
        found = event_gradients(case, In("D1", frozenset([0])))
        name = gaussians(network)[rng.choice([0, -1])]
        rows = network.nodes[name].distribution.rows
        tangent = rng.normal(size=rows.shape)
        low, high = (
            chance(with_rows(network, {name: rows + h * tangent}), readings, states)
            for h in (-step, step)
        )
        slope = (found.rows.get(name, 0) * tangent).sum()
        assert slope == pytest.approx((high - low) / (2 * step), abs=1e-6)


def test_the_slope_of_a_mean(example):
    network = example("blood_marker")
    mean = expectation_gradients(scenario(network), [Term((), np.array(1.0), "Level")])
    assert mean.rows["Condition"][0] @ [1, -1] == pytest.approx(7 - 4)


def test_the_slope_of_a_mean_under_cut_offs(example):
    case = scenario(example("blood_marker"), Holds("", between("Level", 5, 8)))
    parts = [(7, 1), (4, 1.5)]
    masses = [np.diff(stats.norm.cdf([5, 8], *part))[0] for part in parts]
    means = [stats.truncnorm.mean((5 - m) / s, (8 - m) / s, m, s) for m, s in parts]
    expected = (means[0] - means[1]) * math.prod(masses) / np.dot([0.01, 0.99], masses) ** 2
    found = expectation_gradients(case, [Term((), np.array(1.0), "Level")])
    assert found.rows["Condition"][0] @ [1, -1] == pytest.approx(expected)


STANDARD = Network([normal("X", 0, 1), normal("Y", 0, 1, 1e-4, inputs=["X"])])


@pytest.mark.parametrize("low, high", [(0, 1e-17), (-1, 2), (50, 51), (-300, -299), (7, 7 + 1e-9)])
def test_narrow_and_far_bands(low, high):
    near = min(abs(low), abs(high)) if low * high >= 0 else 0
    scaled = integrate.quad(
        lambda t: math.exp(((near - low - t) * (near + low + t)) / 2), 0, high - low, epsabs=0
    )[0]
    expected = math.log(scaled) + stats.norm.logpdf(near)
    logs = log_event_split(scenario(STANDARD), between("X", low, high))
    assert logs[0] == pytest.approx(expected, rel=1e-10)
    assert 0 < bnet.probability(STANDARD, bnet.model.Question(between("X", low, high))) < 1


@pytest.mark.parametrize("cut", [-2, 0.5, 40])
def test_a_truncated_node_and_its_nearly_noiseless_child(cut):
    found = posteriors(scenario(STANDARD, Holds("", Threshold("X", cut))))
    expected = stats.truncnorm(cut, math.inf)
    assert (found["X"].mean, found["X"].sd) == pytest.approx(
        (expected.mean(), expected.std()), rel=1e-5
    )
    assert found["X"].interval() == pytest.approx(expected.interval(0.95), rel=1e-10)
    assert (found["X"].below(cut - 1), found["X"].above(cut - 1)) == (0, 1)
    assert found["X"].above(cut + 9) == pytest.approx(expected.sf(cut + 9), rel=1e-8, abs=0)
    for end, share in zip(found["Y"].interval(), (0.025, 0.975)):
        below = integrate.quad(
            lambda z, end=end: stats.norm.pdf(z) * expected.cdf(end - z / 100),
            -9,
            min(9, 100 * (end - cut)),
        )
        assert below[0] == pytest.approx(share, abs=1e-8)
    assert 0 < found["Y"].above(1e3) < 1e-300 and found["Y"].below(1e3) < 1


def test_cut_offs_on_two_correlated_nodes():
    network = STANDARD.with_nodes([above("A", "X", 0), above("B", "Y", 0)])
    found = bnet.query(network)
    assert (found["A"]["y"], found["B"]["y"]) == pytest.approx((0.5, 0.5))
    assert bnet.query(network, "B", {"A": "y", "X": 0.01})["B"]["y"] == pytest.approx(
        stats.norm.cdf(1)
    )
    with pytest.raises(bnet.QueryError, match=r"(?s)correlated.*`bins`"):
        bnet.query(network, "B", "A=y")


def test_readings_that_a_noiseless_node_ties_together():
    gain = normal("Gain", 0, 1, -1, 0, inputs=["After", "Before"])
    network = Network([normal("Before", 0, 1), normal("After", 1, 4), gain])
    assert bnet.evidence(network, {"Gain": 2}) == pytest.approx(
        math.log10(stats.norm.pdf(2, 1, 5**0.5))
    )
    found = bnet.query(network, "After", {"Gain": 0.2, "Before": 0.1})["After"]
    assert (found.mean, found.sd, *found.interval()) == pytest.approx((0.3, 0, 0.3, 0.3))
    given = {"Before": 0.1, "After": 0.3}
    assert bnet.evidence(network, given | {"Gain": 0.2}) == pytest.approx(
        bnet.evidence(network, given)
    )
    with pytest.raises(bnet.ImpossibleEvidence) as caught:
        bnet.evidence(network, given | {"Gain": 0.21})
    assert len(caught.value.findings) == 3


def test_a_point_mass_outweighs_a_density():
    fire = Node("Fire", ("y", "n"), (), Table([0.01, 0.99]))
    network = Network([fire, normal("Loss", [5, 9], [0, 0], given=["Fire"])])
    assert bnet.query(network, "Fire", "Loss=0")["Fire"]["n"] == 1
    assert bnet.query(network, "Fire", "Loss=1")["Fire"]["y"] == 1
    loss = bnet.query(network, "Loss")["Loss"]
    assert loss.interval() == (0, 0)
    assert loss.above(0) == pytest.approx(0.01 * stats.norm.sf(0, 5, 3))


def test_the_slopes_of_a_mean_by_gaussian_rows_are_those_of_its_event(example):
    case = scenario(example("blood_marker"), "Level=6.5")
    event = event_gradients(case, In("Condition", frozenset([0])))
    mean = expectation_gradients(case, [Term(("Condition",), np.array([1e12 + 3, 1e12 - 1]))])
    assert mean.rows["Level"] == pytest.approx(4 * event.rows["Level"], rel=1e-12)
