"""Values, intervals and named distributions, against closed forms and SciPy."""

import math

import numpy as np
import pytest
from scipy import stats

import bnet


def table(text, node="X"):
    return bnet.loads(text).nodes[node].distribution


def test_values_and_intervals():
    nodes = bnet.loads(
        """
        node G (low = 1, high = 1/4, 7) ~ uniform
        node A (young = 0..40, old = 40..120) ~ uniform
        node B bins (-inf, 0..1 step 0.5, inf) ~ uniform
        """
    ).nodes
    assert nodes["G"].values.tolist() == [1, 0.25, 7]
    assert nodes["A"].values.tolist() == [20, 80]
    assert nodes["B"].states == ("-inf..0", "0..0.5", "0.5..1", "1..inf")


BINS = bnet.loads(
    """
    node R bins (0, 12, 15, 18, 30) ~ 0.1, 0.2, 0.3, 0.4
    node P (low = 0..1, one = 1..1, high = 1..2) ~ 0.2, 0.3, 0.5
    node C bins (0, 5, inf) ~ poisson(4)
    node D[1..2] (0, 5) ~ uniform
    node T bins (0, 5, 10) = sum(D)
    """
)


@pytest.mark.parametrize(
    "event, expected",
    [
        ("R >= 15", 0.7),
        ("R > 15", 0.7),
        ("12 <= R < 18", 0.5),
        ("R in 12..18", 0.5),
        ("R = 12..15", 0.2),
        ("R in 18..inf", 0.4),
        ("R = 15", 0.3),
        ("R = 30", 0.4),
        ("R != 14.9", 0.8),
        ("R < 100", 1),
        ("R < 0", 0),
        ("2 * R > 30", 0.7),
        ("P = 1", 0.3),
        ("P > 1", 0.5),
        ("P >= 1", 0.8),
        ("P in 0..1", 0.5),
        ("T >= 5", 0.75),
    ],
)
def test_events_about_intervals(event, expected):
    assert bnet.probability(BINS, f"P({event})") == pytest.approx(expected)


@pytest.mark.parametrize(
    "event, message",
    [
        ("R > 14", "12 or 15"),
        ("R = 31", "in no interval"),
        ("T > 5", "holds 5"),
        ("C <= 5", "holds 5"),
        ("T >= 10", "holds 5 to 10"),
    ],
)
def test_an_event_never_cuts_an_interval(event, message):
    with pytest.raises(bnet.QueryError, match=message):
        bnet.probability(BINS, f"P({event})")


SIGMA = math.sqrt(math.log(1 + 1 / 4))


@pytest.mark.parametrize(
    "written, reference",
    [
        ("normal(2, sd: 3)", stats.norm(2, 3)),
        ("normal(mean: 2, variance: 9)", stats.norm(2, 3)),
        ("beta(2, 5)", stats.beta(2, 5)),
        ("lognormal(median: 2, sigma: 0.5)", stats.lognorm(0.5, scale=2)),
        ("lognormal(sd: 1, mean: 2)", stats.lognorm(SIGMA, scale=2 / math.sqrt(1.25))),
        ("gamma(shape: 2, rate: 4)", stats.gamma(2, scale=0.25)),
        ("gamma(shape: 2, scale: 4)", stats.gamma(2, scale=4)),
        ("gamma(mean: 6, sd: 3)", stats.gamma(4, scale=1.5)),
        ("exponential(mean: 4)", stats.expon(scale=4)),
        ("exponential(rate: 4)", stats.expon(scale=0.25)),
        ("weibull(shape: 1.5, scale: 2)", stats.weibull_min(1.5, scale=2)),
        ("triangular(0, 1, 4)", stats.triang(0.25, scale=4)),
    ],
)
def test_masses_of_intervals(written, reference):
    found = table(f"node X bins (-inf, 0.25, 0.5, 3, inf) ~ {written}").rows[0]
    expected = np.diff(reference.cdf([-np.inf, 0.25, 0.5, 3, np.inf]))
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-16)


