"""Inputs on which exact engines are known to go wrong."""

import itertools
import math
import warnings
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest

import bnet
from bnet import Network, table_node


def with_children(*likelihoods):
    """P(H's first state) given children that were seen with these likelihoods."""
    children = [
        table_node(f"C{n}", ["seen", "not"], [[a, 1 - a], [b, 1 - b]], "H")
        for n, (a, b) in enumerate(likelihoods)
    ]
    network = Network([table_node("H", "ab", [0.5, 0.5]), *children])
    given = {child.name: "seen" for child in children}
    one, every = (bnet.query(network, targets, given)["H"]["a"] for targets in ("H", None))
    cases = {name: [state] for name, state in given.items()}
    scored = bnet.score(network, cases, "H")["P(H=a)"][0]
    assert one == pytest.approx(every, rel=1e-9) == scored
    return one


@pytest.mark.parametrize(
    "likelihoods, expected",
    [
        ([(0.5, 0.4995)] * 2000, 0.8809021016),
        ([(0.9, 0.1)] * 1500 + [(0.1, 0.9)] * 1500, 0.5),
        ([(1, 1e-100)] * 4 + [(0, 1)], 0),
        ([(3e-162, 3.9e-162)] * 2, 0.3717472119),
        ([(0.9, 0.2)] * 2, 81 / 85),
    ],
    ids=["many", "opposed", "overruled", "tiny", "identical"],
)
def test_observed_children(likelihoods, expected):
    assert with_children(*likelihoods) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "heads, n, expected", [(675, 1070, 0.4739764496), (694, 1100, 0.4937577543)]
)
def test_long_runs_of_tosses(example, heads, n, expected):
    found = bnet.query(example("coin", n=n), "Coin", f"Toss=H:{heads},T:{n - heads}")
    assert found["Coin"]["biased"] == pytest.approx(expected, abs=1e-10)


CLASHING = """
node A (y, n, never) ~ 0.5, 0.5, 0
node B (y, n) when A = y
node C (y, n) ~ noisy_or(B = y: 0.5, leak: 0.1)
node Apart (y, n) ~ uniform
"""


@pytest.mark.parametrize("command", ["query", "mpe", "next", "freq"])
@pytest.mark.parametrize("target", ["C", "Apart"])
@pytest.mark.parametrize("clash", [["A=y", "B=n"], ["A=never"], ["B=y", "B=n"]], ids=str)
def test_impossible_evidence_is_named(cli, tmp_path, command, target, clash):
    (tmp_path / "m.bn").write_text(CLASHING)
    result = cli(command, tmp_path / "m.bn", target, "-g", "C=y", *clash, "--json")
    assert (result.code, result.json()["findings"]) == (3, clash)


def test_an_observed_target_is_certain(example):
    found = bnet.query(example("screening"), "Test", {"Test": "negative"})
    assert found["Test"] == {"positive": 0, "negative": 1}


def test_the_best_pair_is_not_the_best_single():
    a = table_node("A", ["a0", "a1"], [0.4, 0.6])
    network = Network([a, table_node("B", ["b0", "b1"], [[1, 0], [0.5, 0.5]], "A")])
    assert bnet.mpe(network).assignment == {"A": "a0", "B": "b0"}
    assert bnet.mpe(network, "A").assignment == {"A": "a1"}


def test_a_loop_of_copies():
    text = "node A (y, n) ~ uniform\nnode B (y, n) when A = y\nnode C (y, n) when A = y\n"
    assert bnet.query(bnet.loads(text + "node D (y, n) when B != C"))["D"]["y"] == 0


def test_seventy_parents_with_one_state():
    network = bnet.loads(
        "node P[1..70] (s) ~ 1\nnode X (y, n) given P[1..70] {\n else: 0.3, rest\n}"
    )
    for format in ("bn", "bif", "net"):
        with warnings.catch_warnings(action="ignore", category=bnet.Note):
            copy = bnet.loads(bnet.dumps(network.with_nodes([]), format), format=format)
        assert bnet.query(copy)["X"]["y"] == 0.3
    assert bnet.mpe(network).probability == pytest.approx(0.7)
    assert set(bnet.sample(network, 100, seed=0)["X"]) == {"y", "n"}
    cases = {f"P[{n}]": ["s"] * 2 for n in range(1, 71)}
    assert bnet.score(network, cases, "X")["P(X=y)"].tolist() == [0.3, 0.3]
    assert bnet.query(bnet.fit(network, cases | {"X": ["y"] * 2}).network)["X"][
        "y"
    ] == pytest.approx(0.65)


def test_a_chain_of_100_000_nodes():
    text = """
    node X[1] (a, b) ~ 1, 0
    node X[i in 2..100000] (a, b) given X[i-1] {
      a: rest, 1e-5
      b: 1e-5, rest
    }
    """
    found = bnet.query(bnet.loads(text), "X[100000]")["X[100000]"]["a"]
    assert found == pytest.approx((1 + (1 - 2e-5) ** 99_999) / 2, rel=1e-9)


def test_a_noisy_or_of_forty_causes():
    text = "node C[1..40] (y, n) ~ 0.1, rest\nnode E (on, off) ~ noisy_or(C[1..40] = y: 0.3)"
    assert bnet.query(bnet.loads(text))["E"]["off"] == pytest.approx(0.2957122874, abs=1e-10)


def test_the_likeliest_causes_of_a_wide_noisy_or():
    text = "node C[1..40] (y, n) ~ 0.45, rest\nnode E (on, off) ~ noisy_or(C = y: 0.01)"
    total = 1 - (1 - 0.45 * 0.01) ** 40
    chances = [0.45**k * 0.55 ** (40 - k) * (1 - 0.99**k) / total for k in range(41)]
    best = bnet.mpe(bnet.loads(text), given="E=on")
    assert list(best.assignment.values()).count("y") == np.argmax(chances) == 5
    assert best.probability == pytest.approx(max(chances))


