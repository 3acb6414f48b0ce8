"""Counterfactuals and policies, against brute force over the noise."""

import itertools
import math
import pickle
import re
from fractions import Fraction

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import bnet
from bnet.model import Computed, Network, NoisyMax, Table, When
from tests.reference import (
    along,
    full_joint,
    function_result,
    holds,
    margin,
    random_evidence,
    random_network,
    row_of,
)

pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")


def outcome_of(network, draws, forced, is_mixed):
    """With `is_mixed`, some rows of a table read its draw backward, which is another mechanism."""
    outcome = {}
    for name in network.order:
        node = network.nodes[name]
        own = node.distribution
        if name in forced:
            outcome[name] = forced[name]
        elif isinstance(own, When):
            outcome[name] = int(not holds(own.event, outcome))
        elif isinstance(own, Computed):
            outcome[name] = int(function_result(own.function, outcome))
        elif isinstance(own, NoisyMax):
            acting = [holds(cause, outcome) for cause in own.causes] + [True]
            outcome[name] = min(itertools.compress(draws[name], acting))
        else:
            row = row_of(network, node, outcome)
            is_turned = is_mixed and sum(outcome[parent] for parent in node.parents) % 2
            draw = 1 - draws[name] if is_turned else draws[name]
            outcome[name] = int(np.searchsorted(row.cumsum(), draw))
    return outcome


def all_draws(node):
    """Each value of a node's noise with its probability. A table's is a point between 0 and 1."""
    own = node.distribution
    if isinstance(own, NoisyMax):
        rows = [[(state, p) for state, p in enumerate(row) if p] for row in own.rows]
        return [([s for s, _ in x], math.prod(p for _, p in x)) for x in itertools.product(*rows)]
    if not isinstance(own, Table):
        return [(None, 1)]
    cuts = np.unique(np.round([own.rows.cumsum(1), 1 - own.rows.cumsum(1)], 12))
    return list(zip((cuts[1:] + cuts[:-1]) / 2, np.diff(cuts)))


def by_noise(network, weight, do, had, target, is_mixed):
    found = np.zeros(len(network.nodes[target].states))
    weight = np.broadcast_to(weight, [len(node.states) for node in network.nodes.values()])
    for noise in itertools.product(*[all_draws(n) for n in network.nodes.values()]):
        draws = dict(zip(network.nodes, [draw for draw, _ in noise]))
        happened = outcome_of(network, draws, do, is_mixed)
        if fit := weight[tuple(happened[name] for name in network.nodes)]:
            other = outcome_of(network, draws, do | had, is_mixed)
            found[other[target]] += fit * math.prod(p for _, p in noise)
    return found


def named(network, states):
    return {name: network.nodes[name].states[state] for name, state in states.items()}


def test_random_counterfactuals_are_right_or_refused():
    rng, answered, coupled = np.random.default_rng(26), 0, 0
    while answered < 250:
        network = random_network(rng, 6, gates=True, functions=True)
        nodes, order = network.nodes, network.order
        if len(order) < 3 or math.prod(len(all_draws(n)) for n in nodes.values()) > 600:
            continue
        had = {n: rng.integers(len(nodes[n].states)) for n in rng.choice(order[:-1], 2).tolist()}
        fixed, target = str(rng.choice(order)), order[-1 - rng.integers(2)]
        do = {fixed: rng.integers(len(nodes[fixed].states))} if rng.random() < 0.3 else {}
        evidence, weight = random_evidence(rng, network, but=next(iter(do), None))
        if target not in do and rng.random() < 0.7:
            ones = rng.random(len(nodes[target].states))
            evidence["likelihood"] = [evidence["likelihood"], {target: ones.tolist()}]
            weight = weight * along(network, target, ones)
        options = {**evidence, "do": named(network, do), "had": named(network, had)}
        expected = [by_noise(network, weight, do, had, target, tie) for tie in (True, False)]
        try:
            found = bnet.query(network, target, **options)
        except bnet.ImpossibleEvidence:
            assert not expected[0].any()
        except bnet.QueryError as error:
            assert "does not determine" in str(error)
        else:
            for own in expected:  # an answer holds whatever the tables' mechanisms are
                assert found[target].probabilities == approx(own / own.sum(), abs=1e-9)
            answered += 1
            coupled += any("noise" in name for name in found.scenario.original.nodes)
    assert coupled > 15


