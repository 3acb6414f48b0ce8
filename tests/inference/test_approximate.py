"""Sampled answers lie within their margins of enumeration and of closed forms."""

import math
from itertools import combinations, islice

import numpy as np
import pytest
from scipy import integrate, stats

import bnet
from bnet.engine import parallel, relaxation
from bnet.inference import scenario
from bnet.inference.approximate import proposals, runs
from bnet.native import is_compiled
from tests.reference import event_mask, margin, random_event, random_scenarios

pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")
SAMPLED = {"approximate": True}


class Coverage(list):
    """Of errors in margins. One without a margin must be exact."""

    def add(self, found, width, expected):
        if abs(found - expected) > 1e-13:
            self.append(abs(found - expected) / width)

    def check(self, least=20):
        assert len(self) >= least
        assert np.mean(np.array(self) <= 1) >= 0.9
        assert max(self) < 3


def within(found, expected, widest):
    assert found.margin <= widest
    assert abs(found - expected) <= 2 * found.margin


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(runs, "_PARTICLES", 128)


@pytest.fixture
def coarse(monkeypatch):
    """Only the coarsest relaxation, as for a network that is far too tangled."""

    def first(problem, order, limit, budget):
        yield relaxation.Relaxation(problem, order, 4)

    monkeypatch.setattr(proposals, "ever_finer", first)


@pytest.mark.parametrize("fineness", ["small", "coarse"])
def test_margins_cover_enumeration_with_gates_zeros_and_every_finding(fineness, small, request):
    request.getfixturevalue(fineness)
    coverage = Coverage()
    scenarios = islice(random_scenarios(200, 8), 50 if is_compiled() else 12)
    for seed, (_, network, options, joint) in enumerate(scenarios):
        found = bnet.query(network, **options, **SAMPLED, margin=0.03, seed=seed)
        total = joint.sum()
        coverage.add(found.log10_evidence, found.log10_evidence.margin, math.log10(total))
        for name, belief in found.items():
            for state, expected in zip(belief, margin(network, joint, [name]) / total):
                assert belief[state] > 0 or not expected
                assert found.margins[name][state] <= 0.035
                coverage.add(belief[state], found.margins[name][state], expected)
    coverage.check()


def test_events_and_joints_cover_enumeration(small, coarse):
    coverage = Coverage()
    for seed, (rng, network, options, joint) in enumerate(random_scenarios(24)):
        options, joint = options | SAMPLED | {"margin": 0.03, "seed": seed}, joint / joint.sum()
        event = random_event(rng, list(network.nodes.values()), functions=True)
        found = bnet.probability(network, bnet.model.Question(event), **options)
        coverage.add(found, found.margin, (joint * event_mask(network, event)).sum())
        found = bnet.joint(network, names := list(network.nodes)[:2], **options)
        expected = margin(network, joint, names)
        for cells in zip(found.probabilities.flat, found.margins.flat, expected.flat):
            coverage.add(*cells)
    coverage.check()


def tangle(size, agreement=0.8, first=0.7):
    """Every pair of causes is seen to agree, so nearly all are `a`, or nearly all are `b`."""
    lines = [
        f"node X1 (a, b) ~ {first}, rest",
        *[f"node X{n} (a, b) ~ 0.5, rest" for n in range(2, size + 1)],
    ]
    pairs = list(combinations(range(1, size + 1), 2))
    rows = f"a, a: {agreement}, rest\n b, b: {agreement}, rest\n else: 1 - {agreement}, rest"
    lines += [f"node E{i}_{j} (y, n) given X{i}, X{j} {{\n {rows}\n}}" for i, j in pairs]
    return bnet.loads("\n".join(lines)), {f"E{i}_{j}": "y" for i, j in pairs}


@pytest.mark.parametrize("seed", range(3 if is_compiled() else 1))
def test_two_explanations_that_lie_far_apart_are_both_found(seed, coarse):
    size, first = 16, 0.7
    network, given = tangle(size, first=first)
    found = bnet.query(network, ["X1", "X9"], given, **SAMPLED, margin=0.02, seed=seed)
    weights = [
        math.comb(size, k) * 0.25 ** (k * (size - k)) * 0.8 ** math.comb(size, 2)
        for k in range(size + 1)
    ]
    assert abs(found["X1"]["a"] - first) < 2 * found.margins["X1"]["a"] < 0.05
    assert abs(found["X9"]["a"] - first) < 2 * found.margins["X9"]["a"] < 0.05
    within(found.log10_evidence, math.log10(sum(weights) / 2**size), 0.02)


