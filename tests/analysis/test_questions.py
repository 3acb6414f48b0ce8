"""Arithmetic on questions, `do` inside them, quantiles, and the distributions of utilities."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, optimize, stats

import bnet
from tests.reference import full_joint, margin, random_evidence, random_network

pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")

MODEL = """
param p = 0.3 ~ beta(30, 70)
param u = 0.5 ~ beta(1, 1)
param gain = 0.1 + 0.2 * u
param price = 50
param half = price / 2
node Age (young, old) ~ p, rest
node Drug (yes, no) ~ 0.2 + 0.6 * (Age = old), rest
node Cured (yes, no) ~ 0.3 + 0.3 * (Age = young) + 2 * gain * (Drug = yes and Age = old), rest
"""
EFFECT = "P(Cured = yes | do(Drug = yes)) - P(Cured = yes | do(Drug = no))"


def value(network, question, *given, **options):
    return bnet.ask(network, question, *given, **options).value


def test_an_effect_in_every_command(cli, tmp_path):
    (model := tmp_path / "m.bn").write_text(f"{MODEL}expect {EFFECT} = 2 * gain * (1 - p)")
    assert cli("check", model).code == 0
    found = cli("query", model, EFFECT, "--json", "--fractions").json()
    assert found == {"question": EFFECT, "value": approx(0.28), "fraction": "7/25"}
    worth = f"half * ({EFFECT})"
    points = cli("sweep", model, worth, "--vary", "price=2,4", "p=0,0.5", "--json").json()["points"]
    assert [point["value"] for point in points] == approx([0.4, 0.2, 0.8, 0.4])
    found = cli("solve", model, worth, "--for", "price", "--equals", "14", "--json").json()
    assert found["solutions"] == approx([100])
    found = cli("sensitivity", model, worth, "--json").json()
    slopes = {entry["parameter"]: entry["derivative"] for entry in found["derivatives"]}
    expected = {"p": -10, "gain": 35, "price": 0.14, "half": 0.28}
    assert found["value"] == approx(7) and {n: slopes[n] for n in expected} == approx(expected)
    assert slopes["P(Cured=yes | Age=old, Drug=no)"] == approx(-25 * 0.7)
    assert not any(name.startswith("P(Drug") for name in slopes)
    found = cli("uncertainty", model, EFFECT, "--json").json()
    assert (found["value"], found["mean"]) == approx((0.28, 0.28), abs=1e-4)
    found = cli("sweep", model, "Age=old", EFFECT, "--vary", "p=0.5", "--json").json()
    assert found["points"][0]["values"] == approx({"Age=old": 0.5, EFFECT: 0.2})


def test_ranges():
    found = bnet.sensitivity(bnet.loads(MODEL), EFFECT, ranges=True)
    low, high = stats.beta(30, 70).ppf([0.025, 0.975])
    assert [swing.parameter for swing in found.ranges] == ["u", "p"]
    assert found.ranges[0][1:] == approx((0.025, 0.975, 0.147, 0.413))
    assert found.ranges[1][1:] == approx((low, high, 0.4 * (1 - low), 0.4 * (1 - high)))


def test_a_question_s_own_intervention_comes_first():
    network = bnet.loads(MODEL)
    assert value(
        network, "P(Cured = yes) - P(Cured = yes | do(Drug = no))", do="Drug=yes"
    ) == approx(0.28)


def test_tiny_probabilities_keep_their_ratios_and_complements():
    network = bnet.loads(
        "param p = 0.1\nnode H (a, b) ~ uniform\n"
        "node T[1..400] (y, n) ~ p * (1 + (H = b) / 100), rest"
    )
    ratio = "P(all(T = y) | H = b) / P(all(T = y) | H = a)"
    assert value(network, ratio) == approx(1.01**400)
    assert value(network, "log10(P(all(T = y) | H = a))") == approx(-400)
    assert [x.value for x in bnet.sweep(network, ratio, vary={"p": "0.01,0.9"}).points] == approx(
        [1.01**400] * 2
    )
    near_one = "P(any(T[1..30] = n) | H = a)"
    assert value(network, f"(1 - {near_one}) * 1e30") == approx(1)
    assert value(network, f"(1 - {near_one} * {near_one}) * 1e30") == approx(2)
    with pytest.raises(bnet.QueryError, match=r"(?s)beyond the range.*log10"):
        value(network, "1 / P(all(T = y))")


def test_rounding_is_no_effect():
    rng = np.random.default_rng(3)
    for _ in range(20):
        a, b, c = rng.random(3)
        network = bnet.loads(
            f"param p = {a}\nnode A (y, n) ~ p, rest\nnode B (y, n) ~ {b} * (A = y), rest\n"
            f"node C (y, n) ~ {c}, rest"
        )
        none = "P(B = y, C = y) - P(B = y) * P(C = y)"
        assert value(network, none) == 0
        assert {x.value for x in bnet.sweep(network, none, vary={"p": "0..1"}).points} == {0}
        with pytest.raises(bnet.QueryError, match="divides by zero"):
            value(network, f"1 / ({none})")


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ("P(Age = old) + Age", "`Age` is a node"),
        ("P(Age = old) / cost", "no parameter `cost`"),
        ("P(Age = old) + Q(Age = old)", "a question starts with"),
        ("E(P(Age = old))", "no function `P`"),
        ("E(E(price | Age = old))", "`|` stands only in a question"),
        ("quantile(Age, 50%)", "no value as a number"),
        ("quantile((Age = old), 99)", "such as 99%"),
        ("tail_mean((Age = old))", r"reads `tail_mean\(Loss, 99%\)`"),
        ("P(Cured = yes | do(Drug = yes or Age = old))", "set one state"),
        ("P(Cured = yes | do(Drug = yes, Drug = no))", "contradict"),
        ("P(Cured = yes | do(Drug = yes), Drug = no)", "say `had`"),
        ("P(Cured = yes | do())", r"reads `do\(Drug = yes\)`"),
        ("P(Age = old) / P(Age = old, Age = young)", "divides by zero"),
    ],
)
def test_a_refusal_says_why(question, reason):
    with pytest.raises(bnet.BnetError, match=reason):
        value(bnet.loads(MODEL), question)


def test_expect_lines_compare_questions(tmp_path):
    lines = "expect P(Cured = yes | do(Age = old)) = P(Cured = yes | Age = old)\n"
    (model := tmp_path / "m.bn").write_text(f"{MODEL}{lines}expect 2 * P(Age = old) = 1.5")
    (fault,) = bnet.check(model).diagnostics
    assert fault.message == "this is 1.4, not 1.5"
    assert len(pickle.loads(pickle.dumps(bnet.load(model))).expectations) == 2
    line = "expect 2 * P(Cured = no | do(Drug = no), Age = old) = 1.4\n"
    assert bnet.format_text(MODEL + line.replace(" | ", "|").replace(", ", ",")).endswith(line)


def tail_of(values, chances, level):
    """The quantile and the tail's mean, by integrating the quantile function."""
    order = np.argsort(values)
    values, ends = np.array(values)[order], np.cumsum(np.array(chances)[order])
    low, high = (level, 1) if level >= 0.5 else (0, level)
    widths = np.diff(np.clip(np.append(0, ends), low, high))
    return values[np.searchsorted(ends, level - 1e-12)], widths @ values / (high - low)


