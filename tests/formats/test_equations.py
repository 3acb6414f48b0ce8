"""Equation nodes load where the language says the same, and are refused by name elsewhere."""

import math
from html import escape
from statistics import NormalDist

import pytest

import bnet
from bnet.model.tabulation import full_rows
from tests.formats.samples import chance, cpt, dne, element, net, xdsl

pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")

BINS = '<discretization><interval label="low" upper="1"/><interval label="high" upper="4"/>'
BINS += "</discretization>"


def equation(text, parents="", bins=""):
    definition = f'<definition lower="0" upper="4">{escape(text)}</definition>{bins}'
    return element("equation", text.split("=")[0], parents=parents).replace(
        "</eq", definition + "</eq"
    )


KNOWN = cpt("Site", "hill town coast", "0.5 0.3 0.2") + equation("G=Normal(1,2)") + equation("n=3")


@pytest.mark.parametrize(
    "text, parents, mean, variance",
    [
        ("n^2-(1-n)", "n", 11, 0),
        ("-2*G+Normal(0,3)-Normal(1,4)/2", "G", -2.5, 16 + 9 + 4),
        ("G*n+n/2", "G n", 4.5, 36),
        ("Bernoulli(0.25)", "", 0.25, 0.25 * 0.75),
        ("1+4*Bernoulli(0.25)", "", 2, 3),
        ("Binomial(n,0.5)", "n", 1.5, 0.75),
        ("(n=1)+2*(n<>2)+If(n,4,8)", "n", 6, 0),
        ("Bernoulli(0.5)*Normal(2,1)", "", 1, 1.5),
        ("Site", "Site", 0.7, 0.3 + 0.8 - 0.49),
        ("Choose(Site,10,20,10)", "Site", 13, 100 * 0.3 * 0.7),
        ('Switch(Site,"town",20,10)', "Site", 13, 100 * 0.3 * 0.7),
        ('If(Or(Site="hill",Site="town"),1,0)', "Site", 0.8, 0.16),
        ('Site="hill" ? Normal(0,1) : Normal(G,3)', "Site G", 0.5, 0.5 + 0.5 * 14 - 0.25),
        ("n>2 ? Normal(5,1) : Normal(0,9)", "n", 5, 1),
        ("Max(n,Sqrt(16))+Ln(Exp(n))+Cos(0)", "n", 8, 0),
        # The sign ranks first, and equal ranks work from left to right.
        ("-n^2", "n", 9, 0),
        ("-2^2+0-2^2", "", 0, 0),
        ("2^n^2", "n", 64, 0),
        ("2^-1^2", "", 0.25, 0),
        ("3>2>1", "", 0, 0),
        ("1=n<2", "n", 1, 0),
        # No match gives 0, and the first match wins.
        ('Switch(Site,"hill",50)', "Site", 25, 625),
        ("Switch(n,1,50)", "n", 0, 0),
        ('Switch(Site,"hill",2,0,100)', "Site", 1, 1),
        ("Switch(n,3,1,n,10,3,100,1000)", "n", 1, 0),
        ("Switch(3,n,1,3,10)", "n", 1, 0),
        ("Choose(Site,10,20)", "Site", 11, 170 - 121),
        ("Choose(n,1,2)+Choose(-1,5)+Choose(7,5)", "n", 0, 0),
        ('Switch(Site,"hill",Normal(4,1))', "Site", 2, 8.5 - 4),
        ("Xor(Site=0,Site<2)", "Site", 0.3, 0.21),
        ("Xor(0,1,2,-3,0)+2*Xor(1,1,0,n,2)", "n", 1, 0),
        ("Log10(1000*n/3)>=3", "n", 1, 0),
        # A branch that is not taken needs no value.
        ("If(Site=0,0,1/Site)", "Site", 0.4, 0.35 - 0.16),
        ("Site>0 ? Log2(Site) : 0", "Site", 0.2, 0.16),
        ("If(n>5,Sqrt(n-5)+1/0,Choose(n,1/(n-3),2))", "n", 0, 0),
        ("And(Site,1/Site<1)", "Site", 0.2, 0.16),
    ],
)
def test_genie(text, parents, mean, variance):
    network = xdsl(KNOWN + equation(f"X={text}", parents))
    for model in (network, bnet.loads(bnet.dumps(network))):
        found = bnet.query(model, "X")["X"]
        assert (found.mean, found.sd**2) == pytest.approx((mean, variance))


