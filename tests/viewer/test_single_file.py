"""The page as one file: it answers as the library does, or is refused when it is written."""

import json
import random

import numpy as np
import pytest

import bnet
from tests.decisions.diagrams import random_diagram
from tests.reference import awkward_network
from tests.viewer.browsing import box, expect, findings, row, status, type_in, value

ASK = """async ([findings, values]) => {
  const { backend } = await import("page/offline.js");
  const { board, about } = backend.answer({ findings: [], parameters: [] });
  const parameters = about.parameters.filter(({ name }) => name in values)
    .map(({ name, written }) => [name, values[name], written]);
  const { beliefs, evidence, problems, strategy, early } = backend.answer({ findings, parameters });
  const names = board.boxes.flatMap((box) => box.members.map(([name]) => name));
  return JSON.stringify({ names, beliefs, evidence, problems, strategy, early });
}"""

GATES = """
param p = 0.2
param rate = 1e-3
param third = 1/3
param half = p / 2
node A (y, n) ~ p, rest
node B (y, n) ~ 1 - exp(-rate * 100), rest
node C (x, y, z, never) ~ third, third, third * 2 - 1/3, rest
node D (y, n) ~ noisy_or(A = y: half, B = y: logistic(log(p)), leak: sqrt(rate) ^ 3)
node F (y, n) ~ min(abs(p - 2), 1) * max(floor(-p), -3) ^ 2 * (1 - rate) ^ 1e4 / 3 ^ p, rest
node E (y, n) when D = y or C = never
"""


def ask(page, entries, values=None):
    return json.loads(page.evaluate(ASK, [entries, values or {}]))


def agree(page, network, given, values=None, entries=(), **options):
    reply = ask(page, [*[["given", *finding] for finding in given.items()], *entries], values)
    assert not reply["problems"]
    expected = bnet.query(network.with_parameters(values or {}), None, given, **options)
    for name, belief in zip(reply["names"], reply["beliefs"], strict=True):
        np.testing.assert_allclose(belief, expected[name].probabilities, rtol=1e-9, atol=1e-300)
    assert reply["evidence"]["log10"] == pytest.approx(expected.log10_evidence, abs=1e-9)


@pytest.mark.parametrize("name", ["alarm", "hepar2", "pathfinder"])
def test_it_agrees_on_public_networks(page, sent, public, name):
    sent(network := public(name))
    cases, chance = bnet.sample(network, 5, seed=1), random.Random(1)
    for case in range(5):
        observed = chance.sample(list(network.nodes), 6 * case)
        agree(page, network, {node: str(cases[node][case]) for node in observed})


def test_1070_tosses_do_not_underflow(page, sent, example):
    sent(network := example("coin", n=1071))
    tosses = random.Random(1).sample("H" * 675 + "T" * 395, 1070)
    given = {f"Toss[{n}]": toss for n, toss in enumerate(tosses, 1)}
    agree(page, network, given)
    agree(page, network, given, {"heads": "0.76"})
    odds = np.exp(675 * np.log(1.5) + 395 * np.log(0.5))
    fair = ask(page, [["given", *finding] for finding in given.items()])["beliefs"][0][0]
    assert fair == pytest.approx(1 / (1 + odds), abs=1e-9)


def test_sliders_move_formulas_and_gates_and_keep_zeros_exact(page, sent):
    sent(network := bnet.loads(GATES))
    for values in ({}, {"p": "70%"}, {"rate": "1e-30", "half": "0"}, {"p": "1", "third": "0.3"}):
        agree(page, network, {"E": "y", "B": "y"}, values)
    assert (
        "probability 0" in ask(page, [["given", "C", "never"]], {"p": "0.3"})["problems"][0]["text"]
    )
    for bad in ("1.5", "0", "one"):
        assert ask(page, [], {"p": bad})["problems"][0]["parameters"] == ["p"]