def test_tails_of_random_expressions():
    rng = np.random.default_rng(5)
    for _ in range(100):
        network = random_network(rng, gates=True)
        evidence, weight = random_evidence(rng, network)
        names = list(network.nodes)[:3]
        if not (joint := margin(network, full_joint(network) * weight, names)).any():
            continue
        amounts, level = rng.integers(-9, 10, len(names)), rng.choice([0.01, 0.25, 0.5, 0.9])
        formula = " + ".join(f"{x} * ({name} = s0)" for x, name in zip(amounts, names))
        values = sum(x * (states == 0) for x, states in zip(amounts, np.indices(joint.shape)))
        expected = tail_of(values.ravel(), joint.ravel() / joint.sum(), level)
        found = [
            value(network, f"{f}({formula}, {level})", **evidence)
            for f in ("quantile", "tail_mean")
        ]
        assert found == approx(expected, abs=1e-9)


def mixed(parts, level):
    """The quantile and the tail's mean of some weighted SciPy distributions."""
    quantile = optimize.brentq(lambda x: sum(w * d.cdf(x) for w, d in parts) - level, -99, 999)
    ends = {"lb": quantile} if level >= 0.5 else {"ub": quantile}
    return quantile, sum(w * d.expect(**ends) for w, d in parts) / min(level, 1 - level)


