"""Event trees and split models, against a plain interpreter, closed forms and SCRAM's answers."""

import json
import pickle

import pytest

import bnet
from bnet.editor.view.session import WatchedFile
from bnet.errors import BnetError, QueryError, TooLarge
from tests.logic.open_psa_text import (
    Interpreter,
    basic,
    end,
    events,
    fork,
    gate,
    random_plant,
    tree,
    xml,
)

pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")

START = xml("define-initiating-event", name="I", event_tree="T")
DATA = xml("model-data", basic("a", 0.1), basic("b", 0.2), xml("define-house-event", name="h"))
A, B = events("a", "b")


def load(*definitions, **params):
    return bnet.loads(xml("opsa-mef", *definitions, DATA), params, "xml")


def chances(network, names=None, **options):
    return {n: own["failed"] for n, own in bnet.query(network, names, **options).items()}


def formula(event):
    return xml("collect-formula", event)


def share(value):
    return xml("collect-expression", value)


def on_a(*failure):
    """Ends in A if `a` works, and otherwise in B after these instructions."""
    paths = {"up": [formula(xml("not", A)), end("A")], "down": [formula(A), *failure, end("B")]}
    return tree("T", fork("F", **paths))


@pytest.mark.parametrize("seed", range(30))
def test_random_trees_agree_with_a_walk_of_every_path(seed):
    text = random_plant(seed, fractions=seed % 3 == 0)
    reference, network = Interpreter(text), bnet.loads(text, format="xml")
    found, converted = chances(network), chances(bnet.loads(bnet.dumps(network)), network.sequences)
    weights = {f"{i}.{name}": own for i in "IJ" for name, own in reference.outcomes(i).items()}
    expected = dict.fromkeys(found, 0) | {n: reference.chance(own) for n, own in weights.items()}
    assert found == pytest.approx(expected) and converted == pytest.approx(expected)
    for name, sets in weights.items() if seed % 3 else ():
        cuts = bnet.cutsets(network, {name: "failed"}, top=99).cut_sets
        assert {frozenset(c.nodes) for c in cuts} == {
            s for s in sets if not any(t < s for t in sets)
        }


def test_the_public_trees(corpus):
    for name, answer in json.loads((corpus / "answers/eventtrees.json").read_text()).items():
        network = bnet.load(next((corpus / "eventtrees").glob(f"{name}.xml*")))
        assert chances(network) == pytest.approx(answer["sequences"], rel=1e-5, abs=0)


def test_the_paths_of_split_fractions_exclude_each_other_and_follow_parameters():
    p = xml("parameter", name="p")
    paths = {"up": [share(xml("sub", 1, p)), end("A")], "down": [share(p), end("B")]}
    network = load(
        START, tree("T", fork("F", **paths)), xml("define-parameter", 0.1, name="p"), p=0.3
    )
    for copy in (network, pickle.loads(pickle.dumps(network))):
        assert chances(copy) == pytest.approx({"A": 0.7, "B": 0.3})
    assert chances(network, "A", given="B=failed") == {"A": 0}
    assert bnet.cutsets(network, "B=failed").failures == {"F": "down"}


@pytest.mark.parametrize("success", [share(1), ""])
def test_fractions_that_overlap_are_never_taken_for_exclusive(success):
    def model(last):
        rest = fork("G", up=[share(0.5), end("A")], down=[share(0.5), end("C")])
        paths = {"up": [success, rest], "down": [share(0.1), end(last)]}
        return load(START, tree("T", fork("F", **paths), sequences="ABC"))

    assert chances(model("B")) == pytest.approx({"A": 0.5, "C": 0.5, "B": 0.1})
    assert chances(model("A"), ["B", "C"]) == pytest.approx({"B": 0, "C": 0.5})
    with pytest.raises(QueryError, match="overlap"):
        chances(model("A"), "A")


