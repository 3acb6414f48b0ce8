"""`compound(count, severity)`, against series, closed forms and Panjer's recursion."""

import math

import numpy as np
import pytest
from scipy import optimize, special, stats

import bnet
from bnet.numbers.insides import Inside

LOSSES = "bins (0..20000 step 50, inf)"


def total(states, row, before=""):
    return bnet.loads(f"{before}\nnode S {states} ~ {row}")


def answer(network, question):
    return bnet.ask(network, question).value


def gamma_series(count, shape, scale, edges, power=0):
    """E(S^power; S lies between two edges): given n losses, the total is gamma(n * shape)."""
    n = np.arange(1, 2000)[:, None]
    own, points = n * shape + power, np.array(edges) / scale
    below, above = special.gammainc(own, points), special.gammaincc(own, points)
    masses = np.where(below[:, 1:] < 0.5, np.diff(below), -np.diff(above))
    found = (count.pmf(n) * special.poch(n * shape, power) * scale**power * masses).sum(0)
    found[0] += count.pmf(0) * (not power)
    return found


def assert_as_stated(found, expected):
    for least, error in ((1e-3, 1e-5), (1e-15, 2e-4), (1e-90, 2e-2)):
        np.testing.assert_allclose(found[expected > least], expected[expected > least], error)
    assert found.min() > 0


@pytest.mark.parametrize(
    "written, count, shape, states",
    [
        ("poisson(40)", stats.poisson(40), 5, LOSSES),
        ("poisson(1e-6)", stats.poisson(1e-6), 30, "bins (0..300 step 10, inf)"),
        ("poisson(4)", stats.poisson(4), 0.1, "bins (0, 1e-6, 1e-3, 1, 1e3, 1e4, 1e5, inf)"),
        ("poisson(1000)", stats.poisson(1000), 2, "bins (0, 6e4..15e4 step 1000, inf)"),
        ("geometric(5%)", stats.geom(0.05, loc=-1), 0.5, "bins (0..20000 step 500, inf)"),
        ("binomial(100, 30%)", stats.binom(100, 0.3), 1, LOSSES),
        ("3", stats.binom(3, 1), 2, LOSSES),
    ],
)
def test_gamma_losses_follow_their_series(written, count, shape, states):
    node = total(states, f"compound({written}, gamma({shape}, scale: 100 / {shape}))").nodes["S"]
    mass, first, second = (
        gamma_series(count, shape, 100 / shape, node.scale.edges, k) for k in range(3)
    )
    assert_as_stated(node.distribution.rows[0], mass)
    inside, seen = Inside(node), mass > 1e-15
    means = first[seen] / mass[seen]
    np.testing.assert_allclose(inside.means[0, seen], means, 1e-4)
    sds = np.sqrt(second[seen] / mass[seen] - means**2)
    np.testing.assert_allclose(inside.sds[0, seen], sds, 1e-3)


def test_geometric_exponential_has_its_closed_form():
    """Above 0 it is exponential again: P(S > x) = q exp(-p x / mean)."""
    network = total("bins (0, 100, 5000, inf)", "compound(geometric(0.2), exponential(mean: 10))")
    assert answer(network, "P(S > 5000)") == pytest.approx(0.8 * math.exp(-100), rel=1e-3)
    assert answer(network, "E(S | S > 100)") == pytest.approx(150, rel=1e-5)
    assert answer(network, "E(max(S - 30, 0))") == pytest.approx(40 * math.exp(-0.6), rel=1e-4)
    shortfall = 50 + 50 * math.log(0.8 / 0.01)
    assert answer(network, "tail_mean(S, 99%)") == pytest.approx(shortfall, rel=1e-5)
    found = bnet.query(network, "S")["S"]
    assert (found.mean, found.sd) == pytest.approx((40, math.sqrt(2400)), rel=1e-5)
    assert found.interval(0.95) == (0, pytest.approx(50 * math.log(0.8 / 0.025), rel=1e-5))


def panjer(mean, masses):
    found, weights = np.zeros(len(masses)), mean * np.arange(len(masses)) * masses
    found[0] = math.exp(mean * (masses[0] - 1))
    for k in range(1, len(masses)):
        found[k] = weights[k:0:-1] @ found[:k] / k
    return found


def test_the_annual_loss_agrees_with_a_fine_lattice(example):
    rounded = np.diff(stats.lognorm(1.2, scale=50).cdf(np.arange(-0.5, 12_001)))
    lattice = panjer(40, rounded)
    below = lattice.cumsum() - lattice / 2
    found = bnet.query(example("annual_loss"), "Total", ["Threat=normal", "Backups=work"])
    own = found["Total"]
    np.testing.assert_allclose(own.probabilities[40:240], np.diff(below[::50])[40:], 2e-4)
    quantile = optimize.brentq(lambda x: np.interp(x, np.arange(12_001), below) - 0.99, 0, 12_000)
    assert own.interval(0.98)[1] == pytest.approx(quantile, abs=0.2)
    assert own.sd == pytest.approx(math.sqrt(40) * 50 * math.exp(1.2**2), rel=1e-5)


