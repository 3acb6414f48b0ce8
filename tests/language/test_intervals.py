"""Values are spread over their intervals: in comparisons, in `bins` and in summaries."""

import csv
import math
import pickle
import random
import warnings
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy import stats

import bnet

THREE = "node X bins (0, 10, 20) ~ uniform\nnode Y like X\nnode Z like X\n"
TOP = THREE + "node Top (yes, no) when X > Y\n"
RACE = """
node A bins (0..1000 step 10, inf) ~ exponential(rate: 1e-3)
node B bins (0..1000 step 10, inf) ~ exponential(rate: 2e-3)
"""


def value(text, question, given=None, **options):
    return bnet.ask(bnet.loads(text), question, given, **options).value


@pytest.mark.parametrize(
    "event, chance",
    [
        ("X > Y", "1/2"),
        ("X >= Y", "1/2"),
        ("2 * X > 35", "1/8"),
        ("35 < X + X", "1/8"),
        ("X > Y or X <= Y", "1"),
        ("X > Y and 2 * Y >= 2 * X", "0"),
        ("X + Y = 20", "0"),
        ("X + Y in 10..30", "3/4"),
        ("X + Y > 30 | X + Y > 20", "1/4"),
        ("X + Y + Z < 7", "343/48000"),
        ("(X - Y) / 3 > 1", "289/800"),
        ("abs(X - Y) < 5", "7/16"),
        ("max(X, Y, Z) < 15", "27/64"),
        ("min(X, 2 * Y) > 5", "21/32"),
        ("(Z >= 10) * X > 15", "1/8"),
        ("midpoint(X) > midpoint(Y)", "1/4"),
        ("X > midpoint(Y) + 2", "2/5"),
    ],
)
def test_a_linear_comparison_is_exact(event, chance):
    found = bnet.ask(bnet.loads(THREE), f"P({event})", fractions=True)
    assert found.fraction == Fraction(chance)
    assert found.value == pytest.approx(float(Fraction(chance)), abs=1e-15)


@pytest.mark.parametrize(
    "question, expected",
    [
        ("P(X > Y and Y > Z)", 1 / 6),
        ("P(X > Y | 2 * X > 35)", 15 / 16),
        ("P(X * Y > 100)", 3 / 4 - math.log(4) / 4),
        ("P(X^2 + Y^2 < 400)", math.pi / 4),
        ("P(X / Y > 2)", 1 / 4),
        ("P(floor(X) = 3)", 1 / 20),
        ("P(max(X - 15, 0) = 0)", 3 / 4),
        ("P(max(X, Y) > Z)", 2 / 3),
        ("E(X | X > Y)", 40 / 3),
        ("E(X^2)", 400 / 3),
        ("E(max(X - 15, 0))", 5 / 8),
        ("E(10 * (X > Y))", 5),
    ],
)
def test_anything_else_is_subdivided(question, expected):
    assert value(THREE, question) == pytest.approx(expected, rel=5e-4)


@pytest.mark.parametrize("event", ["X * Y > 100", "X > Y and Y > Z"])
def test_what_is_subdivided_is_no_fraction(event):
    with pytest.raises(bnet.QueryError, match="no exact fraction"):
        value(THREE, f"P({event})", fractions=True)


def test_one_comparison_is_one_event_wherever_it_stands():
    text = TOP + (
        "node Same (yes, no) when Y - X < 0\n"
        "node Cell (yes, no) ~ 0.1 + 0.8 * (X > Y), rest\n"
        "node Gate (yes, no) ~ noisy_or(X > Y: 0.5)\n"
        "node Gap bins (-20, 0, 20) = X - Y\n"
        "node Other like Top given Y, X\n"
    )
    for event, chance in [("Same = yes", 1), ("Cell = yes", 0.9), ("Gate = yes", 0.5)]:
        assert value(text, f"P({event} | Top = yes)") == pytest.approx(chance)
    assert value(text, "P(Gap > 0 and X > Y and Other = no)", "Top=yes") == 1
    assert value(text, "P(Top = yes)", "X > Y") == 1
    assert value(text, "P(Same = yes)", do="Top=yes") == pytest.approx(0.5)


def test_a_computed_node_is_compared_by_its_formula():
    text = THREE + "node Total = X + Y"
    assert value(text, "P(Total > 30)") == pytest.approx(1 / 8)
    assert bnet.query(bnet.loads(text))["Total"].sd == pytest.approx(math.sqrt(800 / 12))
    with pytest.raises(bnet.EvidenceError, match="cannot be set"):
        value(text, "P(Total > 25)", do="Total=30")