@pytest.mark.parametrize("name", ["plant", "losses", "pedigree", "diagnosis"])
@pytest.mark.filterwarnings("ignore::bnet.Note")
def test_it_agrees_on_the_examples_with_every_slider_moved(page, sent, example, name):
    sent(network := example(name))
    sliders = page.locator(".parameter label").all_text_contents()
    values = {slider: repr(0.9 * network.parameters[slider]) for slider in sliders}
    last = network.nodes[network.order[-1]]
    agree(page, network, {last.name: last.states[0]}, values)


def test_interventions_likelihoods_and_events_can_be_lifted(page, sent):
    network = bnet.loads(GATES)
    sent(network, "A = y or B = y", do="D=y", likelihood={"B": [0.2, 3]})
    findings(page).to_have_count(3)
    value(page, "E", "y").to_have_text("100%")
    agree(page, network, {"D": "y"}, {"p": "0.4"})
    weights = ["likelihood", "B", [["y", 0.2], ["n", 3]]]
    agree(
        page, network, {}, entries=[["do", "D", "n"], weights], do="D=n", likelihood={"B": [0.2, 3]}
    )
    either = 1 - 0.8 * np.exp(-0.1)
    assert ask(page, [["event", "", "A = y or B = y"]])["beliefs"][0][0] == pytest.approx(
        0.2 / either
    )


def agree_on_advice(page, network, given, values=None):
    reply = ask(page, [["given", *finding] for finding in given.items()], values)
    network = network.with_parameters(values or {})
    try:
        best = bnet.decide(network, given)
    except bnet.EvidenceError as error:
        assert f"`{reply['early']['decision']}`, which is still open" in error.text
        return
    except bnet.ImpossibleEvidence:
        assert reply["problems"]
        return
    assert reply["strategy"]["worth"] == pytest.approx(best.expected_utility, rel=1e-11, abs=1e-12)
    expected = [(name, row) for name, rows in best.policies.items() for row in rows]
    rows = reply["strategy"]["rows"]
    if any(row["ties"] for row in rows) or any(row.ties for _, row in expected):
        return  # either of two strategies may be shown
    found = {(row["decision"], frozenset(map(tuple, row["given"]))): row for row in rows}
    assert len(found) == len(expected)
    for name, (situation, chance, choice, options, _) in expected:
        own = found[name, frozenset(situation.items())]
        assert (own["choice"], own["probability"]) == (choice, pytest.approx(chance))
        assert dict(own["options"]) == pytest.approx(options)
    beliefs = bnet.query(network, None, given)
    for name, belief in zip(reply["names"], reply["beliefs"], strict=True):
        wanted = best.utilities.get(name)
        if wanted is None:
            assert belief == pytest.approx(list(beliefs[name].values()))
        else:
            assert belief["mean"] == pytest.approx(wanted)
    assert reply["evidence"]["log10"] == pytest.approx(beliefs.log10_evidence, abs=1e-9)


@pytest.mark.filterwarnings("ignore::bnet.Note")
def test_it_advises_as_decide_does_on_random_diagrams(page, sent):
    for seed in range(8):
        sent(network := random_diagram(seed))
        agree_on_advice(page, network, {})
        for node in network.nodes.values():
            if node.states:
                agree_on_advice(page, network, {node.name: node.states[-1]})


@pytest.mark.filterwarnings("ignore::bnet.Note")
def test_its_advice_follows_sliders_in_tables_and_utilities(page, sent, example):
    sent(network := example("cohort", years=8))
    for values in ({}, {"wtp": "2000"}, {"wtp": "9e4", "prev": "1/3", "cTx": "100"}):
        agree_on_advice(page, network, {}, values)
    agree_on_advice(page, network, {"Strategy": "two", "Treated": "yes"}, {"discount": "0"})
    sent(
        network := bnet.loads(
            "param gain = 3\nnode N[1..3] (0, 1) ~ 0.4, rest\ndecision D (2, 1) given N[1]\n"
            "utility U = gain * max(sum(N) - 1, 0) * (D = 2) - 2 * (D = 2)\nutility Base = gain"
        )
    )
    agree_on_advice(page, network, {}, {"gain": "2.5"})
    expect(box(page, "U")).not_to_contain_text("3 *")