def test_a_joint_too_large_is_refused_while_marginals_work():
    network = bnet.loads("node X[1..20] (a, b, c, d, e) ~ uniform")
    assert [belief["a"] for belief in bnet.query(network).values()] == pytest.approx([0.2] * 20)
    with pytest.raises(bnet.TooLarge, match="would take"):
        bnet.joint(network, "X")


def test_a_dense_network_is_refused_with_its_size():
    pairs = list(itertools.combinations(range(1, 81), 2))
    gates = [
        f"node C{a}_{b} (y, n) ~ noisy_or(R[{a}] = y: 0.5, R[{b}] = y: 0.6, leak: 0.1)"
        for a, b in pairs
    ]
    network = bnet.loads("\n".join(["node R[1..80] (y, n) ~ 0.3, rest", *gates]))
    with pytest.raises(bnet.TooLarge, match=r"would take .*e\+2\d operations"):
        bnet.query(network, "R[1]", {f"C{a}_{b}": "y" for a, b in pairs})


@pytest.mark.parametrize("row", [[0.5], [-0.25, 1.25], [np.nan, 0.5], [0.5, 0.49], [0.5, 0.6]])
def test_arrays_get_the_same_checks(row):
    with pytest.raises(bnet.ModelError, match="`A`"):
        Network([table_node("A", "ab", row)])


@pytest.mark.parametrize("finding", ["A=1", {"A": 1}, {"A": "1"}, {"a": 1.0}])
def test_a_number_is_a_name_and_never_an_index(finding):
    network = Network([table_node("A", ["1", "0"], [0.3, 0.7])])
    assert bnet.evidence(network, finding) == pytest.approx(np.log10(0.3))


def test_a_network_is_frozen_and_serves_many_threads(example):
    network = example("coin", n=50)
    with pytest.raises(nx.NetworkXError):
        network.graph.add_edge("Toss[1]", "Coin")

    def biased(heads):
        return bnet.query(network, "Coin", f"Toss=H:{heads},T:{50 - heads}")["Coin"]["biased"]

    counts = list(range(51)) * 4
    odds = [1.5**heads * 0.5 ** (50 - heads) for heads in counts]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(biased, counts)) == pytest.approx(
            [o / (1 + o) for o in odds], rel=1e-12
        )


def lattice(side):
    """Each pair of neighbours is seen to agree, and one corner leans to `b`: so all are `b`."""
    rows = "a, a: 0.6, rest\nb, b: 0.6, rest\nelse: 0.4, rest"
    return f"""
        node X[1..1, 1..1] (a, b) ~ 0.2, rest
        node X[1..1, 2..{side}] (a, b) ~ 0.5, rest
        node X[2..{side}, 1..{side}] (a, b) ~ 0.5, rest
        node Down[i in 2..{side}, j in 1..{side}] (y, n) given X[i - 1, j], X[i, j] {{\n{rows}\n}}
        node Along[i in 1..{side}, j in 2..{side}] (y, n) given X[i, j - 1], X[i, j] {{\n{rows}\n}}
    """


def agreeing(network):
    return {name: "y" for name in network.nodes if not name.startswith("X")}


@pytest.mark.skipif(not bnet.native.is_compiled(), reason="it takes minutes uncompiled")
def test_the_likeliest_states_are_searched_for_where_they_cannot_be_eliminated():
    network = bnet.loads(lattice(side := 16))
    found = bnet.mpe(network, given=agreeing(network), max_memory="20M", max_operations=1e10)
    assert {state for name, state in found.assignment.items() if name.startswith("X")} == {"b"}
    expected = 0.8 * 0.5 ** (side**2 - 1) * 0.6 ** (2 * side * (side - 1))
    assert found.log10_joint == found.log10_bound == pytest.approx(math.log10(expected))


def test_samples_keep_within_the_memory_budget():
    """Unsliced, the tables of this trace take over 40 MiB."""
    network = bnet.loads(lattice(14))
    drawn = bnet.sample(network, 1500, agreeing(network), seed=1, max_memory="8M")
    assert np.mean(np.array(drawn["X[1,1]"]) == "b") == pytest.approx(0.8, abs=0.04)
    assert np.mean(np.array(drawn["X[14,14]"]) == "b") == pytest.approx(0.5, abs=0.05)


def test_a_search_that_runs_out_gives_possible_states_and_a_bound(cli, tmp_path):
    """With 30 causes to each sign, no sum over a sign's causes can be spelt out."""
    rng, lines = np.random.default_rng(0), ["node D[1..80] (y, n) ~ 0.01, rest"]
    causes = [rng.permutation(80)[:30] + 1 for _ in range(30)]
    for sign, own in enumerate(causes):
        text = ", ".join(f"D[{cause}] = y: 0.5" for cause in own)
        lines.append(f"node F{sign} (y, n) ~ noisy_or({text}, leak: 0.01)")
    (model := tmp_path / "m.bn").write_text("\n".join(lines))
    words = ["mpe", model, "-g", *[f"F{sign}=y" for sign in range(30)], "--max-operations", "1e7"]
    assert (refused := cli(*words)).code == 4 and "--approximate" in refused.err
    found = cli(*words, "--approximate", "--json").json()
    has = np.array([found["assignment"][f"D[{cause}]"] == "y" for cause in range(1, 81)])
    signs = [1 - 0.99 * 0.5 ** has[own - 1].sum() for own in causes]
    expected = np.log10([*np.where(has, 0.01, 0.99), *signs]).sum()
    assert found["log10_joint"] == pytest.approx(expected)
    assert -30 < expected < found["log10_bound"] <= 0
