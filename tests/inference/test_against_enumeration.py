"""Every question, on every path through the engine, against the brute-force joint."""

import math
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

import bnet
from bnet.findings.kinds import event_findings
from bnet.inference import (
    best_assignments,
    event_gradients,
    expectation,
    expectation_gradients,
    fraction_expectation,
    fraction_marginals,
    fraction_split,
    log_event_split,
    log_gradients,
    scenario,
)
from bnet.inference.events import split_probability
from bnet.model import NoisyMax, Table, Term
from tests.reference import (
    event_mask,
    full_joint,
    function_result,
    margin,
    random_event,
    random_evidence,
    random_function,
    random_network,
    with_rows,
)


@cache
def _case(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, gates=seed % 2, functions=True)
    options, weight = random_evidence(rng, network)
    return network, options, full_joint(network) * weight


def cases(count, possible=True):
    """Each network is a copy that remembers no plans."""
    for seed in range(count):
        network, options, joint = _case(seed)
        if (joint.sum() > 0) == possible:
            yield np.random.default_rng([seed, 1]), network.with_nodes([]), options, joint


def some_nodes(rng, network):
    return rng.permutation(list(network.nodes))[: rng.integers(1, 4)].tolist()


def test_marginals_and_evidence(path):
    for rng, network, options, joint in cases(80):
        total = joint.sum()
        assert bnet.evidence(network, **options) == pytest.approx(math.log10(total), abs=1e-12)
        for targets in (None, some_nodes(rng, network), some_nodes(rng, network)[0]):
            result = bnet.query(network, targets, **options)
            assert result.log10_evidence == pytest.approx(math.log10(total), abs=1e-12)
            assert list(result) == (
                [targets] if isinstance(targets, str) else targets or [*network.nodes]
            )
            for name, marginal in result.items():
                expected = margin(network, joint, [name]) / total
                np.testing.assert_allclose(marginal.probabilities, expected, rtol=1e-11)


def test_joints(path):
    for rng, network, options, joint in cases(50):
        names = some_nodes(rng, network)
        expected = margin(network, joint, names) / joint.sum()
        found = bnet.joint(network, names, **options).probabilities
        np.testing.assert_allclose(found, expected, rtol=1e-11)


def test_most_probable_states(path):
    for rng, network, options, joint in cases(50):
        for targets in (None, some_nodes(rng, network)):
            names = targets or list(network.nodes)
            table = margin(network, joint, names) / joint.sum()
            top = int(rng.choice([1, 7]))
            found = best_assignments(scenario(network, **options), names, top).best
            expected = pytest.approx(np.sort(table[table > 0])[::-1][:top], rel=1e-11)
            places = [
                tuple(network.nodes[n].states.index(best.assignment[n]) for n in names)
                for best in found
            ]
            assert len(set(places)) == len(places)
            assert [table[place] for place in places] == expected
            assert [best.probability for best in found] == expected


def test_events_as_questions_and_conditions(path):
    for rng, network, options, joint in cases(50):
        event, condition = (random_event(rng, [*network.nodes.values()], 2, True) for _ in range(2))
        joint = joint * event_mask(network, condition)
        case = scenario(network, **options).adding(*event_findings(network, [("c", condition)]))
        if joint.sum():
            expected = joint[event_mask(network, event)].sum() / joint.sum()
            assert split_probability(log_event_split(case, event)) == pytest.approx(
                expected, rel=1e-11, abs=0
            )
        else:
            with pytest.raises(bnet.ImpossibleEvidence):
                log_event_split(case, event)


def test_gradients_along_changes_that_keep_row_sums(path):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        network = random_network(rng, most_nodes=6, gates=seed % 2)
        options, weight = random_evidence(rng, network)
        total = (full_joint(network) * weight).sum()
        found = log_gradients(scenario(network, **options))
        assert (found is None) == (total == 0)
        for node in network.nodes.values() if found else ():
            old = node.distribution
            if isinstance(old, Table | NoisyMax):
                rows = old.rows.copy()
                rows[rng.integers(len(rows))] = rng.dirichlet(np.ones(rows.shape[1]))
                new = Table(rows) if isinstance(old, Table) else NoisyMax(old.causes, rows)
                changed = network.with_nodes([node._replace(distribution=new)])
                # The total is linear in one row, so this difference is exact.
                expected = (full_joint(changed) * weight).sum() / total - 1
                slope = (found[1].get(node.name, 0) * (rows - old.rows)).sum()
                assert slope == pytest.approx(expected, rel=1e-9, abs=1e-11)