@pytest.mark.filterwarnings("ignore::bnet.Note")
def test_a_tie_goes_to_the_simpler_advice_and_a_small_gain_is_no_tie(page, sent):
    sent(
        bnet.loads(
            "node Sky (wet, dry) ~ uniform\nnode Rich (y, n) ~ 0.3, rest\n"
            "decision Coat (off, on) given Sky\n"
            "utility Dry = 1e15 + (Coat = on and Sky = wet)\nutility Wealth = 1e15 * (Rich = y)"
        )
    )
    expect(page.locator("#strategy .link")).to_have_text(["Coat = on"])
    row(page, "Sky", "dry").click()
    expect(page.locator("#strategy .link")).to_have_text(["Coat = off or on (a tie)"])


def test_a_reader_clicks_slides_and_meets_a_clash(page, sent, example):
    sent(example("screening"))
    row(page, "Test", "positive").click()
    type_in(page, "Value of prevalence", "30%")
    value(page, "Condition", "present").to_have_text("89.1%")
    box(page, "Condition").locator(".name").click()
    cells = expect(page.locator("#table td"))
    cells.to_have_text(["0.3", "0.7"])
    page.click("#undo")
    cells.to_have_text(["0.01", "0.99"])
    page.click("#redo")
    page.get_by_label("Pin Condition").click()
    bits = (
        bnet.next_test(example("screening", prevalence=0.3), "Condition", "Test=positive")
        .ranking[0]
        .bits
    )
    expect(page.locator("#advice li")).to_have_text([f"Retest{bits:#.4g} bits"])
    expect(page.locator("#command-section")).to_be_hidden()

    sent(example("fault_tree"), ["Power=lost", "Pump[1]=ok"])
    row(page, "Cooling", "ok").click()
    status(page, "old")
    expect(page.locator("#findings .culprit > span")).to_have_text(["Cooling = ok", "Power = lost"])


def test_names_stay_text(page, sent):
    network = awkward_network()
    sent(network)
    page.click("#search")
    assert page.locator("#finder .link").all_text_contents() == list(network.nodes)
    assert page.title() == network.title and not page.locator("body script, body img").count()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("node X ~ normal(0, sd: 1)", "`X` is Gaussian"),
        ("node A (y, n) ~ ?", "`A` has no numbers yet"),
        (
            "decision D[0] (y, n)\ndecision D[t in 1..30] (y, n) given D[t-1]\n"
            "utility U = (D[30] = y)",
            "cannot hold this model",
        ),
        (
            "node X (a, b) ~ uniform\nnode Y (a, b) ~ uniform\n"
            "node Both (y, n) when X = a and Y = a\n"
            "decision D (a, b) given X\ndecision E (a, b)\nutility U = (E = a and Y = a)",
            "under some findings, no path orders the decisions",
        ),
    ],
)
def test_what_it_cannot_hold_is_refused(cli, model, tmp_path, text, reason):
    result = cli("draw", model(text), "-o", tmp_path / "page.html")
    assert result.code and reason in result.err and not (tmp_path / "page.html").exists()


def test_a_plan_too_large_is_refused(public):
    with pytest.raises(bnet.TooLarge, match="cannot hold this model"):
        bnet.draw(public("munin1")).render("html")


def test_a_parameter_of_a_named_distribution_is_fixed_with_a_note(page, sent):
    network = bnet.loads(
        "param p = 0.5\nparam q = 0.1\nnode K (0..2) ~ binomial(2, p)\nnode A (y, n) ~ q, rest"
    )
    with pytest.warns(bnet.Note, match="no slider for p"):
        sent(network)
    expect(page.locator(".parameter label")).to_have_text(["q"])
    expect(page.locator("#about")).to_contain_text("p = 0.5")
