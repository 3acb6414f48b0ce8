"""The Open-PSA reader, against closed forms."""

import math
from itertools import product
from statistics import NormalDist

import numpy as np
import pytest

import bnet
from bnet.errors import BnetError
from tests.logic.open_psa_text import basic, events, gate, xml


def load(*definitions, **params):
    return bnet.loads(
        xml("opsa-mef", xml("define-fault-tree", *definitions, name="T")), params, "xml"
    )


def chance(network, name, **options):
    return bnet.query(network, name, **options)[name]["failed"]


TIME = xml("system-mission-time")
CHANCES = {"a": 0.1, "b": 0.2, "c": 0.3}
BASICS = [basic(name, p) for name, p in CHANCES.items()]


@pytest.mark.parametrize(
    ("formula", "holds"),
    [
        (xml("and", *events(*"abc")), lambda a, b, c: a and b and c),
        (xml("or", *events(*"abc")), lambda a, b, c: a or b or c),
        (xml("nand", *events(*"ab")), lambda a, b, c: not (a and b)),
        (xml("nor", *events(*"ab")), lambda a, b, c: not (a or b)),
        (xml("xor", *events(*"abc")), lambda a, b, c: a ^ b ^ c),
        (xml("iff", *events(*"ab")), lambda a, b, c: a == b),
        (xml("iff", *events(*"abc")), lambda a, b, c: (a == b) == c),
        (xml("imply", *events(*"ab")), lambda a, b, c: not a or b),
        (xml("atleast", *events(*"abc"), min=2), lambda *x: sum(x) >= 2),
        (xml("cardinality", *events(*"abc"), min=1, max=2), lambda *x: 1 <= sum(x) <= 2),
        (xml("and", xml("not", *events("a")), xml("constant", value="true")), lambda a, *_: not a),
        (events("c")[0], lambda a, b, c: c),
    ],
)
def test_each_gate_keeps_its_meaning_when_read_and_converted(formula, holds):
    expected = sum(
        math.prod(p if fails else 1 - p for fails, p in zip(outcome, CHANCES.values()))
        for outcome in product([True, False], repeat=3)
        if holds(*outcome)
    )
    network = load(gate("top", formula), *BASICS)
    for copy in (network, bnet.loads(bnet.dumps(network))):
        assert chance(copy, "top") == pytest.approx(expected)


def tested(rate, repair, period, first, time):
    """The chance of being down, by stepping a Markov chain: working, failed, in repair."""
    from scipy.linalg import expm

    flows = np.array([[-rate, rate, 0], [0, 0, 0], [repair, 0, -repair]])
    state, now = np.array([1.0, 0, 0]), 0
    for test in np.arange(first, time, period):
        working, *down = state @ expm(flows * (test - now))
        state, now = np.array([working, 0, sum(down)]), test
    return (state @ expm(flows * (time - now)))[1:].sum()