EVEN = [(0.2, stats.uniform(0, 10)), (0.8, stats.uniform(10, 30))]
CONTINUOUS = {
    "node X bins (0, 10, 40) ~ 0.2, rest": EVEN,
    "node X bins (0, 5, 20, inf) ~ exponential(mean: 10 + 10 * (C = y))": [
        (0.3, stats.expon(scale=20)),
        (0.7, stats.expon(scale=10)),
    ],
    "node X ~ normal(10 * (C = y), sd: 2)": [(0.3, stats.norm(10, 2)), (0.7, stats.norm(0, 2))],
    "node Y ~ normal(0, sd: 2)\nnode X = 3 * Y + 1": [(1, stats.norm(1, 6))],
    "node A bins (0, 10, 20) ~ uniform\nnode B like A\nnode X = A + B": [
        (1, stats.triang(0.5, 0, 40))
    ],
}


@pytest.mark.parametrize("level", [0.05, 0.6, 0.99])
@pytest.mark.parametrize("lines", CONTINUOUS)
def test_tails_of_continuous_values(lines, level):
    network = bnet.loads(f"node C (y, n) ~ 0.3, rest\n{lines}")
    found = [value(network, f"{name}(X, {level})") for name in ("quantile", "tail_mean")]
    assert found == approx(mixed(CONTINUOUS[lines], level), rel=2e-4 if "like" in lines else 1e-6)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.97])
def test_tails_of_whole_numbers(level):
    network = bnet.loads(
        "node N bins (0, 3, 9, inf) ~ poisson(6)\nnode M bins whole (0, 5, 9) ~ 0.5, rest"
    )
    for name, values, chances in [
        ("N", range(60), stats.poisson(6).pmf(range(60))),
        ("M", range(10), [0.1] * 10),
    ]:
        found = [value(network, f"{f}({name}, {level})") for f in ("quantile", "tail_mean")]
        assert found == approx(tail_of(values, chances, level))


def test_the_tail_under_a_cut_off():
    network = bnet.loads("node X ~ normal(0, sd: 1)\nnode Y ~ normal(X, sd: 1)")
    skewed = stats.skewnorm(1, scale=math.sqrt(2))
    quantile = skewed.ppf(0.9)
    assert value(network, "quantile(Y, 90% | X > 0)") == approx(quantile)
    mean = integrate.quad(lambda y: y * skewed.pdf(y), quantile, 30)[0] / 0.1
    assert value(network, "tail_mean(Y, 90% | X > 0)") == approx(mean)


def test_an_open_interval_without_a_shape_is_refused():
    network = bnet.loads("node X bins (0, 10, inf) ~ 0.9, rest")
    assert value(network, "quantile(X, 45%)") == approx(5)
    for question in ("quantile(X, 95%)", "tail_mean(X, 50%)"):
        with pytest.raises(bnet.QueryError, match="open interval"):
            value(network, question)


def test_a_quantile_follows_its_parameters():
    network = bnet.loads(
        """param m = 10
        param p = 0.5
        param level = 0.9
        node On (y, n) ~ p, rest
        node X bins (0, 1000, inf) ~ exponential(mean: m * (1 + (On = y)))"""
    )
    question = "quantile(X, level)"
    points = bnet.sweep(network, question, vary={"m": "5,20", "p": "0,1"}).points
    assert [x.value for x in points] == approx(np.array([5, 10, 20, 40]) * math.log(10))
    found = bnet.solve(network, question, "On=n", parameter="level", equals=10)
    assert found.solutions == approx([1 - math.exp(-1)])
    slopes = {x[0]: x.derivative for x in bnet.sensitivity(network, question, "On=n").derivatives}
    assert (slopes["m"], slopes["level"]) == approx((math.log(10), 100), rel=1e-5)
    rows = bnet.table(network, ["tail_mean(X, 90%)"], "On").rows
    assert [[*x.values.values()] for x in rows] == [
        approx([m * math.log(10) + m]) for m in (20, 10)
    ]


