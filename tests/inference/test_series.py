"""Long series of questions, against brute force."""

import math

import numpy as np
import pytest

import bnet
from bnet.findings.kinds import Holds
from bnet.inference import filtered, halving, lone_splits, prefix_splits, scenario
from bnet.model import In, Threshold
from tests.reference import (
    along,
    event_mask,
    full_joint,
    hybrid_outcomes,
    margin,
    random_event,
    random_hybrid,
    random_network,
)


@pytest.fixture(params=["fresh queries", "halving", "halving with a hard core"])
def method(request, monkeypatch):
    if "halving" in request.param:
        monkeypatch.setattr(halving, "FEW_QUESTIONS", 0)
    if "core" in request.param:
        monkeypatch.setattr(halving, "_MOST_CELLS_VISITED", 4)
        monkeypatch.setattr(halving, "_FEW_UNKNOWNS", 1)


def random_findings(rng, network):
    """Findings of every discrete kind, each with its weight on the outcomes."""
    for node in rng.choice(np.array(list(network.nodes)), 5):
        states = network.nodes[node].states
        state, kind = rng.integers(len(states)), rng.integers(3)
        if kind == 0:
            event = random_event(rng, list(network.nodes.values()))
            yield Holds(f"event {rng.random()}", event), event_mask(network, event)
        elif kind == 1 or len(states) == 1:
            yield f"{node}={states[state]}", along(network, node, np.arange(len(states)) == state)
        else:
            yield f"{node}!={states[state]}", along(network, node, np.arange(len(states)) != state)


def test_discrete_findings(method):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        network = random_network(rng, most_nodes=6, gates=seed % 2)
        given, weights = zip(*random_findings(rng, network))
        case, joints = scenario(network, list(given)), [full_joint(network)]
        for weight in weights:
            joints.append(joints[-1] * weight)
        mask = event_mask(network, event := random_event(rng, list(network.nodes.values())))
        if not joints[-1].sum():
            with pytest.raises(bnet.ImpossibleEvidence) as caught:
                prefix_splits(case, event)
            by_label = {finding.label: weight for finding, weight in zip(case.findings, weights)}
            clash = [by_label[label] for label in caught.value.findings]
            assert not (joints[0] * math.prod(clash)).sum()
            for spared in range(len(clash)):
                assert (joints[0] * math.prod(clash[:spared] + clash[spared + 1 :])).sum()
            continue
        alone = [joints[0] * weight for weight in weights]
        for found, tables in ((prefix_splits, joints), (lone_splits, alone)):
            expected = [[joint[side].sum() for joint in tables] for side in (mask, ~mask)]
            np.testing.assert_allclose(np.exp(found(case, event)), expected, rtol=1e-11)
        questions = [(rng.integers(6), name) for name in network.nodes]
        for (count, name), found in zip(questions, filtered(case, questions)):
            expected = margin(network, joints[count], [name]) / joints[count].sum()
            np.testing.assert_allclose(found.probabilities, expected, rtol=1e-11)


def test_a_series_goes_on_when_its_odds_leave_the_range_of_floats():
    network = bnet.loads("""
    node Coin (a, b) ~ uniform
    node Toss[1..1000] (H, T) given Coin {
      a: 0.9, rest
      b: 0.1, rest
    }
    """)
    case = scenario(network, {"Toss": ["H"] * 500 + ["T"] * 500})
    heads, tails = np.minimum(np.arange(1001), 500), np.maximum(np.arange(1001) - 500, 0)
    expected = [np.log(0.5) + heads * np.log(p) + tails * np.log(1 - p) for p in (0.9, 0.1)]
    np.testing.assert_allclose(prefix_splits(case, In("Coin", frozenset([0]))), expected, 1e-12)


def test_findings_on_gates_that_an_intervention_settles(method):
    network = bnet.loads("""
    node A (y, n) ~ 0.3, rest
    node B (y, n) ~ 0.2, rest
    node Any (y, n) when A = y or B = y
    node All (y, n) when A = y and B = y
    """)
    event = In("B", frozenset([0]))
    case = scenario(network, ["Any=y", "Any=n", "All=n"], do="A=y")
    assert (
        pytest.approx(np.array([[0.2, 0.8], [0, 0], [0, 0.8]]))
        == np.exp(lone_splits(case, event)).T
    )


def test_gaussian_readings(method):
    for seed in range(16):
        rng = np.random.default_rng(seed)
        network = random_hybrid(rng, cut=seed % 2)
        names = [name for name, node in network.nodes.items() if not node.states]
        readings = [(str(name), rng.normal()) for name in rng.permutation(names)]
        case = scenario(network, [{name: value} for name, value in readings])
        target = "High" if seed % 2 else "D0"
        event = (
            network.nodes["High"].distribution.event
            if seed % 4 == 3
            else In(target, frozenset([0]))
        )
        splits = np.exp(prefix_splits(case, event))
        beliefs = filtered(case, list(enumerate(names)))
        for count in range(len(names) + 1):
            weights, outcomes, means, _ = zip(*hybrid_outcomes(network, dict(readings[:count])))
            sides = np.bincount([outcome[target] for outcome in outcomes], weights, 2)
            assert splits[:, count] == pytest.approx(sides, abs=1e-9 * sum(weights))
            if count < len(names):
                mean = np.average(np.array(means)[:, count], weights=weights)
                assert beliefs[count].mean == pytest.approx(mean, abs=1e-9)


def test_a_gaussian_chain_follows_the_kalman_filter():
    network = bnet.loads("""
    node X[1] ~ normal(0, variance: 1)
    node X[t in 2..200] ~ normal(0.9 * X[t-1], variance: 1)
    node Y[t in 1..200] ~ normal(X[t], variance: 2)
    """)
    readings = np.random.default_rng(0).normal(size=200).tolist()
    case, mean, variance = scenario(network, {"Y": readings}), 0, 1
    beliefs = filtered(case, [(t, f"X[{t}]") for t in range(1, 201)])
    for reading, found in zip(readings, beliefs):
        gain = variance / (variance + 2)
        mean, variance = mean + gain * (reading - mean), variance * (1 - gain)
        assert (found.mean, found.variance) == pytest.approx((mean, variance))
        mean, variance = 0.9 * mean, 0.81 * variance + 1
    holds, fails = prefix_splits(case, Threshold("X[200]", 0))[:, -1]
    expected = math.erfc(-found.mean / found.sd / math.sqrt(2)) / 2
    assert 1 / (1 + math.exp(fails - holds)) == pytest.approx(expected)


def test_a_clash_among_a_thousand_findings():
    network = bnet.loads("node X[1..1000] (y, n) ~ 0.1, rest\nnode G (y, n) when any(X = y)")
    with pytest.raises(bnet.ImpossibleEvidence) as caught:
        bnet.evidence(network, ["G=y", "X=n:1000"])
    assert len(caught.value.findings) == 1001