tested.__test__ = False
GT = xml("gt", TIME, 100)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (xml("exponential", "<float value='1e-024'/>", TIME), 8.76e-21),
        (xml("GLM", 0.1, 1e-3, 2e-3, 100), 1 / 3 - (1 / 3 - 0.1) * math.exp(-0.3)),
        (xml("Weibull", 1e4, 2, 760, TIME), 1 - math.exp(-0.64)),
        (xml("Weibull", 1e4, 2.5, 9000, TIME), 0),
        (xml("periodic-test", 1e-4, 720, 100, TIME), 1 - math.exp(-1e-4 * 20)),
        (xml("periodic-test", 1e-4, 730, 0, TIME), 1 - math.exp(-1e-4 * 730)),
        (xml("periodic-test", 1e-4, 720, 9000, TIME), 1 - math.exp(-0.876)),
        (xml("periodic-test", 1e-3, 4e-3, 500, 90, TIME), (1e-3, 4e-3, 500, 90, 8760)),
        (xml("periodic-test", 1e-3, 1e-3, 5000, 0, TIME), (1e-3, 1e-3, 5000, 0, 8760)),
        (xml("periodic-test", 1e-3, 0.1, 500, 90, 50), (1e-3, 0.1, 500, 90, 50)),
        (xml("sub", 1, xml("sub", 0.5, 0.1), xml("div", 1, 5, xml("mul", 2, 4))), 0.575),
        (xml("pow", xml("neg", 0.5), 2), 0.25),
        (xml("mean", xml("min", 0.1, 0.4), xml("max", 0.1, 0.4), xml("abs", -0.4)), 0.3),
        (xml("div", xml("mod", 17, 5), xml("floor", xml("pi")), xml("ceil", 1.5)), 1 / 3),
        (
            xml("mul", xml("log10", 2), xml("tanh", 1), xml("cos", 1)),
            0.30103 * 0.7615942 * 0.5403023,
        ),
        (xml("sub", xml("cosh", 2), xml("sinh", 2)), math.exp(-2)),
        (xml("ite", xml("and", GT, xml("not", xml("bool", value="false"))), 0.2, 0.3), 0.2),
        (xml("switch", xml("case", xml("eq", 1, 2), 0.1), xml("case", GT, 0.2), 0.3), 0.2),
        (xml("uniform-deviate", 0.1, 0.4), 0.25),
        (xml("mul", 2, xml("normal-deviate", 0.1, 0.01)), 0.2),
        (xml("lognormal-deviate", 0.01, 3, 0.95), 0.01),
        (xml("lognormal-deviate", -5, 1), math.exp(-4.5)),
        (xml("gamma-deviate", 2, 0.01), 0.02),
        (xml("beta-deviate", 1, 9), 0.1),
        # As SCRAM 0.16.2 takes a remainder.
        (xml("div", xml("mod", 7.5, 2), 10), 0.1),
        (xml("div", xml("mod", 7, 2.5), 10), 0.1),
        (xml("div", xml("mod", -7, 4), -10), 0.3),
        (xml("div", xml("mod", 7, -4), 10), 0.3),
        (xml("div", xml("floor", xml("log10", 1000)), 10), 0.3),
        # Parts that are sure to fail.
        (xml("exponential", 0.1, TIME), 1),
        (xml("Weibull", 10, 3, 0, TIME), 1),
        (xml("GLM", 0.1, 0.5, 0, TIME), 1),
        (xml("periodic-test", 5, 720, 100, 700), 1),
        (xml("periodic-test", 5, 6, 720, 100, 700), 1),
        (xml("sub", 1, xml("exp", xml("mul", -0.1, TIME))), 1),
        # Branches that are not taken.
        (xml("ite", GT, 0.2, xml("div", 1, xml("sub", TIME, 8760))), 0.2),
        (xml("ite", xml("not", GT), xml("log", -1), xml("div", 1, 4)), 0.25),
        (xml("switch", xml("case", 0, xml("sqrt", -1)), xml("case", 2, 0.1), xml("log", 0)), 0.1),
        (xml("switch", *[xml("case", int(n > 1), n / 10) for n in range(4)], 0.9), 0.2),
    ],
)
def test_expressions(expression, expected):
    expected = tested(*expected) if isinstance(expected, tuple) else expected
    assert chance(load(basic("a", expression)), "a") == pytest.approx(expected, rel=1e-6, abs=0)


def test_parameters_can_be_set_and_survive_conversion():
    rate = xml("define-parameter", 1e-5, name="pump-rate", unit="hours-1")
    clash = xml("define-parameter", 2, name="a")
    scaled = xml("mul", xml("parameter", name="pump-rate"), xml("parameter", name="a"))
    parts = [
        basic("a", xml("label", "The  pump\n stops"), xml("exponential", scaled, TIME)),
        rate,
        clash,
    ]
    network = bnet.loads(bnet.dumps(load(*parts, mission_time=100)))
    assert network.parameters == {"mission_time": 100, "pump-rate": 1e-5, "a_value": 2}
    assert network.nodes["a"].description == "The pump stops"
    assert chance(network, "a") == pytest.approx(-math.expm1(-2e-3))


def test_a_deviate_becomes_the_distribution_of_a_parameter():
    rate = xml("define-parameter", xml("lognormal-deviate", 1e-3, 3, 0.95), name="p")
    network = load(basic("a", xml("parameter", name="p")), rate)
    median = 1e-3 * math.exp(-((math.log(3) / 1.645) ** 2) / 2)
    found = bnet.uncertainty(network, "a=failed")
    assert found.median == pytest.approx(median, rel=0.02)


def named(name):
    return xml("parameter", name=name)


YEARLY = xml("define-parameter", 0.1, name="r", unit="years-1")


@pytest.mark.parametrize("repair", [1e-3, 1.0000000001e-3, 5e-4, 0, 0.2])
def test_a_repair_rate_may_equal_the_failure_rate(repair):
    rates = [xml("define-parameter", 1e-3, name=name) for name in "lm"]
    event = basic("a", xml("periodic-test", named("l"), named("m"), 720, 360, TIME))
    expected = tested(1e-3, repair, 720, 360, 8760)
    assert chance(load(event, *rates, m=repair), "a") == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("level", [0.95, 0.6, 0.999])
def test_the_level_of_an_error_factor_may_be_a_parameter(level):
    event = basic("a", xml("lognormal-deviate", 1e-9, 1.5, named("level")))
    network = load(event, xml("define-parameter", 0.95, name="level"), level=level)
    quantile = NormalDist().inv_cdf(level)
    assert chance(network, "a") == pytest.approx(1e-9)
    assert network.parameters["a_quantile"] == pytest.approx(quantile, abs=2e-8)
    median = 1e-9 * math.exp(-((math.log(1.5) / quantile) ** 2) / 2)
    assert bnet.uncertainty(network, "a=failed").median == pytest.approx(median, rel=0.05)