def test_listed_values_are_shared_or_read_by_their_formula():
    text = THREE + "node K (2, 1, 0) = floor(X / 7)\nnode Total (10, 20, 30) = X + Y"
    assert value(text, "P(K = 1)") == pytest.approx(7 / 20)
    assert value(text, "P(Total > 30)") == pytest.approx(1 / 8)


def test_a_posterior_does_not_cut_whole_numbers():
    found = bnet.query(bnet.loads("node N bins whole (0, 1, 3, 9) ~ 0.3, 0.5, rest"))["N"]
    assert (found.above(2), found.below(1)) == pytest.approx((0.2, 0.3))
    for cut in (lambda: found.above(1), lambda: found.below(2)):
        with pytest.raises(bnet.QueryError, match="cuts"):
            cut()


def test_a_long_sum_of_equal_intervals_is_exact():
    text = "node X[1..30] bins (0, 1, 2) ~ uniform\nnode T bins (0, 26, 60) = sum(X)"
    below = sum((-1) ** k * math.comb(30, k) * (13 - k) ** 30 for k in range(14))
    assert value(text, "P(T < 26)") == pytest.approx(below / math.factorial(30))


@pytest.mark.parametrize("seed", range(12))
def test_whole_numbers_agree_with_counting(seed):
    rng = random.Random(seed)
    edges = [sorted(rng.sample(range(-6, 12), 4)) for _ in "AB"]
    text = "".join(
        f"node {n} bins whole {tuple(e)} ~ 0.2, 0.3, rest\n" for n, e in zip("AB", edges)
    )
    held = [
        [
            (x, share / len(span))
            for span, share in zip([range(a, b), range(b, c), range(c, d + 1)], [0.2, 0.3, 0.5])
            for x in span
        ]
        for a, b, c, d in edges
    ]
    for event in ["A > B", "2 * A - 3 * B <= 1", "A + B == 4", "A * B >= 6", "A > B and A + B < 9"]:
        chance = sum(p * q for (a, p), (b, q) in product(*held) if eval(event, {"A": a, "B": b}))
        assert value(text, f"P({event.replace('==', '=')})") == pytest.approx(chance, abs=1e-12)


def test_a_whole_number_meets_a_continuous_one():
    text = THREE + "node N bins whole (0, 4) ~ 1"
    assert value(text, "P(X < N)") == pytest.approx(2 / 20)


def test_an_open_interval_is_fine_where_the_edges_settle_it():
    top = RACE + "node Top (yes, no) when A < B and B < 1000"
    assert value(top, "P(Top = yes)") == pytest.approx(0.2311947, abs=5e-8)
    assert value(RACE, "P(A < B | B < 1000)") == pytest.approx(0.2311947 / (1 - math.exp(-2)))
    first = RACE + "node First bins (0, 500, inf) = min(A, B)"
    assert value(first, "P(First >= 500)") == pytest.approx(math.exp(-1.5))


@pytest.mark.parametrize("event", ["A < B", "A < B or B < 1000", "2 * A > 3000", "A * B > 2e6"])
def test_an_open_interval_that_matters_is_refused(event):
    with pytest.raises(bnet.QueryError, match="is open"):
        value(RACE, f"P({event})")


def test_a_cut_through_one_interval_stays_refused():
    with pytest.raises(bnet.QueryError, match="cuts"):
        value(THREE, "P(X > 17.5)")


def test_one_number_of_a_wider_interval_is_refused_but_is_a_finding():
    text = "node N bins (0, 1, 3, inf) ~ poisson(1)"
    with pytest.raises(bnet.QueryError, match="holds 1 to 2"):
        value(text, "P(N = 1)")
    assert value(text, "P(N < 3 | N = 1)") == value(text, "P(N < 3)", "N=1") == 1


def test_a_formula_of_whole_numbers_has_whole_intervals():
    text = "node D[1..2] (1..6) ~ uniform\nnode T bins (2, 7, 8, 12) = sum(D)"
    assert value(text, "P(T = 7)") == pytest.approx(1 / 6)
    assert value(text, "P(T <= 7)") == pytest.approx(21 / 36)