VENTURE = "param prize = 60\ndecision Go (yes, no)\nnode Works (yes, no) ~ 0.6, rest\n"


@pytest.mark.parametrize(
    "utility",
    [
        "utility U = (Go = yes) * ((prize + 40) * (Works = yes) - 40)",
        "utility U given Go, Works {\n yes, yes: prize\n yes, no: -40\n no, *: 0\n}",
        "utility U[1] = -40 * (Go = yes)\nutility U[2] = (prize + 40) * (Go = yes and Works = yes)",
    ],
)
def test_the_distribution_of_a_utility(utility, tmp_path):
    (model := tmp_path / "m.bn").write_text(f"{VENTURE}{utility}\nexpect P(U < 0) = 0.4")
    assert bnet.check(model).diagnostics == []
    network, name = bnet.load(model), "U" if "[" not in utility else "sum(U)"
    found = bnet.query(network, name)[name]
    assert (found["-40"], found["60"], found.sd) == approx((0.4, 0.6, math.sqrt(2400)))
    assert bnet.ask(network, "P(U < 0)", fractions=True).fraction == Fraction(2, 5)
    assert value(network, "sqrt(E(U^2) - E(U)^2)") == approx(math.sqrt(2400))
    assert value(network, "tail_mean(U, 10%)") == approx(-40)
    assert value(network, "quantile(U, 50%)") == 60
    assert value(network, "E(U | U > 0, Go = yes)") == approx(60)
    points = bnet.sweep(network, ["quantile(U, 50%)", "E(2 * U)"], vary={"prize": "10,100"}).points
    assert [[*x.values.values()] for x in points] == [[0, 0], approx([100, 88])]


@pytest.mark.parametrize("utility", ["= 2 * X - 1", "given C {\n *: 2 * X - 1\n}"])
def test_a_utility_of_a_gaussian_node(utility):
    network = bnet.loads(f"node C (y, n) ~ uniform\nnode X ~ normal(1, sd: 1)\nutility U {utility}")
    assert value(network, "P(U < 0)") == approx(stats.norm.cdf(-0.5))
    assert value(network, "quantile(U, 90%)") == approx(stats.norm(1, 2).ppf(0.9))
    assert bnet.query(network, "U")["U"].sd == approx(2)


def test_a_utility_over_intervals():
    network = bnet.loads("node X bins (0, 10, 20) ~ uniform\nutility U = 2 * X - 35")
    assert value(network, "P(U > 0)") == approx(1 / 8)
    assert value(network, "quantile(U, 90%)") == approx(1)
    assert bnet.query(network, "U")["U"].sd == approx(40 / math.sqrt(12))


WIDE = "node L bins (0, 10, {}) ~ exponential(mean: 10)\nnode C = 2 * L\nutility U = -L"
WORST = 10 * math.log(100)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("quantile(2 * L, 99%)", 2 * WORST),
        ("quantile(C + 1, 90%)", WORST + 1),
        ("tail_mean(C, 90%)", WORST + 20),
        ("tail_mean(2 * L, 99%)", 2 * WORST + 20),
        ("quantile(U, 1%)", -WORST),
        ("tail_mean(5 + U / 2, 1%)", -WORST / 2),
        ("quantile(1e12 + L, 99%) - 1e12", WORST),
    ],
)
def test_a_line_in_one_node_has_that_node_s_tails(question, expected):
    assert value(bnet.loads(WIDE.format("200, 900")), question) == approx(expected, 1e-5)


def test_a_utility_over_an_open_interval():
    network = bnet.loads(WIDE.format("inf").replace("node C = 2 * L", ""))
    assert value(network, "quantile(U, 1%)") == value(network, "quantile(-L, 1%)") == approx(-WORST)
    assert value(network, "P(U < -10)") == approx(math.exp(-1))


EVEN = "node X bins (0, 100) ~ 1\nnode Y bins (0, 100) ~ 1"