@pytest.mark.filterwarnings("ignore::bnet.Note")
def test_a_histogram_is_drawn_from():
    network = load(basic("a", xml("histogram", 0, xml("bin", 1, 0.1), xml("bin", 4, 0.5))))
    found = bnet.uncertainty(network, "a=failed")
    assert (found.mean, found.median) == pytest.approx((0.4, 0.5), abs=0.01)


def test_house_events_are_constants_that_an_intervention_switches():
    on = xml("define-house-event", xml("constant", value="true"), name="on")
    formula = xml("or", xml("and", *events("a", "on")), xml("and", *events("b", "off")))
    network = load(gate("top", formula), on, xml("define-house-event", name="off"), *BASICS)
    assert chance(network, "top") == pytest.approx(0.1)
    assert chance(network, "top", do={"on": "ok", "off": "failed"}) == pytest.approx(0.2)


def test_private_names_belong_to_their_component():
    part = xml(
        "define-component", basic("a", 0.5), gate("g", events("a")[0]), name="P", role="private"
    )
    network = load(gate("top", xml("and", *events("a", "P.g"))), part, *BASICS)
    assert chance(network, "top") == pytest.approx(0.05)
    assert network.nodes["T.P.a"].submodel == ("P",)


def group(model, *factors, members="xyz"):
    listed = xml("members", *[xml("basic-event", name=name) for name in members])
    factors = xml("factors", *[xml("factor", factor) for factor in factors])
    return xml("define-CCF-group", listed, xml("distribution", 0.1), factors, name="G", model=model)


@pytest.mark.parametrize(
    ("definition", "shares"),
    [
        (group("beta-factor", 0.2), (0.8, 0, 0.2)),
        (group("MGL", 0.2, 0.4), (0.8, 0.06, 0.08)),
        (group("MGL", 0.2), (0.8, 0.1, 0)),
        (group("alpha-factor", 0.7, 0.2, 0.1), (0.7 / 1.4, 0.2 / 1.4, 0.3 / 1.4)),
        (group("phi-factor", 0.7, 0.2, 0.1), (0.7, 0.2, 0.1)),
    ],
)
def test_common_causes(definition, shares):
    network = load(gate("top", xml("or", *events(*"xyz"))), definition)
    one, two, three = (1 - 0.1 * share for share in shares)
    assert chance(network, "x") == pytest.approx(1 - one * two**2 * three)
    assert chance(network, "top") == pytest.approx(1 - one**3 * two**3 * three)


@pytest.mark.parametrize(
    ("definitions", "words", "expected"),
    [
        ([basic("a", 0.1), basic("a", 0.2)], "last of several", 0.2),
        ([basic("a", 0.1), gate("g", events("u")[0])], "no probability for u", 0.1),
        ([basic("a", xml("histogram", 0, xml("bin", 1, 0.1), xml("bin", 4, 0.5)))], "width", 0.4),
    ],
)
def test_notes(definitions, words, expected):
    with pytest.warns(bnet.Note, match=words):
        assert chance(load(*definitions), "a") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        (basic("d", xml("sub", 0.5)), "needs at least 2"),
        (basic("d", xml("histogram", 1, xml("bin", 0, 0.1))), "do not rise"),
        (basic("d", xml("lognormal-deviate", 0.1, 3, 95)), "between 0.5 and 1"),
        (basic("d", xml("exponential", named("r"), TIME)) + YEARLY, "different units"),
        (basic("d", 1.5), "not a probability"),
        (basic("d", "<float value='0,1'/>"), "not a finite number"),
        (basic("d", xml("div", 1, 0)), "zero"),
        (basic("d", xml("exponential", 1)), "needs 2"),
        (basic("d", xml("parameter", name="rate")), "`rate` is not defined"),
        (gate("g", xml("gate", name="h")), "`h` is not defined"),
        (gate("g", xml("gate", name="a")), "defined as a <basic-event>"),
        (gate("g", xml("or", *events("a", "g"))), "cycle"),
        (gate("g", xml("priority", *events("a"))), "<priority> is not a gate"),
        (gate("g", xml("atleast", *events("a"), min=2)), "at least 2"),
        (group("beta-factor", 0.2, members="ax"), "elsewhere too"),
        (group("phi-factor", 0.7, 0.2), "add up to 0.9"),
        (group("MGL", *[0.1] * 19, members=[f"m{n}" for n in range(20)]), "the limit"),
    ],
)
def test_faults_are_named_at_their_place(definition, words):
    with pytest.raises(BnetError, match=words) as caught:
        load(*BASICS, definition)
    assert caught.value.diagnostics[0].span.line > len(BASICS)