@pytest.mark.parametrize(
    "states, row, law",
    [
        ("0, 10, 1000", "exponential(mean: 10)", stats.expon(0, 10)),
        ("-inf, 0, 4, inf", "normal(3, sd: 2)", stats.norm(3, 2)),
        ("0, 12, inf", "lognormal(median: 15, sigma: 0.5)", stats.lognorm(0.5, 0, 15)),
        ("0, 1, inf", "gamma(shape: 2, scale: 3)", stats.gamma(2, 0, 3)),
        ("0, 7, inf", "weibull(shape: 1.5, scale: 10)", stats.weibull_min(1.5, 0, 10)),
        ("0, 0.5, 1", "beta(2, 5)", stats.beta(2, 5)),
        ("0, 3, 9", "triangular(1, 2, 5)", stats.triang(0.25, 1, 4)),
        ("0, 1, 3, inf", "poisson(4)", stats.poisson(4)),
        ("0, 2, 4, 20", "binomial(20, 0.3)", stats.binom(20, 0.3)),
    ],
)
def test_summaries_come_from_the_named_distribution(states, row, law):
    text = f"node X bins ({states}) ~ {row}\nutility U = 2 * X"
    found = bnet.query(bnet.loads(text))["X"]
    assert (found.mean, found.sd) == pytest.approx((law.mean(), law.std()))
    assert found.interval(0.9) == pytest.approx(law.interval(0.9))
    assert (value(text, "E(X)"), value(text, "E(U)")) == pytest.approx((law.mean(), 2 * law.mean()))
    assert value(text, "E(X^2)") == pytest.approx(law.moment(2), rel=1e-2)


MIXED = """
param slow = 30
node K (a, b) ~ uniform
node X bins (0, 10, inf) given K {
  a: exponential(mean: 10)
  b: exponential(mean: slow)
}
"""


def test_summaries_follow_parents_findings_and_parameters(tmp_path):
    network = bnet.loads(MIXED)
    a, b = math.exp(-1), math.exp(-1 / 3)
    for given, mean in [(None, 20), ("K=b", 30), ("X >= 10", (20 * a + 40 * b) / (a + b))]:
        assert bnet.query(network, "X", given)["X"].mean == pytest.approx(mean)
        assert bnet.expectation(network, "E(X)", given) == pytest.approx(mean)
    assert bnet.query(network.with_parameters({"slow": 50}))["X"].mean == pytest.approx(30)
    points = bnet.sweep(network, "E(X)", vary={"slow": [10, 50]}).points
    assert [point.value for point in points] == pytest.approx([10, 30])
    assert pickle.loads(pickle.dumps(bnet.query(network)["X"])).mean == pytest.approx(20)


def test_a_comparison_moves_a_mean_inside_its_interval():
    found = bnet.query(bnet.loads(THREE), "X", "2 * X > 35")["X"]
    assert (found.mean, found.sd) == pytest.approx((18.75, 2.5 / math.sqrt(12)))
    assert value(THREE, "E(X)", "2 * X > 35") == pytest.approx(18.75)


def test_a_mean_is_a_fraction_unless_a_comparison_bears_on_it():
    assert bnet.ask(bnet.loads(TOP), "E(X)", fractions=True).fraction == 10
    with pytest.raises(bnet.QueryError, match="no exact fraction"):
        value(TOP, "E(X | Top = yes)", fractions=True)


def test_a_decision_turns_on_the_mean_inside_the_intervals():
    network = bnet.loads(MIXED + "decision D (go, stop)\nutility U = (D = go) * (X - 25)")
    first, _ = bnet.decide(network, vary={"slow": (20, 60)}).stretches
    assert first.high == pytest.approx(40)


def test_score_gives_the_same_means(tmp_path):
    (cases := tmp_path / "cases.csv").write_text("K\na\nb\n")
    network = bnet.loads(MIXED.replace("inf", "5000"))
    bnet.score_file(network, cases, scored := tmp_path / "scored.csv", targets="X")
    means = [float(row["mean(X)"]) for row in csv.DictReader(scored.read_text().splitlines())]
    assert means == pytest.approx([10, 30])


ROOT_12 = math.sqrt(12)


def scored_moments(text, cases, target, given=None):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(had no findings|have no result)")
        scored = bnet.score(bnet.loads(text), cases, target, given)
    return np.array([scored[f"mean({target})"], scored[f"sd({target})"]]).T


@pytest.mark.parametrize("decision", ["", "decision D (a, b)\nutility U = (D = a)"])
@pytest.mark.parametrize(
    "target, cases, given, moments",
    [
        ("Square", {"Y": [5]}, None, [(400 / 3, 400 * math.sqrt(1 / 5 - 1 / 9))]),
        ("Sum", {"Y": [5, 15]}, None, [(15, 500**0.5 / ROOT_12), (25, 500**0.5 / ROOT_12)]),
        ("X", {"Top": ["yes", "no"]}, None, [(40 / 3, 20 / 18**0.5), (20 / 3, 20 / 18**0.5)]),
        ("X", {"Z": [5]}, "2 * X > 35", [(18.75, 2.5 / ROOT_12)]),
        ("Sum", {"X": [5, 15], "Y": [15, 5], "Top": ["yes", "yes"]}, None,
         [(math.nan, math.nan), (20, 200**0.5 / ROOT_12)]),
    ],
)  # fmt: skip
def test_score_looks_inside_intervals(target, cases, given, moments, decision):
    text = TOP + "node Square = X * X\nnode Sum = X + Y\n" + decision
    found = scored_moments(text, cases, target, given)
    assert found == pytest.approx(np.array(moments), rel=2e-4, nan_ok=True)