@pytest.mark.parametrize(
    ("text", "question", "reason"),
    [
        (WIDE.format(200) + "\nnode K (0, 1) ~ uniform", "quantile(L + K, 99%)", "`bins`"),
        (WIDE.format(200) + "\nnode K (0, 1) ~ uniform", "quantile(L + K, 90%)", "too wide"),
        (WIDE.format(200), "quantile(C + 1, 90% | do(C = 10))", "cannot be set"),
        (EVEN, "quantile(X, 50% | 100 * X < 35)", "too small a part"),
    ],
)
def test_a_tail_that_the_intervals_cannot_show_is_refused(text, question, reason):
    with pytest.raises(bnet.BnetError, match=reason):
        value(bnet.loads(text), question)


def test_a_mean_is_refused_where_findings_leave_a_sliver_of_an_interval(cli, tmp_path):
    (path := tmp_path / "m.bn").write_text("node X bins (0, 100) ~ uniform")
    network = bnet.load(path)
    for question in ("E(X | 100 * X < 35)", "E(X^2 | 100 * X < 35)", "E(X * (100 * X < 35))"):
        with pytest.raises(bnet.QueryError, match="too small a part"):
            value(network, question)
    shown = cli("query", path, "X", "-g", "100 * X < 35")
    assert shown.code == 0 and "no mean and sd" in shown.err and "mean" not in shown.out
    with pytest.warns(bnet.Note), pytest.raises(bnet.QueryError, match="too small a part"):
        _ = (found := bnet.query(network, "X", "100 * X < 35")["X"]).is_numeric or found.mean
    choice = "node A (y, n) when 100 * X < 35\ndecision D (a, b) given A\n"
    choice += "utility U = X * (D = a) * (A = y) + 0.5 * (D = b) * (A = y)"
    with pytest.raises(bnet.QueryError, match="too small a part"):
        bnet.decide(bnet.loads(f"{path.read_text()}\n{choice}"))
    edged = bnet.loads(f"node X bins (0, 0.35, 100) ~ 0.0035, rest\n{choice}")
    assert bnet.decide(edged).expected_utility == approx(0.5 * 0.0035)
    assert value(network, "E(X * (2 * X < 70))") == approx(17.5 * 0.35, rel=1e-3)
    assert value(network, "E(X | 2 * X < 70)") == approx(17.5, rel=1e-3)
    assert value(bnet.loads("node X bins (0, 0.35, 100) ~ uniform"), "E(X | 100 * X < 35)") == 0.175


def test_tails_inside_one_piece_of_an_interval():
    network = bnet.loads(EVEN)
    assert value(network, "tail_mean(X, 1% | 2 * X < 35)") == approx(0.0875)
    assert value(network, "tail_mean(X, 99% | 2 * X > 165)") == approx(100 - 0.0875)
    assert value(network, "tail_mean(X + Y, 5%)") == approx(math.sqrt(1000) * 2 / 3, 2e-3)


def test_close_cuts_on_one_value_agree_exactly():
    network = bnet.loads(
        "node D (yes, no) ~ uniform\nnode F bins (0, 1) ~ uniform\n"
        "node R (yes, no) when F < 1% + 2% * (D = yes)\n"
        "node Dead (yes, no) when 2 * F < 1% + 1% * (D = yes)"
    )
    assert value(network, "P(R = yes | had(D = no), D = yes, Dead = yes)") == approx(1)
    assert value(network, "P(R = yes | D = no, Dead = yes)") == approx(1)
    assert value(network, "P(1000 * F < 1 | Dead = yes)") == approx(0.1 / 0.75)
    assert bnet.ask(network, "P(Dead = yes | R = yes)", fractions=True).fraction == Fraction(3, 8)


def test_a_mean_that_underflows_is_not_divided():
    network = bnet.loads(
        "node H (a, b) ~ uniform\nnode Seen[1..400] (y, n) ~ 0.1 + 0.8 * (Loss = 0), rest\n"
        "node Loss (0, 1) ~ 0.5 + 0.4 * (H = a), rest"
    )
    with pytest.raises(bnet.QueryError, match=r"too near 0|divi"):
        value(network, "E(Loss | H = b) / E(Loss | H = a)", "Seen[1..400]=y")
    assert value(network, "E(Loss | H = b) + 1", "Seen[1..400]=y") == 1