@pytest.mark.parametrize("item", [xml("basic-event", name="b"), xml("parameter", name="p")])
def test_an_initiating_event_may_collect_its_own_chance(item):
    start = xml("define-initiating-event", item, name="I", event_tree="T")
    network = load(start, on_a(share(0.5)), xml("define-parameter", 0.2, name="p"))
    assert chances(network) == pytest.approx({"A": 0.18, "B": 0.01})


def test_a_sequence_keeps_its_name_and_a_tree_needs_no_initiating_event():
    network = load(on_a(formula(events("B")[0])), xml("model-data", basic("B", 0.5)))
    assert chances(network, ["B", "B.event"]) == pytest.approx({"B": 0.05, "B.event": 0.5})


def test_the_work_follows_the_file_and_not_the_number_of_paths():
    steps = [
        fork("F", up=[share(0.9), onward], down=[share(0.09), onward])
        for onward in [*[xml("branch", name=f"b{n + 1}") for n in range(199)], end("A")]
    ]
    named = [xml("define-branch", step, name=f"b{n}") for n, step in enumerate(steps)]
    network = load(START, tree("T", xml("branch", name="b0"), more=named))
    assert chances(network) == pytest.approx({"A": 0.99**200})


def test_rules_that_multiply_are_refused():
    rules = [xml("define-rule", xml("rule", name=n + 1) * 2, name=n) for n in range(40)]
    with pytest.raises(TooLarge, match="200,000 steps"):
        load(START, on_a(xml("rule", name=0)), *rules, xml("define-rule", xml("block"), name=40))


TRUE = xml("constant", value="true")
CALL = xml("extern-function", name="f")
TIMED = basic("c", xml("exponential", 1e-5, xml("system-mission-time")))
PHASE = xml("define-phase", xml("set-house-event", TRUE, name="h"), name="P", time_fraction=1)
C = formula(events("c")[0])


@pytest.mark.parametrize(
    ("instruction", "definition", "words"),
    [
        (xml("set-gate", B, name="g"), "", "<set-gate>"),
        (xml("set-parameter", 1, name="p"), "", "<set-parameter>"),
        (xml("set-house-event", TRUE, name="h", direction="both"), "", "direction"),
        (xml("if", xml("gt", 2, 1), formula(B)), "", "<gt> in the test"),
        (share(3), "", "only probabilities"),
        (share(CALL), xml("define-extern-function", name="f"), "external functions"),
        (C, basic("c", xml("periodic-test", *[1] * 11)), "11 arguments"),
        (C, basic("c", xml("sin", xml("system-mission-time"))), "only of a plain number"),
        (
            C,
            basic("c", xml("parameter", name="p"))
            + xml("define-parameter", xml("parameter", name="q"), name="p")
            + xml("define-parameter", CALL, name="q"),
            "external functions",
        ),
        (C, TIMED + xml("define-alignment", PHASE, name="M"), "mission phases"),
        (formula(events("h")[0]), xml("define-alignment", PHASE, name="M"), "mission phases"),
        (formula(B), xml("define-substitution", xml("hypothesis", B)), "substitutions"),
    ],
)
def test_what_is_not_read_blocks_only_the_questions_that_it_bears_on(
    instruction, definition, words
):
    with pytest.warns(bnet.Note, match=words):
        network = load(START, on_a(instruction), definition)
    assert chances(network, "A") == pytest.approx({"A": 0.9})
    for ask in (bnet.query, lambda own: bnet.cutsets(own, "B=failed")):
        with pytest.raises(QueryError, match=words) as caught:
            ask(network)
        assert caught.value.diagnostics[0].span.line > 1


def link(name):
    return xml("event-tree", name=name)