def test_scored_rows_keep_their_sds_however_far_apart_they_lie():
    edges = np.array([0, 1e-9, 1, 1.001, 1e6, 1e6 + 1, 1e12])
    text = f"node X bins ({', '.join(map(str, edges))}) ~ uniform\nnode Twice = 2 * X"
    found = scored_moments(text, {"X": edges[:-1]}, "Twice")
    expected = np.array([edges[1:] + edges[:-1], 2 * np.diff(edges) / ROOT_12]).T
    assert found == pytest.approx(expected, rel=1e-6, abs=0)


def test_scored_sds_of_a_formula_with_steps():
    text = "node X bins (0, 6, 12, 29) ~ uniform\nnode Y bins (0, 1, 9) ~ uniform\n"
    cases = {"X": [1, 7, 1, 7], "Y": [0, 0, 5, 5]}
    found = scored_moments(text + "node S = floor(X / 4) + Y", cases, "S")
    # `floor(X / 4)` has two values in each of these intervals, with the chances 1/3 and 2/3.
    variances = 2 / 9 + np.array([1, 1, 64, 64]) / 12
    assert found[:, 1] == pytest.approx(np.sqrt(variances), rel=1e-2)


def test_score_leaves_blank_the_moments_that_a_query_refuses():
    text = "node X[1..70] bins (0, 10, 1000) ~ exponential(mean: 10)\nnode T = sum(X)"
    with pytest.warns(bnet.Note, match="`T` has no mean and sd"):
        assert np.isnan(scored_moments(text, {"X[1]": [5]}, "T")).all()


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_moments_hold_in_any_unit(unit):
    text = f"""
    node X bins (0, {unit}, {2 * unit}) ~ uniform
    node Y like X
    node Sum = X + Y
    node Level (low = {unit}, high = {3 * unit}) ~ uniform
    node Coin (heads, tails) ~ uniform
    """
    for target, given, *moments in [
        ("X", None, 1, 2 / ROOT_12),
        ("X", "X > Y", 4 / 3, 2 / 18**0.5),
        ("Sum", None, 2, 8**0.5 / ROOT_12),
        ("Level", None, 2, 1),
    ]:
        expected = pytest.approx(unit * np.array(moments), rel=2e-4, abs=0)
        found = bnet.query(bnet.loads(text), target, given)[target]
        assert np.array([found.mean, found.sd]) == expected
        assert scored_moments(text, {"Coin": ["heads"]}, target, given)[0] == expected


def test_helpers_stay_hidden():
    network, names = bnet.loads(TOP), ["X", "Y", "Z", "Top"]
    drawn = bnet.sample(network, 4000, "Y + Z > 1", seed=1)
    best = bnet.mpe(network, top=1)
    assert [*bnet.query(network, given="X > Z")] == [*drawn] == [*best.assignment] == names
    assert [*bnet.info(network)["nodes"]] == names
    assert best.top[0].probability == pytest.approx(1 / 8)
    assert np.mean(drawn["Top"] == "yes") == pytest.approx(0.5, abs=0.03)
    assert value(TOP, "P(Top = yes)") == bnet.probability(
        pickle.loads(pickle.dumps(network)), "P(X > Y)"
    )


@pytest.mark.parametrize("suffix", ["bn", "bif", "xmlbif", "net", "xdsl"])
def test_shares_survive_every_writer(tmp_path, suffix):
    text = TOP + "node Sum bins (0, 30, 40) = X + Z\nnode C (yes, no) ~ 0.8 * (2 * Z > 35), rest"
    bnet.save(bnet.Network(bnet.loads(text).nodes.values()), path := tmp_path / f"m.{suffix}")
    found = bnet.query(bnet.load(path), ["Top", "Sum", "C"])
    firsts = [belief.probabilities[0] for belief in found.values()]
    assert firsts == pytest.approx([1 / 2, 7 / 8, 0.1])