def test_random_policies_are_the_model_with_that_table():
    rng = np.random.default_rng(27)
    for _ in range(150):
        network = random_network(rng, gates=True, functions=True)
        node, target = (network.nodes[name] for name in rng.choice(network.order, 2))
        row = rng.dirichlet(np.ones(len(node.states)))
        changed = node._replace(parents=(), distribution=Table(row))
        other = Network([changed if own is node else own for own in network.nodes.values()])
        evidence, weight = random_evidence(rng, network)
        if (expected := margin(other, full_joint(other) * weight, [target.name])).any():
            policy = {node.name: dict(zip(node.states, row))}
            found = bnet.query(network, target.name, do=policy, **evidence)
            assert found[target.name].probabilities == approx(expected / expected.sum())
            assert 10**found.log10_evidence == approx(expected.sum())


TRIAL = """
param p = 0.3 ~ beta(3, 7)
param q = 0.8 ~ beta(8, 2)
node Age (young, old) ~ p, rest
{drug}
node Cured (yes, no) ~ noisy_or(Drug = yes: q, Age = young: 0.5, leak: 0.1)
node Test (pos, neg) ~ 0.1 + 0.7 * (Cured = yes), rest
node Days = 3 + 5 * (Cured = no) + (Drug = yes)
"""
OBSERVED = "node Drug (yes, no) ~ 0.2 + 0.8 * p * (Age = old), rest"
CHOICE = "decision Stay (yes, no) given Drug\nutility U = (Stay = yes) * (3 * (Cured = no) - 1)"


@pytest.mark.parametrize("choice", ["", CHOICE])
@pytest.mark.parametrize(
    "words",
    [
        "query -g Test=pos",
        "query Cured Drug --joint --fractions",
        "query E(Days) -g Drug=yes",
        "evidence -g Test=pos",
        "mpe -g Test=pos",
        "table Cured --by Drug Test",
        "table P(Cured=yes) quantile(Days,50%) --by Drug do(Age)",
        "freq Drug Cured",
        "explain Drug=yes -g Test=pos Age=old",
        "next Cured",
        "sweep Cured=yes --vary p=0.1,0.6 -g Test=pos",
        "solve Cured=yes --for p --equals 0.8",
        "uncertainty Cured=yes --draws 64",
        "sensitivity Cured=yes --ranges",
        "importance Cured=yes",
        "decide --value-of Age q --vary q=0..1",
        "uncertainty --draws 64",
        "sweep --vary p=0,1",
        "score CASES --target Cured",
    ],
)
def test_every_command_takes_a_policy(cli, tmp_path, words, choice):
    (tmp_path / "CASES").write_text("Test,Drug\npos,\nneg,yes\n")
    command, *rest = [tmp_path / word if word == "CASES" else word for word in words.split()]
    rest += ["--json"] * (command != "score")
    drugs = OBSERVED, "node Drug (yes, no) ~ 0.75, rest"
    for name, drug in zip("ab", drugs):
        (tmp_path / f"{name}.bn").write_text(TRIAL.format(drug=drug) + choice)
    found = cli(command, tmp_path / "a.bn", *rest, "--do", "Drug=yes:75%,no:0.25")
    expected = cli(command, tmp_path / "b.bn", *rest)
    assert found.code == expected.code, found.err
    assert rounded(found.out) == rounded(expected.out)


def rounded(text):
    return re.sub(r"\d+\.\d+(e-\d+)?", lambda number: f"{float(number[0]):.7g}", text)