@pytest.mark.parametrize(
    "text, high",
    [
        ("Normal(0,2)", 1 - NormalDist(0, 2).cdf(1)),
        ("Uniform(0.5,3)", 0.8),
        ("Triangular(0,0,2)", 0.25),
    ],
)
def test_a_table_over_an_equation_s_intervals(text, high):
    network = xdsl(equation(f"X={text}", bins=BINS) + cpt("Alarm", "y n", "0.1 0.9 1 0", "X"))
    assert chance(network, "Alarm", "y") == pytest.approx(high + 0.1 * (1 - high))


@pytest.mark.parametrize(
    "text, lows",
    [
        (
            "Choose(Site,Lognormal(0,0.1),Lognormal(0.1,0.1),Lognormal(-0.2,0.1))",
            [0.5, NormalDist().cdf(-1), NormalDist().cdf(2)],
        ),
        ('Switch(Site,"town",Uniform(0,4),"hill",Triangular(0,0,2))', [0.75, 0.25, 1]),
        ('Site="hill" ? 2 : If(Site=1,Normal(1.2,0.2),Beta(2,2))', [0, NormalDist().cdf(-1), 1]),
        ("If(Site>0,Uniform(0,2*Site),0.5)", [1, 0.5, 0.25]),
        ("If(Site>0,Triangular(0,0,n+1),Uniform(0,2))", [0.5, 7 / 16, 7 / 16]),
    ],
)
def test_a_choice_among_distributions(text, lows):
    network = xdsl(KNOWN + equation(f"X={text}", "Site n", BINS))
    for model in (network, bnet.loads(bnet.dumps(network))):
        found = [chance(model, "X", "low", Site=site) for site in ("hill", "town", "coast")]
        assert found == pytest.approx(lows)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("If(Site,Uniform(0,2),1)", "result 1, between two intervals"),
        ("If(Site,Uniform(0,2),5)", "result 5, beyond its own intervals"),
        ("If(Site,Uniform(0,2),2*Beta(1,1))", "uses the function `Beta`"),
        ("If(G>0,Uniform(0,2),Beta(1,1))", "uses the function `Uniform`"),
        ("If(Site,Uniform(0,2))", "`If` cannot take its arguments"),
    ],
)
def test_choices_that_have_no_exact_table(text, cause):
    with pytest.raises(bnet.ModelError, match=cause):
        xdsl(KNOWN + equation(f"X={text}", "Site G", BINS))