def test_a_rare_event_gets_a_margin_in_proportion(small, coarse):
    network = bnet.loads("""
        node Flood (yes, no) ~ 1e-4, rest
        node Pump[1..6] (failed, ok) ~ noisy_or(Flood = yes: 0.1, leak: 0.01)
        node Top (lost, ok) when count(Pump[1..6] = failed) >= 5
    """)
    chances = stats.binom.sf(4, 6, [1 - 0.9 * 0.99, 0.01])
    expected = chances @ [1e-4, 1 - 1e-4]
    within(bnet.probability(network, "P(Top = lost)", **SAMPLED), expected, 0.1 * expected)
    found = bnet.query(network, "Flood", "Top=lost", **SAMPLED, margin=0.02)
    assert (
        abs(found["Flood"]["yes"] - 1e-4 * chances[0] / expected)
        < 2 * found.margins["Flood"]["yes"]
    )


def test_a_state_that_was_never_drawn_is_not_impossible(cli, tmp_path):
    (model := tmp_path / "m.bn").write_text("node A[1..100] (rare, usual) ~ 1e-9, rest")
    found = cli("query", model, "--approximate", "--json").json()
    assert 0 < found["posteriors"]["A[7]"]["rare"] < 1e-9 < found["margins"]["A[7]"]["rare"]
    assert found["posteriors"]["A[7]"]["usual"] < 1
    assert cli("query", model, "--approximate").out.splitlines()[2].split()[1:] == [
        "<5e-05",
        ">0.99995",
    ]


def test_a_mean_allows_for_a_great_loss_that_is_never_drawn(small):
    network = bnet.loads("""
        node Loss (0, 1, 1000000000) ~ 0.5, rest, 1e-7
        node Storm (yes, no) ~ 1e-7, rest
        node Damage given Storm {
          yes: normal(1e9, sd: 1)
          no: normal(1, sd: 1)
        }
    """)
    within(bnet.expectation(network, "E(Loss)", **SAMPLED), 100.5, 1)
    within(bnet.expectation(network, "E(Damage)", **SAMPLED), 101, math.inf)
    found = bnet.query(network, "Damage", **SAMPLED)["Damage"]
    assert abs(found.mean - 101) < found.margin


CORRELATED = """
    param n = 2
    node Market ~ normal(0, sd: 1)
    node Asset[1..n] ~ normal(0.6 * Market, sd: 0.8)
    node Default[i in 1..n] (yes, no) when Asset[i] < -1.5
"""


def over_the_market(function, cut=-1.5):
    def weighed(market):
        return stats.norm.pdf(market) * function(market, stats.norm.cdf((cut - 0.6 * market) / 0.8))

    return integrate.quad(weighed, -12, 8, epsabs=0, points=[-6, -3, 0])[0]


@pytest.mark.parametrize(("count", "least"), [(2, 2), (20, 4)])
def test_cut_offs_on_correlated_gaussian_nodes(count, least):
    network, event = bnet.loads(CORRELATED, {"n": count}), f"count(Default = yes) >= {least}"
    with pytest.raises(bnet.QueryError, match="approximate=True"):
        bnet.probability(network, f"P({event})")
    chance = over_the_market(lambda _, p: stats.binom.sf(least - 1, count, p))
    within(bnet.probability(network, f"P({event})", **SAMPLED), chance, 0.005)
    mean = over_the_market(lambda market, p: market * stats.binom.sf(least - 1, count, p)) / chance
    within(bnet.expectation(network, f"E(Market | {event})", **SAMPLED, margin=0.02), mean, 0.02)


def test_far_tails_of_correlated_gaussian_nodes():
    network, expected = bnet.loads(CORRELATED), over_the_market(lambda _, p: p * p, -5)
    found = bnet.probability(network, "P(Asset[1] < -5 and Asset[2] < -5)", **SAMPLED)
    within(found, expected, 0.1 * expected)


def test_gaussian_posteriors_under_a_reading():
    network = bnet.loads("node X ~ normal(0, sd: 2)\nnode Y ~ normal(X, sd: 2)")
    found = bnet.query(network, given={"Y": 3}, **SAMPLED)
    assert abs(found["X"].mean - 1.5) < 2 * found["X"].margin < 0.05
    assert found["X"].sd == pytest.approx(2**0.5, rel=0.02)
    assert found["X"].interval() == pytest.approx(stats.norm.interval(0.95, 1.5, 2**0.5), abs=0.08)
    assert (found["Y"].mean, found["Y"].sd, found["Y"].margin) == (3, 0, 0)
    within(found.log10_evidence, stats.norm.logpdf(3, 0, 8**0.5) / math.log(10), 0.001)