def test_samples_follow_a_policy():
    network = bnet.loads(TRIAL.format(drug=OBSERVED))
    cases = bnet.sample(network, 4000, seed=1, do="Drug=yes:0.9,no:0.1")
    assert np.mean(np.array(cases["Drug"]) == "yes") == approx(0.9, abs=0.02)


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        ("Drug=yes:0.9,no:0.2", "adds up to 1.1"),
        ("Drug=yes:0.9", "adds up to 0.9"),
        ("Drug=yes:1.5,no:-0.5", "not a probability"),
        ("Drug=maybe:1", "no state `maybe`"),
        ("Drug!=yes", "sets one state"),
    ],
)
def test_a_faulty_policy(policy, reason):
    with pytest.raises(bnet.EvidenceError, match=reason):
        bnet.query(bnet.loads(TRIAL.format(drug=OBSERVED)), do=policy)


NECESSITY = "P(Cured = no | had(Drug = no), Drug = yes, Cured = yes)"


def necessity(p, q):
    young, old = p * 0.2, (1 - p) * (0.2 + 0.8 * p)
    spared = young * 0.45 + old * 0.9
    return q * spared / (young + old - (1 - q) * spared)


def test_a_counterfactual_in_every_analysis():
    network = bnet.loads(TRIAL.format(drug=OBSERVED))
    found = bnet.ask(network, NECESSITY, fractions=True)
    assert found.value == approx(necessity(0.3, 0.8)) == float(found.fraction)
    points = bnet.sweep(network, NECESSITY, vary={"p": "0.1,0.6", "q": "0.5,1"}).points
    assert [x.value for x in points] == approx([necessity(**x.parameters) for x in points])
    wanted = necessity(0.3, 0.55)
    assert bnet.solve(network, NECESSITY, parameter="q", equals=wanted).solutions == approx([0.55])
    slopes = {x.parameter: x.derivative for x in bnet.sensitivity(network, NECESSITY).derivatives}
    assert slopes["p"] == approx((necessity(0.3 + 1e-6, 0.8) - necessity(0.3 - 1e-6, 0.8)) / 2e-6)
    assert slopes["q"] == approx((necessity(0.3, 0.8 + 1e-6) - necessity(0.3, 0.8 - 1e-6)) / 2e-6)
    rows = bnet.table(network, "P(Cured = no)", ["Drug", "Cured"], had="Drug=no").rows
    assert [row.values["P(Cured = no)"] for row in rows] == approx([necessity(0.3, 0.8), 1, 0, 1])
    rows = bnet.table(network, "Cured", ["Drug", "Cured"], had="Drug=no").rows
    assert [row.posterior["no"] for row in rows] == approx([necessity(0.3, 0.8), 1, 0, 1])
    posterior = bnet.query(network, "Cured", ["Drug=yes", "Cured=yes"], had="Drug=no")
    assert pickle.loads(pickle.dumps(posterior))["Cured"]["no"] == approx(necessity(0.3, 0.8))


def test_uncertainty_in_a_counterfactual():
    network = bnet.loads(TRIAL.format(drug="node Drug (yes, no) ~ uniform"))
    p, q = (x.ppf((np.arange(400) + 0.5) / 400) for x in (stats.beta(3, 7), stats.beta(8, 2)))
    spared = (0.9 - 0.45 * p)[:, None]
    expected = np.mean(q * spared / (1 - (1 - q) * spared))
    assert bnet.uncertainty(network, NECESSITY).mean == approx(expected, abs=1e-3)


def test_gaussian_nodes_keep_their_noise():
    network = bnet.loads(
        """node Help ~ normal(0, sd: 1)
        node Study ~ normal(0.5 * Help, sd: 1)
        node Score ~ normal(0.7 * Help + 0.4 * Study, sd: 1)
        node Strict (yes, no) ~ uniform
        node Mark given Strict {
          yes: normal(Score - 1, sd: 1)
          no:  normal(Score, sd: 3)
        }"""
    )
    seen = {"Help": 0.5, "Study": 1, "Score": 1.5}
    score = bnet.query(network, "Score", seen, had={"Study": 2})["Score"]
    assert (score.mean, score.sd) == approx((1.9, 0))
    seen |= {"Strict": "yes", "Mark": 2.5}
    assert bnet.expectation(network, "E(Mark | had(Strict = no))", seen) == approx(1.5 + 2 * 3)
    # Given the score alone, the other world's is that less 0.4 times the unknown study.
    score = bnet.query(network, "Score", {"Score": 1.5}, had={"Study": 0})["Score"]
    variance, covariance = 0.9**2 + 0.4**2 + 1, 0.9 * 0.5 + 0.4
    assert score.mean == approx(1.5 - 0.4 * 1.5 * covariance / variance)
    assert score.sd == approx(0.4 * math.sqrt(1.25 - covariance**2 / variance))