@pytest.mark.parametrize(
    ("definitions", "words"),
    [
        ([], "event tree `T` is not defined"),
        ([xml("define-event-tree", name="T")], "needs one <initial-state>"),
        ([on_a(), on_a()], "`T` is defined twice"),
        ([tree("T", end("Z"))], "sequence `Z` is not defined"),
        ([tree("T", fork("Z", up=[end("A")]))], "functional event `Z` is not defined"),
        ([tree("T", fork("F", **{"up": [end("A")], "up ": [end("B")]}))], "state `up` twice"),
        ([tree("T", formula(A))], "must end in"),
        ([on_a(link("T"))], "only a sequence can link"),
        ([on_a(xml("set-house-event", TRUE, name="a"))], "house event `a` is not defined"),
        ([on_a(xml("collect"))], "not an instruction"),
        (
            [on_a(xml("rule", name="R")), xml("define-rule", xml("rule", name="R"), name="R")],
            "themselves",
        ),
        ([tree("T", end("L"), more=[xml("define-sequence", link("T"), name="L")])], "T -> T"),
    ],
)
def test_faults_are_named(definitions, words):
    with pytest.raises(BnetError, match=words):
        load(START, *definitions)


TOP = xml("define-fault-tree", gate("Top", xml("or", A, B)), name="F")


def saved(path, *definitions):
    path.parent.mkdir(exist_ok=True)
    path.write_text(xml("opsa-mef", *definitions))
    return path


def test_more_files_join_a_model_in_every_command(tmp_path, cli):
    top, data = saved(tmp_path / "top.xml", TOP), saved(tmp_path / "data.xml", DATA)
    assert chances(bnet.load(top, with_files=data), "Top") == pytest.approx({"Top": 0.28})
    assert "0.2800" in cli("query", top, "Top", "--with", data, top, data).out
    assert cli("check", top, "--with", data).code == 0
    cli("convert", top, tmp_path / "whole.bn", "--with", data)
    assert "0.2800" in cli("query", tmp_path / "whole.bn", "Top").out
    assert "only an Open-PSA model" in cli("query", tmp_path / "whole.bn", "--with", data).err


@pytest.mark.parametrize(
    "include",
    [
        '<include file="data/first.xml"/>',
        '<xi:include href="data/first.xml" xpointer="xpointer(/opsa-mef/*)"/>',
    ],
)
def test_included_files_are_read_watched_and_blamed(tmp_path, include):
    top = saved(tmp_path / "top.xml", TOP, include)
    saved(
        tmp_path / "data/first.xml",
        xml("include", file="last.xml"),
        xml("include", file="../top.xml"),
    )
    last = saved(tmp_path / "data/last.xml", DATA)
    watched = WatchedFile(str(top))
    assert chances(watched.network, "Top") == pytest.approx({"Top": 0.28})
    saved(last, basic("a", 0.1), basic("b", 7))
    watched.reload()
    (fault,) = watched.fault.diagnostics
    assert (fault.file, fault.span.line) == (str(last.resolve()), 2)


@pytest.mark.parametrize(
    ("include", "words"),
    [
        (xml("include", file="../outside.xml"), "outside the model's folder"),
        (xml("include", file="link.xml"), "outside the model's folder"),
        (xml("include", file="none.xml"), "there is no file"),
        (xml("model-data", xml("include", file="top.xml")), "in this model already"),
        (xml("include", href="top.xml", parse="text"), "a part of a file"),
    ],
)
def test_includes_that_are_refused(tmp_path, include, words):
    top = saved(tmp_path / "model/top.xml", TOP, include)
    (top.parent / "link.xml").symlink_to(saved(tmp_path / "outside.xml", DATA))
    with pytest.raises(BnetError, match=words):
        bnet.load(top)


def test_a_text_includes_only_from_a_folder_that_is_named(tmp_path):
    saved(tmp_path / "data.xml", DATA)
    text = xml("opsa-mef", TOP, xml("include", file="data.xml"))
    assert chances(bnet.loads(text, format="xml", folder=tmp_path), "a") == {"a": 0.1}
    with pytest.raises(BnetError, match="nowhere to look"):
        bnet.loads(text, format="xml")