def test_impossible_evidence_names_a_minimal_clash(path):
    for rng, network, options, _ in cases(100, possible=False):
        with pytest.raises(bnet.ImpossibleEvidence) as caught:
            bnet.query(network, some_nodes(rng, network), **options)
        clash, prior = caught.value.findings, full_joint(network)

        def chance(labels, network=network, joint=prior):
            for label in labels:
                name, _, state = label.partition("=")
                axis = list(network.nodes).index(name.rstrip("!"))
                chosen = np.arange(joint.shape[axis]) == int(state[1:])
                mask = ~chosen if name.endswith("!") else chosen
                joint = joint.compress(mask, axis)
            return joint.sum()

        assert chance(clash) == 0
        assert all(chance(set(clash) - {label}) > 0 for label in clash)


def test_interventions_follow_the_truncated_product():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        network = random_network(rng, gates=True)
        node = network.nodes[some_nodes(rng, network)[0]]
        forced = node._replace(parents=(), distribution=Table(np.eye(len(node.states))[-1]))
        options, weight = random_evidence(rng, network, but=node.name)
        joint = full_joint(network.with_nodes([forced])) * weight
        if joint.sum():
            result = bnet.query(network, do={node.name: node.states[-1]}, **options)
            for name in network.nodes:
                expected = margin(network, joint, [name]) / joint.sum()
                np.testing.assert_allclose(result[name].probabilities, expected, rtol=1e-11)


def random_terms(rng, network):
    """Terms over a node and a function, and their sum in each outcome."""
    nodes = list(network.nodes.values())
    function, node = random_function(rng, nodes, 3), nodes[rng.integers(len(nodes))]
    pair, single = rng.integers(-9, 9, (len(node.states), 3)) / 4, rng.integers(9, size=3) / 2
    shape = [len(node.states) for node in nodes]
    outcomes = [dict(zip(network.nodes, index)) for index in np.ndindex(*shape)]
    results = np.reshape([function_result(function, outcome) for outcome in outcomes], shape)
    states = np.reshape([outcome[node.name] for outcome in outcomes], shape)
    terms = [Term((node.name, function), pair), Term((function,), single)]
    return terms, pair[states, results] + single[results]


def test_expectations(path):
    for rng, network, options, joint in cases(16):
        case, joint = scenario(network, **options), joint / joint.sum()
        terms, values = random_terms(rng, network)
        assert expectation(case, terms) == pytest.approx((joint * values).sum(), abs=1e-11)


@pytest.mark.parametrize("path", ["plain", "products"], indirect=True)
def test_fractions(path):
    for rng, network, options, joint in cases(40):

        def rows_of(name, network=network):
            return np.frompyfunc(Fraction, 1, 1)(network.nodes[name].distribution.rows)

        case = scenario(network, **options)
        for name, found in fraction_marginals(case, some_nodes(rng, network), rows_of).items():
            assert sum(found) == 1 and {type(share) for share in found} == {Fraction}
            expected = margin(network, joint, [name]) / joint.sum()
            assert list(map(float, found)) == pytest.approx(expected, rel=1e-12)
        mask = event_mask(network, event := random_event(rng, list(network.nodes.values())))
        expected = joint[mask].sum(), joint[~mask].sum()
        assert fraction_split(case, event, rows_of) == pytest.approx(expected, rel=1e-12)
        terms, values = random_terms(rng, network)
        mean = fraction_expectation(case, terms, rows_of)
        assert type(mean) is Fraction and mean == pytest.approx(
            (joint * values).sum() / joint.sum()
        )


def test_gradients_of_probabilities_and_expectations():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        network = random_network(rng, most_nodes=5, gates=seed % 2, functions=True)
        options, weight = random_evidence(rng, network)
        if not (joint := full_joint(network) * weight).sum():
            continue
        case, event = scenario(network, **options), random_event(rng, [*network.nodes.values()])
        terms, values = random_terms(rng, network)
        questions = [
            (event_gradients(case, event), event_mask(network, event)),
            (expectation_gradients(case, terms), values),
        ]
        for name, node in network.nodes.items():
            if isinstance(old := node.distribution, Table | NoisyMax):
                rows = old.rows.copy()
                rows[rng.integers(len(rows))] = rng.dirichlet(np.ones(rows.shape[1]))
                change = full_joint(with_rows(network, {name: rows})) * weight - joint
                for found, values in questions:
                    expected = (change * (values - found.value)).sum() / joint.sum()
                    slope = (found.rows.get(name, 0) * (rows - old.rows)).sum()
                    assert slope == pytest.approx(expected, rel=1e-8, abs=1e-10)