@pytest.mark.parametrize("bins", ["0, 1", "0..1 step 0.1", "0, 0.3, 1"])
def test_cut_offs_on_one_hidden_chance(bins):
    network = bnet.loads(
        f"""node Drug (yes, no) ~ uniform
        node Chance bins ({bins}) ~ {"0.3, rest" if "0.3" in bins else "uniform"}
        node Cured (yes, no) when Chance < 0.25 + 0.4 * (Drug = yes)"""
    )
    assert bnet.ask(network, NECESSITY, fractions=True).fraction == Fraction(8, 13)
    assert bnet.probability(network, NECESSITY) == approx(8 / 13)


def test_the_probability_of_necessity(example):
    question = "P(Recovery = no | had(Drug = no), Drug = yes, Recovery = yes)"
    assert bnet.probability(example("recovery"), question) == approx(0.3560, abs=5e-5)


def test_the_summary_of_a_computed_node_in_the_other_world():
    network = bnet.loads(
        """node Loss bins (0, 10, 20) ~ uniform
        node Guard (on, off) ~ uniform
        node Paid = Loss * (1 - 0.5 * (Guard = on))"""
    )
    found = bnet.query(network, "Paid", ["Guard=off", "Paid >= 10"], had="Guard=on")["Paid"]
    assert (found.mean, found.sd) == approx((7.5, 5 / math.sqrt(12)), rel=2e-3)


def test_a_plain_table_is_refused_only_where_it_matters(example):
    network = example("simpson")
    with pytest.raises(bnet.QueryError, match=r"(?s)the table of `Outcome`.*noisy gate"):
        bnet.query(
            network, "Outcome", ["Treatment=keyhole", "Outcome=failure"], had="Treatment=open"
        )
    on_the_treated = "P(Outcome = success | had(Treatment = open), Treatment = keyhole)"
    assert bnet.probability(network, on_the_treated) == approx(
        (270 * 81 / 87 + 80 * 192 / 263) / 350
    )
    as_it_was = "P(Outcome = success | had(Treatment = open), Treatment = open, Outcome = failure)"
    assert bnet.probability(network, as_it_was) == 0


def test_another_choice():
    text = TRIAL.format(drug="decision Drug (yes, no)") + "utility V = -Days\n"
    network, spared = bnet.loads(text), 0.9 - 0.45 * 0.3
    regret = 0.8 * spared / (1 - 0.2 * spared)
    assert bnet.probability(network, NECESSITY) == approx(regret)
    found = bnet.ask(network, "E(V) - E(V | had(Drug = no))", ["Drug=yes", "Cured=yes"])
    assert found.value == approx(-4 + 3 + 5 * regret)
    with pytest.raises(bnet.QueryError, match="the decision `Stay` comes after the change"):
        bnet.ask(bnet.loads(text + CHOICE), "E(U | had(Drug = no), Drug = yes, Cured = yes)")


def test_explaining_a_counterfactual_before_its_cause_is_known(example):
    network, question = example("recovery"), "P(Recovery = yes | had(Drug = no))"
    first, last = bnet.explain(network, question, ["Recovery=yes", "Drug=no"]).steps
    # Of those who recovered, the untreated and 64.4% of the treated would have without the drug.
    treated = bnet.probability(network, "P(Drug = yes)", "Recovery=yes")
    assert (first.posterior, last.posterior) == approx((1 - treated * 0.3560, 1), abs=1e-4)


def test_a_cause_that_is_set_to_what_it_was():
    network = bnet.loads("""node A (y, n) ~ 0.2, rest
        node U bins (0, 1) ~ uniform
        node B (y, n) when U < 0.25 + 0.5 * (A = y)
        node C (y, n) when B = y and 2 * U < 1""")
    found = bnet.probability(network, "P(C = y | had(A = n), had(B = y), A = n, B = n)")
    assert found == approx(1 / 3)