def test_a_mean_follows_a_named_distribution_inside_its_intervals():
    network = bnet.loads("""
        node Kind (a, b) ~ 0.25, rest
        node Time bins (0, 1, 100, inf) given Kind {
          a: exponential(mean: 2)
          b: exponential(mean: 6)
        }
    """)
    found = bnet.query(network, "Time", **SAMPLED)["Time"]
    assert abs(found.mean - 5) < 2 * found.margin < 0.1
    within(bnet.expectation(network, "E(Time)", **SAMPLED), 5, 0.05)


def test_arithmetic_on_questions_and_a_counterfactual(example):
    text = "P(Outcome=success | do(Treatment=open)) - P(Outcome=success | do(Treatment=keyhole))"
    found = bnet.ask(example("simpson"), text, **SAMPLED, margin=0.002)
    expected = (357 * (81 / 87 - 234 / 270) + 343 * (192 / 263 - 55 / 80)) / 700
    assert abs(found.value - expected) < 2 * found.margin <= 0.004
    with pytest.raises(bnet.QueryError, match="too uncertain"):
        bnet.ask(bnet.loads("node X (-1, 1) ~ 0.5, rest"), "1 / E(X)", **SAMPLED)


def test_the_seed_alone_decides_the_draws(example, monkeypatch):
    network = example("burglar_alarm")
    first, other = (bnet.query(network, **SAMPLED, seed=seed) for seed in (1, 2))
    monkeypatch.setattr(parallel, "workers", lambda: 1)
    assert dict(bnet.query(network, **SAMPLED)) == dict(first) != dict(other)


def test_draws_that_all_fail_are_refused(coarse):
    """No three of these can all differ, which no small table shows."""
    lines = [f"node X{n} (a, b) ~ 0.5, rest" for n in range(3)]
    lines += [f"node D{n} (y, n) when X{n} != X{(n + 1) % 3}" for n in range(3)]
    network, given = bnet.loads("\n".join(lines)), {f"D{n}": "y" for n in range(3)}
    with pytest.raises((bnet.TooLarge, bnet.ImpossibleEvidence), match=r"impossible|cannot all"):
        bnet.query(network, given=given, **SAMPLED, max_operations=1e8)


def test_the_budget_ends_the_draws_with_a_wider_margin(cli, networks):
    words = "query", networks / "screening.bn", "--approximate", "--margin", "1e-6", "--json"
    done = cli(*words, "--max-operations", "1e8")
    assert done.code == 0 and "and not 1e-06" in done.err
    assert 1e-6 < done.json()["margins"]["Test"]["positive"] < 0.01


@pytest.mark.parametrize("command", [["query"], ["query", "P(X1 = a)"], ["evidence"]])
def test_an_exact_refusal_names_the_option(cli, tmp_path, command):
    network, given = tangle(12)
    bnet.save(network, model := tmp_path / "m.bn")
    words = [command[0], model, *command[1:], "-g", *[f"{name}=y" for name in given]]
    refused = cli(*words, "--max-operations", "100")
    assert refused.code == 4 and "--approximate" in refused.err
    found = cli(*words, "--approximate", "--margin", "0.05", "--json").json()
    assert found["draws"] > 0 and ("margins" in found or 0 < found["margin"] <= 0.05)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["Test", "--seed", "2"], "go with --approximate"),
        (["Test", "--approximate", "--fractions"], "no exact fraction"),
        (["Test", "--approximate", "--margin", "0"], "not above 0"),
        (["--approximate", "--filter"], "not sampled"),
        (["quantile(count(Test = positive), 90%)", "--approximate"], "not sampled"),
    ],
)
def test_what_does_not_go_with_sampling(cli, networks, words, message):
    done = cli("query", networks / "screening.bn", *words)
    assert done.code and message in done.err


def test_a_cut_off_may_choose_the_row_of_a_linked_gaussian_node():
    network = bnet.loads("""
        node X ~ normal(0, sd: 1)
        node High (yes, no) when X > 0
        node Y given High {
          yes: normal(X, sd: 1)
          no:  normal(0, sd: 1)
        }
    """)
    high = stats.norm.pdf(1, 0, 2**0.5) * stats.norm.sf(0, 0.5, 0.5**0.5)
    expected = high / (high + stats.norm.pdf(1) / 2)
    within(bnet.probability(network, "P(High = yes | Y = 1)", **SAMPLED), expected, 0.005)
    found = bnet.evidence(network, ["High=yes", "Y=1"], **SAMPLED)
    within(found, math.log10(high), 0.005)
    case = scenario(network, "Y=1")
    assert proposals.Way(case, [case.structure.variables["High"]], True, ()).coming