def test_rounding_functions_see_past_rounding():
    network = bnet.loads("node V (1, 2, 3) ~ uniform")
    assert value(network, "floor(3 * P(V < 3))") == 2
    assert value(network, "ceil(3 * P(V = 1))") == 1
    assert value(network, "E((V + 1e7)^2) - E(V + 1e7)^2", fractions=True) == approx(2 / 3)


def test_a_utility_s_states_and_fractions(example):
    found = bnet.ask(oil := example("oil"), "E(Profit^2)", fractions=True)
    states = bnet.query(oil, "Profit")["Profit"]
    assert found.fraction == approx(sum(float(x) ** 2 * p for x, p in states.items()))
    assert value(oil, "P(Profit = 0)") == approx(0.5 * 0.6 + 0.3 * 0.3 + 0.2 * 0.1)


def test_a_name_that_looks_like_a_question(cli, tmp_path):
    lines = (
        'node "Vitamin E (mg)" (low, high) ~ 0.2, rest\nnode "Type P (old)" (yes, no) ~ 0.3, rest'
    )
    (model := tmp_path / "m.bn").write_text(f"param a = 1\n{lines}")
    assert "0.2000" in cli("query", model, "vitamin E (mg)").out
    assert "0.3000" in cli("explain", model, "Type P (old)=yes", "-g", "Vitamin E (mg)=low").out


def test_rows_set_a_node_with_an_odd_name():
    network = bnet.loads(
        'node "a b, c" (a, b) ~ uniform\nnode Y[1, 1] (y, n) ~ 0.2 + 0.3 * ("a b, c" = a), rest\n'
        "node Z (y, n) ~ uniform"
    )
    rows = bnet.table(network, "P(Y[1, 1] = y)", 'do("a b, c", Z)').rows
    assert [[*row.values.values()] for row in rows] == [[approx(x)] for x in (0.5, 0.5, 0.2, 0.2)]
    assert len(bnet.table(network, "P(Z = y)", "do(Y[1, 1])").rows) == 2


def test_a_paternity_case_by_marker(cli, networks):
    found = cli("explain", networks / "paternity.bn", "H=father", "-g", "M[1..15].Match=yes").out
    # At the first marker the child has 14 and 19, the mother has 19, and the man has 14.
    f14, f19, mutation = 48 / 502, 53 / 502, 0.002
    own14, own19 = [(1 - mutation) / 2 + mutation * share for share in (f14, f19)]
    ratio = (own19 * own14 + mutation**2 * f14 * f19) / (own19 * f14 + mutation * f14 * f19)
    assert found.count(".Match=yes") == 15 and f"{ratio:.3f}" in found


def test_the_slope_of_a_quantile_when_a_named_distribution_is_set():
    network = bnet.loads(
        """param m = 10
        node On (y, n) ~ 0.5, rest
        node X bins (0, 5, inf) ~ exponential(mean: m * (1 + (On = y)))"""
    )
    found = bnet.sensitivity(network, "quantile(X, 90%)", "On=n", do={"X": 7})
    # Without memory, the value is 5 more than an exponential one.
    assert found.value == approx(5 + 10 * math.log(10))
    assert {x[0]: x.derivative for x in found.derivatives}["m"] == approx(math.log(10), rel=1e-5)


def test_a_name_of_both_a_node_and_a_repeat_is_not_summed():
    text = """node S[1..2] (a, b) ~ 0.5, rest
        node S (a, b) ~ 0.1, rest
        utility Cost[t in 1..2] = -10 * (S[t] = a)
        utility Cost = -1"""
    with pytest.warns(bnet.Note, match="alone means the node of that name"):
        network = bnet.loads(text)
    for question in ("E(Cost)", "E(sum(Cost))", "P(Cost < 0)", "P(any(S = a))"):
        with pytest.raises(bnet.BnetError, match="of one node, and of a repeat"):
            bnet.ask(network, question)
    (row,) = bnet.table(network, ["E(sum(Cost[1..2]))", "P(S = a)"]).rows
    assert [*row.values.values()] == approx([-10, 0.1])
