"""Lists of parameters as arguments, and rows that copy a parent's state."""

import math
import re
from fractions import Fraction

import numpy as np
import pytest

import bnet

PART = "param n = 3\nparam f[1..n] = 1\nparam p = 1\nnode A (1..n) ~ weights(f)\n"
FAMILY = """param f[1..3] = 5, 3, 2
node Father (a, b, c) ~ weights(f)
node Mother (c, b, a) ~ 0.1, 0.2, rest
node Side (father, mother) ~ 0.25, rest
node Child (a, b, c, d) given Side {
  father: Father
  else:   Mother
}
"""


def chances(network, node, *given):
    return bnet.query(network, node, list(given))[node].probabilities.tolist()


@pytest.mark.parametrize(
    "row, expected",
    [
        ("weights(f, 0.4)", [0.1, 0.2, 0.3, 0.4]),
        ("weights(f[2..3], f[1..2])", [0.25, 0.375, 0.125, 0.25]),
        ("f, rest", [0.1, 0.2, 0.3, 0.4]),
        ("f[1..2], rest, f[1]", [0.1, 0.2, 0.6, 0.1]),
        ("rest, f", [0.4, 0.1, 0.2, 0.3]),
        ("sum(f), max(f), min(f), 0", [0.6, 0.3, 0.1, 0]),
        ("noisy_max(leak: (f, rest))", [0.1, 0.2, 0.3, 0.4]),
    ],
)
def test_a_list_stands_for_its_items(row, expected):
    network = bnet.loads(f"param f[1..3] = 0.1, 0.2, 0.3\nnode A (a, b, c, d) ~ {row}")
    assert chances(network, "A") == pytest.approx(expected)


@pytest.fixture
def host(tmp_path):
    (tmp_path / "part.bn").write_text(PART)

    def loaded(bindings):
        text = f'param g[0..2] = 1, 2, 5\nuse U[i in 1..2] from "part.bn" with {bindings}'
        return bnet.loads(text, folder=tmp_path)

    return loaded


@pytest.mark.parametrize(
    "bindings, weights",
    [
        ("f = g", [1, 2, 5]),
        ("f = (3, i, 1)", [3, 2, 1]),
        ("f = (g, 4), n = 4", [1, 2, 5, 4]),
        ("n = 2, f = g[i - 1..i]", [2, 5]),
        ("f[2] = 7, f = g", [1, 7, 5]),
    ],
)
def test_with_passes_a_list(host, bindings, weights):
    assert chances(host(bindings), "U[2].A") == pytest.approx(np.divide(weights, sum(weights)))


def test_a_passed_list_follows_the_host(host, tmp_path):
    assert chances(host("f = g").with_parameters({"g[0]": 3}), "U[1].A")[0] == pytest.approx(0.3)
    changed = host("f = (1, 2, 5)").with_parameters({"U.f[1]": 3})
    bnet.save(changed, tmp_path / "copy.bn")
    assert chances(bnet.load(tmp_path / "copy.bn"), "U[1].A")[0] == pytest.approx(0.3)


@pytest.mark.parametrize(
    "bindings, message",
    [
        ("f = g[0..1]", "this has 2 values, and the part's `f` has 3"),
        ("f = (g, 1)", "this has 4 values, and the part's `f` has 3"),
        ("f = 1", "this has 1 value, and the part's `f` has 3"),
        ("p = g", "`p` takes one value, and this is a list of 3"),
        ("f[1] = (1, 2)", r"`f\[1\]` takes one value"),
        ("A = (1, 2)", "only a node can take its place"),
    ],
)
def test_a_list_must_fit(host, bindings, message):
    with pytest.raises(bnet.ModelError, match=message):
        host(bindings)


def test_a_row_copies_the_state_of_the_same_name():
    network = bnet.loads(FAMILY + "node Twin[1..2] (d, c, b, a) ~ Child")
    assert network.nodes["Child"].parents == ("Side", "Father", "Mother")
    expected = [0.25 * f + 0.75 * m for f, m in [(0.5, 0.7), (0.3, 0.2), (0.2, 0.1), (0, 0)]]
    assert chances(network, "Child") == pytest.approx(expected)
    assert chances(network, "Twin[2]") == pytest.approx(expected[::-1])
    assert chances(network, "Father", "Twin[1]=b", "Side=father") == [0, 1, 0]
    assert network.recipe.fractions("Child").sum() == Fraction(18)


def test_a_chain_copies_numbers_by_value():
    text = "node X[0] (0.50, 1) ~ 0.3, rest\nnode X[i in 1..3] (0..1 step 0.5) ~ X[i-1]"
    assert chances(bnet.loads(text), "X[3]") == pytest.approx([0, 0.3, 0.7])


def test_one_state_still_reads_a_probability():
    assert chances(bnet.loads("node One (1) ~ 1\nnode A (only) ~ One"), "A") == [1]


def test_fit_keeps_a_copying_row():
    network = bnet.loads(FAMILY)
    with pytest.warns(bnet.Note):
        fitted = bnet.fit(network, bnet.sample(network, 50, seed=1)).network
    assert FAMILY[FAMILY.index("node Child") :] in bnet.dumps(fitted)


@pytest.mark.parametrize(
    "parent, states, message",
    [
        ("(a, b, c) ~ uniform", "(a, b)", "cannot copy `A`, since it has no state `c`"),
        ("~ normal(0, sd: 1)", "(a, b)", "Gaussian"),
        ("(a = 0..1, b = 1..2) ~ uniform", "(a = 0..1, b = 1..3)", "intervals `b` differ"),
        ("bins (0, 2, inf) ~ poisson(1)", "bins (0, 2, inf)", "only one holds whole numbers"),
    ],
)
def test_the_states_must_fit(parent, states, message):
    with pytest.raises(bnet.ModelError, match=message):
        bnet.loads(f"node A {parent}\nnode B {states} ~ A")


def paternity_index(counts, mother, child, man, mutation=0.002):
    def passing(genotype, allele):
        share = counts[allele] / sum(counts.values())
        return (1 - mutation) * genotype.count(allele) / 2 + mutation * share if genotype else share

    def chance(father):
        return sum(passing(mother, a) * passing(father, b) for a, b in (child, child[::-1]))

    return chance(man) / chance(None)


def test_the_paternity_index(networks, example):
    network, text, indices = example("paternity"), (networks / "paternity.bn").read_text(), []
    for first, counts, use in re.findall(r"param f\d+\[(\d+).*= (.*)\n(use.*)", text):
        genotypes = [tuple(map(int, pair)) for pair in re.findall(r"(\d+), (\d+)", use)]
        counts = dict(enumerate(map(int, counts.split(",")), int(first)))
        indices.append(paternity_index(counts, *genotypes))
    names = [*[f"M[{i}].Match" for i in range(1, 16)], "Match"]
    for name, expected in zip(names, [*indices, math.prod(indices)], strict=True):
        father, unrelated = chances(network, "H", f"{name}=yes")
        assert father / unrelated == pytest.approx(expected, rel=1e-9)