def test_a_heavy_tail_is_that_of_one_large_loss():
    row = "compound(poisson(40), lognormal(median: 50, sigma: 2.5))"
    network, loss = total("bins (0, 1e4, 1e12, inf)", row), stats.lognorm(2.5, scale=50)
    assert answer(network, "P(S > 1e12)") == pytest.approx(40 * loss.sf(1e12), rel=1e-4)
    found = bnet.query(network, "S")["S"]
    expected = 40 * loss.mean(), math.sqrt(40 * loss.moment(2))
    assert (found.mean, found.sd) == pytest.approx(expected, rel=1e-5)


def test_bounded_losses_have_jumps_and_impossible_totals():
    """A sum of uniform losses is Irwin-Hall's."""
    network = total("bins (0..5 step 0.5)", "compound(N, beta(1, 1))", "node N (0..3) ~ uniform")
    rows, edges = network.nodes["S"].distribution.rows, np.arange(11) / 2
    expected = [np.eye(10)[0], *[np.diff(stats.irwinhall(n).cdf(edges)) for n in (1, 2, 3)]]
    np.testing.assert_allclose(rows, expected, atol=1e-6)
    assert ((rows == 0) == (np.array(expected) == 0)).all()
    gapped = total("bins (0, 1, 10, 12, 20, inf)", "compound(poisson(1), triangular(10, 11, 12))")
    once = math.exp(-1)
    assert gapped.nodes["S"].distribution.rows[0] == pytest.approx([once, 0, once, 0, 1 - 2 * once])


def test_counted_losses_are_exact_and_whole():
    expected = panjer(3, stats.binom(4, 0.5).pmf(np.arange(81)))
    row = "compound(poisson(3), binomial(4, 0.5))"
    np.testing.assert_allclose(total("(0..80)", row).nodes["S"].distribution.rows[0], expected)
    binned = total("bins (0, 1, 5, inf)", row)
    assert answer(binned, "P(S <= 4)") == pytest.approx(expected[:5].sum())
    assert answer(binned, "E(S)") == pytest.approx(6)


def test_a_fixed_loss_may_fall_on_an_edge():
    row, expected = "compound(binomial(3, 0.5), 0.7)", [1 / 8, 3 / 8, 3 / 8, 1 / 8]
    for states in ("(0..2.1 step 0.7)", "bins (0, 0.7, 1.4, 2.1, inf)"):
        assert total(states, row).nodes["S"].distribution.rows[0] == pytest.approx(expected)
    with pytest.raises(bnet.BnetError, match=r"holds 1\.4, so `>` cuts it"):
        bnet.ask(total("bins (0, 1.4, inf)", row), "P(S > 1.4)")


def test_the_mass_at_zero_is_not_spread():
    row = "compound(poisson(1), exponential(mean: 10))"
    for question in ("P(S > 0)", "P(S = 0)"):
        with pytest.raises(bnet.BnetError, match="cuts it"):
            bnet.ask(total("bins (0, 10, inf)", row), question)
    apart = total("(none = 0..0, some = 0..inf)", row)
    assert answer(apart, "P(S > 0)") == pytest.approx(1 - math.exp(-1))
    assert answer(apart, "E(S | S = some)") == pytest.approx(10 / (1 - math.exp(-1)), rel=1e-5)


def test_parameters_move_it():
    """P(S > 100) is q exp(-100 p / m)."""
    row, before = "compound(geometric(p), exponential(mean: m))", "param p = 0.2\nparam m = 10"
    recipe = total("bins (0, 100, inf)", row, before).recipe
    assert recipe.tangents("m")["S"][0, 1] == pytest.approx(0.8 * 0.2 * math.exp(-2), rel=1e-4)
    assert recipe.tangents("p")["S"][0, 1] == pytest.approx(-9 * math.exp(-2), rel=1e-4)
    variants = recipe.batch({"p": (p := np.array([0.1, 1.5, 0.5]))})
    assert variants.valid.tolist() == [True, False, True]
    np.testing.assert_allclose(
        variants.rows["S"][::2, 0, 1], ((1 - p) * np.exp(-10 * p))[::2], 1e-4
    )


@pytest.mark.parametrize(
    "row", ["compound(2, 5)", "truncated(compound(binomial(9, 0.5), beta(2, 3)))"]
)
def test_it_is_written_afresh_as_itself(row):
    network = total("bins (0, 3, 10)", row)
    copy = bnet.loads(text := bnet.dumps(network.with_nodes([])))
    assert "compound(" in text
    assert answer(copy, "E(S)") == answer(network, "E(S)")


@pytest.mark.parametrize(
    "row, message",
    [
        ("compound(poisson(3))", "takes a count, then a severity"),
        ("compound(exponential(mean: 2), 1)", "the count of a `compound` cannot be `exponential`"),
        ("compound(2, normal(5, sd: 1))", "`normal`, which may be negative"),
        ("compound(2, compound(2, 1))", "the severity of a `compound` cannot be `compound`"),
        ("compound(2.5, 1)", "the count is a whole number, 0 or more, not 2.5"),
        ("compound(2, -1)", "the severity is 0 or more, not -1"),
        ("compound(2, triangular(-1, 0, 1))", "the severity's `low` is 0 or more"),
        ("compound(binomial(3, 2), 1)", "the count's `p` is from 0 to 1"),
        ("compound(2, lognormal(1, 2))", "they need labels"),
        ("compound(poisson(1e9), exponential(mean: 1))", "too much work"),
    ],
)
def test_faults(row, message):
    with pytest.raises(bnet.BnetError, match=message) as caught:
        total("bins (0, 10, inf)", row)
    assert ":2:" in str(caught.value)