def test_a_grid_point_owns_the_stretch_halfway_to_its_neighbours():
    assert table("node X (1, 0, 0.25) ~ beta(1, 1)").rows[0] == pytest.approx([3 / 8, 1 / 8, 1 / 2])


def test_far_tails_are_kept():
    logs = table("node X bins (-inf, 10, 50, inf) ~ normal(0, sd: 1)").log_rows[0]
    assert logs[1:] == pytest.approx(stats.norm.logsf([10, 50]), rel=1e-12)
    logs = table("node X (0..3) ~ binomial(3, 1 - 1e-200)").log_rows[0]
    assert logs[0] == pytest.approx(-600 * math.log(10), rel=1e-12)


def test_a_binomial_over_a_grid():
    found = table("node R (0..1 step 0.01) ~ uniform\nnode X (0..50) ~ binomial(50, R)").rows
    expected = stats.binom.pmf(np.arange(51), 50, np.arange(101)[:, None] / 100)
    np.testing.assert_allclose(found, expected, rtol=1e-10)


def test_truncation_and_mixed_rows():
    text = """
    node A (a, b, c) ~ uniform
    node X (0..2) given A {
      a: truncated(poisson(2)) worth 5
      b: weights(1, 0, 3)
      c: 0.5, rest, 0 worth 0
    }
    """
    found = table(text)
    np.testing.assert_allclose(found.rows, [[0.2, 0.4, 0.4], [0.25, 0, 0.75], [0.5, 0.5, 0]])
    np.testing.assert_array_equal(found.worth, [5, np.nan, 0])


def test_counts_in_intervals():
    found = table("node X (few = 0..2, two = 2..2, more = 2..inf) ~ poisson(1)").rows[0]
    np.testing.assert_allclose(found, [2 / math.e, 0.5 / math.e, 1 - 2.5 / math.e])
    found = table("node X bins (0, 1, 2.5, 3) ~ binomial(3, 1 - 1e-20)").rows[0]
    np.testing.assert_allclose(found, [1e-60, 3e-20, 1])


def test_an_edge_that_is_a_fraction_is_found_by_its_value_and_by_its_name():
    network = bnet.loads(
        "node C bins (0..1 step 1/3) ~ beta(1, 1)\n"
        "node Y (y, n) given C {\n  0..1/3: 1, 0\n  else: 0, 1\n}"
    )
    for event in (
        "Y = y",
        "C < 1/3",
        "C < 0.333333333333333",
        f"C = {network.nodes['C'].states[1]}",
    ):
        assert bnet.probability(network, f"P({event})") == pytest.approx(1 / 3)


def test_a_percentage_on_an_edge_falls_above_it():
    network = bnet.loads("node R bins (0..1 step 0.001) ~ uniform")
    for n in range(1, 1000):
        found = bnet.query(network, "R", {"R": f"{n // 10}.{n % 10}%"})["R"]
        assert found.probabilities[n] == 1


def test_a_dotted_name_is_that_node_before_the_members_of_a_repeat():
    text = """node X[1].a (y, n) ~ 0.9, rest
        utility U[1].c = 5
        utility U.c = 1
        node X.a (y, n) ~ 0.2, rest
        node C (y, n) given X.a {
          y: 1, 0
          n: 0, 1
        }"""
    with pytest.warns(bnet.Note, match="alone means the node of that name"):
        network = bnet.loads(text)
    assert bnet.probability(network, "P(C = y)") == pytest.approx(0.2)
    for question in ("P(any(X.a = y))", "P(X.a = y and any(X.a = y))", "E(U.c)"):
        with pytest.raises(bnet.BnetError, match="of one node, and of a repeat"):
            bnet.ask(network, question)


def test_an_interval_of_midpoints_says_so(cli, tmp_path):
    text = "node X bins (0..100 step 5) ~ uniform\nnode S[1..12] = X"
    (path := tmp_path / "m.bn").write_text(text)
    assert "95% interval 2.500 to 97.50 (at midpoints)" in cli("query", path, "S[1]").out
    assert "to (at midpoints)" in cli("query", path, "S").out
    assert cli("query", path, "X", "S[1]", "--json").out.count("interval_at_midpoints") == 1