def test_fit_leaves_the_shares_alone(tmp_path):
    (cases := tmp_path / "cases.csv").write_text("X,Y,Top\n" + "5,5,yes\n" * 50)
    fitted = bnet.fit(bnet.loads(TOP), cases).network
    assert bnet.probability(fitted, "P(Top = yes | X = 5, Y = 5)") == pytest.approx(0.5)
    assert "when X > Y" in fitted.recipe.text


def test_fit_keeps_the_text_of_a_utility_over_learnt_intervals(tmp_path):
    (cases := tmp_path / "cases.csv").write_text("K,X\n" + "a,5\nb,5\n" * 5000)
    text = MIXED.replace("inf", "500") + "utility U = X # kept"
    fitted = bnet.fit(bnet.loads(text), cases).network
    assert "# kept" in fitted.recipe.text
    assert bnet.expectation(fitted, "E(U | X < 10)") == pytest.approx(5)


def test_a_truncated_share_over_one_percent_is_reported():
    text = "param lam = 4\nnode N (0..25) ~ truncated(poisson(lam))"
    with warnings.catch_warnings(action="error"):
        network = bnet.loads(text)
    share = f"{100 * stats.poisson(40).sf(25):.3g}%"
    for cut in (
        lambda: network.with_parameters({"lam": 40}),
        lambda: bnet.loads(text.replace("= 4", "= 40")),
        lambda: bnet.sweep(network, "E(N)", vary={"lam": [4, 40]}),
    ):
        with pytest.warns(bnet.Note, match=f"{share} of the mass of `N`"):
            cut()


@pytest.mark.parametrize(
    "more, note",
    [
        ("utility U = sqrt(X - 4)", "is refused"),
        ("node S bins (10, 30) = X + Y", "outside"),
        ("node T (yes, no) when sqrt(X - 5) > 1", "is refused"),
        ("node N bins (0, 1, 3) ~ binomial(3, 0.5)\nnode T (yes, no) when N = 1", "all of it"),
        ("node N bins (0, 1, 3) ~ binomial(3, 0.5)\nutility U = 1 / N", "is refused"),
        ("node N bins (0, 1, 3) ~ binomial(3, 0.5)\nnode C (y, n) ~ 0.1 / N, rest", "only opens"),
    ],
)
def test_a_version_2_file_opens_and_says_what_it_leans_on(more, note):
    with pytest.warns(bnet.Note, match=note):
        bnet.loads(THREE + more)


@pytest.mark.parametrize("states", ["", "(10, 20, 30)"])
def test_a_copy_of_a_computed_node_reads_its_own_parents(states):
    text = THREE + "node U bins (0, 10, 20) ~ 1, 0\nnode V like U\n"
    text += f"node C {states} = X + Y\nnode D like C given U, V\nnode Far (y, n) when D > 15"
    assert value(text, "P(Far = y)") == value(text, "P(D > 15)") == pytest.approx(1 / 8)
    assert value(text, "P(C > 15)") == pytest.approx(23 / 32)


@pytest.mark.parametrize(
    "question, exact",
    [("E(C^2)", 91 / 6), ("E(C * W)", 35 / 3), ("E(floor(C / 2))", 1.5), ("P(2 * C = 4)", 1 / 6)],
)
def test_a_formula_of_a_computed_node_spreads_what_lies_behind_it(question, exact):
    text = "node W bins whole (0, 3, 5) ~ uniform\nnode C = W + 1"  # 1 to 6, as a die
    assert value(text, question) == pytest.approx(exact)


def test_a_branch_without_intervals_that_is_too_large_is_refused_as_that():
    text = THREE + "node A (1..3000) ~ uniform\nnode B like A"
    with pytest.raises(bnet.TooLarge):
        value(text, "P(min(X, A + 1.0001 * B) > 5)")


def test_a_tie_with_mass_is_not_decided_by_rounding():
    # Z > XY has the chance (3/2 + ln 20) / 40, for three values spread from 0 to 20.
    chance = (1.5 + math.log(20)) / 40
    assert value(THREE, "P(max(X * Y, Z) / X > Y)") == pytest.approx(chance, abs=2e-3)
    assert value(THREE, "P(max(X * Y, Z) / X >= Y)") == pytest.approx(1)


def test_rounding_leaves_whole_numbers_as_they_are():
    even = "node W bins whole (4, 7, 9) ~ weights(2, 1)"
    assert value(even, "E(ceil(W))") == value(even, "E(floor(W))") == pytest.approx(6)
    counts = "node W bins (0, 3, 7, inf) ~ poisson(4)"
    halves = sum(n // 2 * stats.poisson.pmf(n, 4) for n in range(60))
    assert value(counts, "E(floor(W / 2))") == pytest.approx(halves, rel=5e-3)
