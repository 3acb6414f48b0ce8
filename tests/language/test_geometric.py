"""`geometric(p)` against its closed forms."""

import math
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest

import bnet
from bnet.numbers.distributions import inner_moments, quantiles

BINNED = "node N bins (0, 1, 3, inf) ~ geometric({})"


def table(text):
    return bnet.loads(text).nodes["N"].distribution


def test_it_counts_failures_from_zero():
    assert table("node N (0..60) ~ geometric(0.5)").rows[0] == pytest.approx(
        0.5 ** np.arange(1, 62)
    )
    assert table(BINNED.format(0.2)).rows[0] == pytest.approx([0.2, 0.8 - 0.8**3, 0.8**3])
    assert table(BINNED.format(1)).rows[0].tolist() == [1, 0, 0]
    assert table("node N (0..2) ~ geometric(1)").rows[0].tolist() == [1, 0, 0]
    assert quantiles("geometric", {"p": 0.5}, [0.4, 0.6, 0.8]).tolist() == [0, 1, 2]


def test_it_keeps_its_digits_at_both_edges():
    near_one = table(BINNED.format("1 - 1e-30")).rows[0]
    assert near_one == pytest.approx([1, 1e-30, 1e-90], rel=1e-12, abs=0)
    rare = table("node N bins (0, 10, 7e14, inf) ~ geometric(1e-12)").log_rows[0]
    assert rare == pytest.approx([math.log(1e-11), -1e-11, -700], abs=1e-8)


@pytest.mark.parametrize("p", ["0", "-0.1", "1.5", "1 + 1e-30"])
def test_its_chance_is_checked(p):
    with pytest.raises(bnet.ModelError, match="`p` is above 0, up to 1"):
        table(BINNED.format(p))


def test_states_that_start_at_one_are_refused():
    with pytest.raises(bnet.ModelError, match=r"0\.5 of its mass outside"):
        table("node N (1..60) ~ geometric(0.5)")


def test_fractions():
    found = bnet.query(bnet.loads(BINNED.format("1/3")), fractions=True).fractions["N"]
    assert list(found.values()) == [Fraction(1, 3), Fraction(10, 27), Fraction(8, 27)]


def test_derivatives_and_batches():
    recipe = bnet.loads("param p = 0.2\n" + BINNED.format("p")).recipe
    assert recipe.tangents("p")["N"][0] == pytest.approx([1, 3 * 0.64 - 1, -3 * 0.64], rel=1e-8)
    rows, valid = recipe.batch({"p": np.array([0.5, 1, 0, 2])})
    assert valid.tolist() == [True, True, False, False]
    assert rows["N"][:2, 0] == pytest.approx(np.array([[0.5, 0.375, 0.125], [1, 0, 0]]))


@pytest.mark.parametrize("p", [0.9, 0.2, 0.003, 0.002, 1e-9])
def test_moments_inside_intervals(p):
    means, sds = inner_moments("geometric", {"p": p}, [-0.5, 0.5, 7.5, math.inf])
    with mp.workdps(50):
        weights = {k: (1 - mp.mpf(p)) ** k for k in range(1, 8)}
        first, second = [
            mp.fsum(w * k**n for k, w in weights.items()) / mp.fsum(weights.values())
            for n in (1, 2)
        ]
        assert means == pytest.approx([0, float(first), 8 + (1 - p) / p], rel=1e-10)
        assert sds**2 == pytest.approx([0, float(second - first**2), (1 - p) / p**2], rel=1e-10)


def test_its_intervals_hold_the_distribution():
    found = bnet.query(bnet.loads(BINNED.format(0.2)))["N"]
    assert (found.mean, found.sd) == pytest.approx((4, math.sqrt(20)))


def test_its_chance_is_learnt():
    network = bnet.loads("param p = 0.5\nnode N (0..400) ~ geometric(p)")
    found = bnet.fit(network, {"N": [0, 1, 4, 7]}, learn="p")
    assert found.network.parameters["p"] == pytest.approx(1 / (1 + 3), rel=1e-5)


def test_its_name_stays_free():
    text = "param geometric = 0.2\n" + BINNED.format("geometric")
    assert table(text).rows[0, 0] == pytest.approx(0.2)
    text = "node geometric (0.2, 0.4) ~ uniform\nnode N (y, n) ~ geometric, rest"
    assert table(text).rows[:, 0] == pytest.approx([0.2, 0.4])