@pytest.mark.parametrize(
    "text, parents, cause",
    [
        ("Uniform(0,G)", "G", "`X` uses the function `Uniform`"),
        ("Sin(G)", "G", "`X` uses the function `sin`"),
        ("Normal(0,1)^2", "", "`X` has an equation that is not linear"),
        ("G*G", "G", "in `X`, .*linear"),
        ('If(Site="hil",1,0)', "Site", "unknown name `hil`"),
        ('If(Site="true",1,0)', "Site", "unknown name `true`"),
        ("true", "", "unknown name `true`"),
        ("Log(100)", "", "function `Log`, and bnet has no source"),
        ("Weibull(1,2)", "", "function `Weibull`, and bnet has no source"),
        ("Floor(n)", "n", "function `Floor`"),
        ("n%2", "n", "cannot be read at `%2`"),
        ("Choose(0.5,1,2)", "", "by the index 0.5"),
        ("Choose(Site/2,1,2)", "Site", "has no value"),
        ("If(n,1)", "n", "`If` cannot take its arguments"),
        ("1/0", "", "`/` cannot take its arguments"),
        ("1 +* 2", "", r"cannot be read at `\* 2`"),
        ("-" * 5000 + "1", "", "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals(text, parents, cause):
    with pytest.raises(bnet.BnetError, match=cause) as caught:
        xdsl(KNOWN + equation(f"X={text}", parents))
    assert caught.value.diagnostics[0].source_line.startswith("<smile>")


@pytest.mark.parametrize("states", ["True False", "false true", "e pi", "X Y"])
def test_a_parent_s_own_states_come_first(states):
    text = f'Y=If(X="{states.split()[0]}",Normal(100,1),Normal(0,1))'
    network = xdsl(cpt("X", states, "0.1 0.9") + equation(text, "X"))
    assert bnet.query(network, "Y")["Y"].mean == pytest.approx(10)


def test_genie_s_point_values_are_not_guessed():
    parent = element("cpt", "X", "a b", values="5 7", probabilities="0.1 0.9")
    assert bnet.query(xdsl(parent + equation('Y=(X="b")', "X")), "Y")["Y"].mean == 0.9
    with pytest.raises(bnet.ModelError, match="a state of `X` as a number"):
        xdsl(parent + equation("Y=2*X", "X"))


def test_samples_that_genie_drops():
    text = '<smile rejectoutliers="true"><nodes>{}</nodes></smile>'
    assert "X" in bnet.loads(text.format(equation("X=Binomial(4,0.5)")), format="xdsl").nodes
    for formula in ("X=Binomial(5,0.5)", "X=Normal(1,1)"):
        with pytest.raises(bnet.ModelError, match="`X` drops samples outside its bounds"):
            bnet.loads(text.format(equation(formula)), format="xdsl")


PLAIN, VALUED = "states = (low, high);", "states = (low, high); levels = (1, 2);"
THREE, YES = "states = (low, mid, high); levels = (1, 2, 3);", "states = (yes, no);"
FALLING = "discrete = FALSE; states = (high, low); levels = (2, 1, 0);"


def netica(x, y, text):
    """X has 0.2 for its first state and 0.8 for its second."""
    return dne(f"""node k {{ kind = CONSTANT; value = 7; }};
    node X {{ {x} probs = (0.2, 0.8); }};
    node Y {{ {y} parents = (X); equation = "Y (X) = {text}"; }};""")


@pytest.mark.parametrize(
    "x, y, text, state",
    [
        *[
            (f"states = (a, {name});", PLAIN, f"X == {name} ? high : low", "high")
            for name in ("e", "pi", "k", "true", "false")
        ],
        (PLAIN, "states = (pi, k);", "X == high ? k : pi", "k"),
        (VALUED, THREE, "X", "mid"),
        (VALUED, THREE, "X == 2 ? #0 : 3", "low"),
        (VALUED, THREE, "X == #1 ? AsState (2) : mid", "high"),
        (VALUED, "states = (a, b); levels = (1, 0);", "AsState (X)", "b"),
        (VALUED, "states = (a, b); levels = (1, 0);", "#X + 0", "a"),
        (PLAIN, "states = (high, low);", "X", "low"),
        ('statetitles = ("5", "7");', PLAIN, "X == 1 ? high : low", "high"),
        (PLAIN, PLAIN, "X == high--X ? high--Y : low", "high"),
        (PLAIN, PLAIN, "power (X, 1)", "high"),
        (PLAIN, PLAIN, "round (X - 0.4)", "high"),
        (PLAIN, PLAIN, "select0 (X, high, low)", "low"),
        (PLAIN, PLAIN, "select1 (X + 1, high, low)", "low"),
        (PLAIN, PLAIN, "member (X, high) && xor (1, 1, 1)", "high"),
        (PLAIN, PLAIN, "X != 0 && 1 / X > 0", "high"),
        (PLAIN, PLAIN, "X == 0 < 2", "high"),  # as in C, `<` ranks above `==`
        (PLAIN, PLAIN, "integer (-0.5 + 2 * X) * ((k + X) % 7)", "high"),
        (YES, "states = (false, true);", "X", "false"),
        (YES, YES, "X == false", "yes"),
        (FALLING, PLAIN, "X == #1 ? low : high", "low"),
        ("levels = (100, 1000);", "discrete = FALSE; levels = (2, 3, 4);", "log10 (X)", "3..4"),
        ("levels = (4, 8);", "levels = (2, 3);", "log2 (X)", "3"),
    ],
)
def test_netica_s_dialect(x, y, text, state):
    assert chance(netica(x, y, text), "Y", state) == pytest.approx(0.8)


@pytest.mark.parametrize(
    "text, mean",
    [("X == #1 ? 10 : 0", 8), ("round (X * 1.4)", 2.6), ("1 / (X == low ? 1 : 2)", 0.6)],
)
def test_netica_s_continuous_results(text, mean):
    network = netica(VALUED, "discrete = FALSE;", text)
    assert bnet.query(network, "Y")["Y"].mean == pytest.approx(mean)


@pytest.mark.parametrize(
    "x, y, text, cause",
    [
        (PLAIN, PLAIN, "-X^2", r"form `-a\^b`"),
        (PLAIN, PLAIN, "X^2^3", r"form `a\^b\^c`"),
        (PLAIN, PLAIN, "round (X / 2)", "`round` on the tie 0.5"),
        (PLAIN, PLAIN, "(X - 1) % 2", "-1 modulo 2"),
        (PLAIN, PLAIN, "select0 (X, low)", "by the index 1"),
        (PLAIN, PLAIN, "X < e", "unknown name `e`"),
        (PLAIN, PLAIN, "ln (X)", "function `ln`"),
        (PLAIN, THREE, "X == mid ? 1 : 2", "`mid` as a state of `X`"),
        (PLAIN, PLAIN, "X == mid--X", "`mid--X`"),
        (VALUED, "states = (a, b, c);", "X", "has no values"),
        (YES, PLAIN, "X * 1", "a state of `X` as a number"),
        (PLAIN, FALLING, "X", "between two falling intervals"),
        (FALLING, PLAIN, "X > 1", "over the intervals of `X`"),
    ],
)
def test_netica_s_open_forms_are_refused(x, y, text, cause):
    with pytest.raises(bnet.ModelError, match=cause):
        netica(x, y, text)


LABELS = 'states = ("true" "false");'
NUMBERS = 'subtype = number; states = ("" ""); state_values = (1 2);'
BOOLEAN = 'subtype = boolean; states = ("false" "true");'


def hugin(x, y, text):
    return net(f"""node X {{ {x} }} node Y {{ {y} }} potential (X) {{ data = (0.2 0.8); }}
    potential (Y | X) {{ model_nodes = (); model_data = ({text}); }}""")


@pytest.mark.parametrize(
    "x, y, text, state",
    [
        (LABELS, BOOLEAN, 'X == "false"', "true"),
        (LABELS, 'states = ("false" "true");', "X", "false"),
        (BOOLEAN, NUMBERS, "if (X == true, 1, 2)", "1"),
        (NUMBERS, NUMBERS, "1 + mod (X, 2)", "1"),
        (NUMBERS, 'states = ("a" "b" "c"); subtype = number; state_values = (0 1 2);', "X", "c"),
    ],
)
def test_hugin_s_dialect(x, y, text, state):
    assert chance(hugin(x, y, text), "Y", state) == pytest.approx(0.8)


@pytest.mark.parametrize(
    "x, text, cause",
    [
        (LABELS, "X + 1", "a state of `X` as a number"),
        (NUMBERS, "Binomial (2, 0.5)", "without a state for each count"),
        (NUMBERS, "mod (-X, 3)", "-1 modulo 3"),
        (NUMBERS, "X > 1 ? 1 : 2", "cannot be read"),
    ],
)
def test_hugin_s_open_forms_are_refused(x, text, cause):
    with pytest.raises(bnet.ModelError, match=cause):
        hugin(x, NUMBERS, text)


def test_netica():
    network = dne("""
    node rate { kind = CONSTANT; value = 0.5; };
    node A { states = (yes, no); equation = "p (A | ) = A == yes ? 0.2 : 0.8"; };
    node B { states = (true, false); parents = (A); inputs = (Cause);
      equation = "P (B | Cause) = NoisyOrDist (B, 0.1, Cause, rate)"; };
    node C { states = (true, false); parents = (A, B); equation = "C (A, B) = A && !B"; };
    node D { states = (no, maybe); parents = (A); equation = "D (A) = A == yes ? maybe : no"; };
    node X { discrete = FALSE; parents = (A);
      equation = "p (X | A) = A == yes ? NormalDist (X, 10, 1) : NormalDist (X, 0, 1)"; };
    node Y { discrete = FALSE; parents = (X); equation = "Y (X) = rate * X + 1"; };
    """)
    beliefs = bnet.query(network)
    assert beliefs["B"]["true"] == pytest.approx(1 - 0.9 * (1 - 0.2 * 0.5))
    assert beliefs["C"]["true"] == pytest.approx(0.2 * 0.9 * 0.5)
    assert beliefs["D"]["maybe"] == pytest.approx(0.2)
    assert (beliefs["Y"].mean, beliefs["Y"].sd) == pytest.approx((2, math.sqrt(17) / 2))


@pytest.mark.parametrize(
    "density, cause",
    [
        ("BetaDist (X, 1, 2)", "`X` uses the function `BetaDist`"),
        ("0.5 * NormalDist (X, 0, 1) + 0.5 * NormalDist (X, 5, 1)", "density other than"),
    ],
)
def test_netica_densities_that_are_not_normal(density, cause):
    with pytest.raises(bnet.ModelError, match=cause):
        dne(f'node X {{ discrete = FALSE; equation = "p (X | ) = {density}"; }};')


def test_hugin():
    network = net("""
    node A { states = ("dry" "wet"); }
    node N { subtype = number; states = ("" "" ""); state_values = (0 1 2); }
    node B { subtype = boolean; states = ("false" "true"); }
    utility U { }
    potential (A) { model_nodes = (); model_data = (Distribution (1, 3)); }
    potential (N | A) { model_nodes = (A); model_data = (2, Binomial (2, 0.1)); }
    potential (B | A N) { model_nodes = (); model_data = (and (A == "wet", N > 0)); }
    potential (U | N B) { model_nodes = (); model_data = (if (B, 10 * N, -1)); }
    """)
    assert chance(network, "B", "true") == pytest.approx(0.75 * 0.19)
    assert full_rows(network, network.nodes["U"]).ravel().tolist() == [-1, 0, -1, 10, -1, 20]


def test_netica_noisy_and_and_clip():
    network = dne("""
    node Fuel { states = (true, false); probs = (0.5, 0.5); };
    node Runs { states = (true, false); parents = (Fuel);
        equation = "p (Runs | Fuel) = NoisyAndDist (Runs, 0.1, Fuel, 0.8)"; };
    node Count { levels = (0, 1, 5); probs = (0.2, 0.3, 0.5); };
    node Paid { levels = (1, 2); parents = (Count);
        equation = "Paid (Count) = clip (1, 2, Count)"; };
    """)
    assert chance(network, "Runs", "true", Fuel="true") == pytest.approx(0.9)
    assert chance(network, "Runs", "true", Fuel="false") == pytest.approx(0.9 * 0.2)
    assert chance(network, "Paid", "1") == pytest.approx(0.5)


@pytest.mark.parametrize("depth", [150, 300])
def test_an_equation_that_is_too_deep_to_write_is_refused_by_name(depth):
    nodes = cpt("D", "a b", "0.5 0.5")
    nodes += element("equation", "E", parents="D", definition="E=" + "^".join("D" * depth))
    with pytest.raises(bnet.BnetError, match=r"`E`.*nested"):
        xdsl(nodes)
