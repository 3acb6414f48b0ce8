"""Queries, importance and cut sets against enumeration, closed forms and SCRAM's answers."""

import json
import math
import random
import subprocess
import threading
from itertools import combinations, product

import numpy as np
import pytest

import bnet
from bnet import logic
from bnet.errors import QueryError, TooLarge
from bnet.inference import run, splitting
from bnet.logic import bdd


class Tree:
    """Random gates as text, with the truth of each in every outcome of the basic events."""

    def __init__(self, seed, negation=False):
        rng = random.Random(seed)
        count = rng.choice([4, 8, 13])
        pool = rng.choice([[0.01], [0.5, 0.1, 0.01, 1e-30], [rng.random() for _ in range(20)]])
        self.chances = {f"E{n}": rng.choice(pool) for n in range(count)}
        outcomes = np.array(list(product([False, True], repeat=count))).T
        self.truth = dict(zip(self.chances, outcomes))
        own = np.array(list(self.chances.values()))[:, None]
        self.weights = np.where(outcomes, own, 1 - own).prod(0)
        lines = [f"node {name} (failed, ok) ~ {p!r}, rest" for name, p in self.chances.items()]
        for gate in range(rng.choice([3, 10, 25])):
            inputs = rng.sample(list(self.truth), rng.randint(2, 4))
            inputs[0] = inputs[0] if f"G{gate - 1}" not in self.truth else f"G{gate - 1}"
            signs = [negation and rng.random() < 0.2 for _ in inputs]
            least = rng.choice([1, 1, 2, len(inputs)])
            parts = ", ".join(f"{'not ' * no}{name} = failed" for name, no in zip(inputs, signs))
            lines.append(f"node G{gate} (failed, ok) when count({parts}) >= {least}")
            held = sum((self.truth[name] ^ no).astype(int) for name, no in zip(inputs, signs))
            self.truth[f"G{gate}"] = held >= least
        self.top, self.network = f"G{gate}", bnet.loads("\n".join(lines))

    def chance(self, event, given=True):
        return self.weights[event & given].sum() / self.weights[np.ones_like(event) & given].sum()

    def cut_sets(self):
        top, names = self.truth[self.top], list(self.chances)
        bits, minimal = [1 << n for n in reversed(range(len(names)))], []
        rows = np.flatnonzero(top)
        while len(rows):  # a set comes before those that hold it
            minimal.append(rows[0])
            rows = rows[rows & rows[0] != rows[0]]
        return [tuple(name for name, bit in zip(names, bits) if row & bit) for row in minimal]


@pytest.fixture(params=["default", "rewriting", "diagrams"])
def method(request):
    if request.param != "default":
        request.getfixturevalue(request.param)


@pytest.mark.parametrize("seed", range(25))
def test_posteriors_given_a_gate_agree_with_enumeration(seed, method):
    tree = Tree(seed, negation=True)
    top = tree.truth[tree.top]
    found = bnet.query(tree.network, tree.top)[tree.top]["failed"]
    assert found == pytest.approx(tree.chance(top), rel=1e-10, abs=0)
    for state, given in (("failed", top), ("ok", ~top)):
        if given.any():
            names = [*tree.chances, "G1"]
            for name, belief in bnet.query(tree.network, names, {tree.top: state}).items():
                expected = tree.chance(tree.truth[name], given)
                assert belief["failed"] == pytest.approx(expected, rel=1e-9, abs=1e-299)


@pytest.mark.parametrize("seed", range(120))
def test_cut_sets_agree_with_enumeration(seed):
    tree, top = Tree(seed, negation=seed >= 60), [1, 5, 1000][seed % 3]
    every = {cut: math.prod(tree.chances[name] for name in cut) for cut in tree.cut_sets()}
    found = bnet.cutsets(tree.network, f"{tree.top}=failed", top=top)
    expected = sorted(every.values(), reverse=True)[:top]
    assert [cut.probability for cut in found.cut_sets] == pytest.approx(expected, rel=1e-9, abs=0)
    assert len({cut.nodes for cut in found.cut_sets} & every.keys()) == len(expected)
    assert found.complete == (len(every) <= top)


@pytest.mark.parametrize("seed", range(20))
def test_importance_agrees_with_enumeration(seed, method):
    tree = Tree(seed, negation=seed % 2)
    top = tree.truth[tree.top]
    given = ~tree.truth["G0"] if seed % 4 > 1 else np.ones_like(top)
    if not (top & given).any():
        return
    names = [n for n in tree.chances if 0 < (tree.truth[n] & given).sum() < given.sum()]
    found = bnet.importance(
        tree.network, f"{tree.top}=failed", "G0=ok" if seed % 4 > 1 else None, among=names
    )
    whole = tree.chance(top, given)
    assert found.probability == pytest.approx(whole, rel=1e-10, abs=0)
    for entry in found.ranking:
        fails = tree.truth[entry.node]
        high, low = tree.chance(top, given & fails), tree.chance(top, given & ~fails)
        assert entry.birnbaum == pytest.approx(high - low, rel=1e-8, abs=1e-12 * whole)
        assert (
            entry.fussell_vesely == entry.criticality == pytest.approx(1 - low / whole, abs=1e-11)
        )
        assert entry.raw == pytest.approx(high / whole, rel=1e-9)
        assert entry.rrw == pytest.approx(whole / low if low else math.inf, rel=1e-9)
        assert entry.diagnostic == pytest.approx(tree.chance(fails, given & top), rel=1e-9)
    shares = [round(entry.fussell_vesely, 7) for entry in found.ranking]
    assert shares == sorted(shares, reverse=True)


def test_a_diagram_keeps_tiny_probabilities_and_dependent_inputs_right(diagrams):
    text = """param p = 1e-200
    node X[1..5] (failed, ok) ~ p, rest
    node G[i in 1..4] (failed, ok) when X[i] = failed and X[i+1] = failed
    node Top (failed, ok) when count(G = failed) >= 1 and count(X = failed) >= 2
    node Alarm (on, off) ~ noisy_or(Top = failed: 0.5)"""
    network = bnet.loads(text)
    found = bnet.query(network, ["X[1]", "X[2]"], "Top=failed")
    assert (found["X[1]"]["failed"], found["X[2]"]["failed"]) == pytest.approx((0.25, 0.5))
    assert found.log10_evidence == pytest.approx(math.log10(4) - 400)
    assert any(diagrams)
    # Of the 32 outcomes, 13 have no two neighbours that fail.
    even = network.with_parameters({"p": 0.5})
    assert bnet.query(even, "Alarm")["Alarm"]["on"] == pytest.approx(19 / 64)
    tied = text.replace("~ p, rest", "~ Rate, rest\nnode Rate (0, 0.5) ~ uniform")
    assert bnet.query(bnet.loads(tied), "Top")["Top"]["failed"] == pytest.approx(19 / 64)


def model(gate, a="0.1", b="0.2", more=""):
    return bnet.loads(
        f"node A (failed, ok) ~ {a}, rest\nnode B (failed, ok) ~ {b}, rest\n"
        f"node C (failed, ok) ~ 0.3, rest\nnode Top (failed, ok) when {gate}\n{more}"
    )


def listed(network, target="Top=failed", **options):
    return [cut.nodes for cut in bnet.cutsets(network, target, **options).cut_sets]


def test_an_event_that_never_happens_still_has_an_importance_but_no_cut_set():
    network = model("A = failed or B = failed and C = failed", a="0", b="1")
    by_node = {entry.node: entry for entry in bnet.importance(network, "Top=failed").ranking}
    assert by_node["A"][2:] == pytest.approx((0, 0.7, 0, 0, 1 / 0.3, 1, 0))
    assert by_node["B"][2:] == pytest.approx((1, 0.3, 1, 1, 1, math.inf, 1))
    assert listed(network) == [("B", "C")]


def test_probabilities_below_the_range_of_floats_keep_their_logarithms():
    network = model("A = failed and B = failed", a="1e-200", b="1e-200")
    (cut,) = bnet.cutsets(network, "Top=failed").cut_sets
    assert cut.probability > 0 and cut.log10_probability == pytest.approx(-400)
    entry = bnet.importance(network, "Top=failed").ranking[0]
    assert (entry.birnbaum, entry.raw) == pytest.approx((1e-200, 1e200), rel=1e-9, abs=0)


@pytest.mark.parametrize(("state", "sign"), [("failed", 1), ("ok", -1)])
def test_an_event_that_hardly_matters_is_not_given_as_irrelevant(state, sign):
    gate = "Both = failed or A = failed or A = failed and D = failed"
    more = f"node Both (failed, ok) when B = failed and C = {state}\nnode D (failed, ok) ~ uniform"
    network = model(gate, b="1e-40", more=more)
    found = {entry.node: entry for entry in bnet.importance(network).ranking}
    assert found["C"].birnbaum == pytest.approx(sign * 0.9e-40, rel=1e-12, abs=0)
    assert found["C"].fussell_vesely == pytest.approx(sign * 2.7e-40, rel=1e-12, abs=0)
    assert found["D"].birnbaum == 0
    found = {entry.node: entry for entry in bnet.importance(network, max_operations=1e6).ranking}
    assert found["C"].birnbaum == pytest.approx(sign * 0.9e-40, rel=1e-12, abs=0)


def test_faint_events_that_stand_side_by_side_share_one_query():
    more = "node X[1..300] (failed, ok) ~ 1%, rest\nnode Y (failed, ok) ~ 50%, rest"
    gate = "A = failed or B = failed and any(X = failed, Y = failed)"
    found = bnet.importance(model(gate, b="1e-40", more=more), max_operations=1e10)
    birnbaum = {entry.node: entry.birnbaum / 0.9e-40 for entry in found.ranking}
    assert birnbaum["X[1]"] == birnbaum["X[300]"] == pytest.approx(0.5 * 0.99**299)
    assert birnbaum["Y"] == pytest.approx(0.99**300)


def test_all_gates_of_a_wide_tree_are_asked_apart_or_refused(monkeypatch):
    monkeypatch.setattr(splitting, "_WORTH_SPLITTING", 0)
    monkeypatch.setattr(splitting, "_PLANNING_PER_TABLE", -1e3)
    monkeypatch.setattr(splitting, "_FEW_GATES", 1)
    tree = Tree(5, negation=True)
    top = tree.truth[tree.top]
    state, given = ("failed", top) if top.any() else ("ok", ~top)
    monkeypatch.setattr(run, "quick_plan", lambda _: None)
    for name, belief in bnet.query(tree.network, None, {tree.top: state}).items():
        expected = tree.chance(tree.truth[name], given)
        assert belief["failed"] == pytest.approx(expected, rel=1e-9, abs=1e-299)
    with pytest.raises(TooLarge, match="name the nodes"):
        bnet.query(tree.network, None, {tree.top: state}, max_operations=1)


def test_failure_is_the_state_that_the_gates_ask_for():
    more = """node Power (on, lost) ~ 0.95, rest
    node Load (low, high, extreme) ~ 0.6, 0.3, 0.1
    node Flow (ok, low) when A = ok and B = ok"""
    network = model("Power = lost or Flow = low and Load != low", more=more)
    found = bnet.cutsets(network, "Top=failed")
    assert [cut[:2] for cut in found.cut_sets] == [
        (("B", "Load"), pytest.approx(0.08)),
        (("Power",), pytest.approx(0.05)),
        (("A", "Load"), pytest.approx(0.04)),
    ]
    states = {"A": "failed", "B": "failed", "Power": "lost", "Load": "high|extreme"}
    assert found.failures == states
    assert {e.node: e.state for e in bnet.importance(network, "Top=failed").ranking} == states


def test_importance_reaches_through_noisy_gates():
    more = "node Pump (failed, ok) ~ noisy_or(A = failed: 0.5, leak: 0.1)"
    found = bnet.importance(model("Pump = failed and B = failed", more=more), "Top=failed")
    birnbaum = {entry.node: entry.birnbaum for entry in found.ranking}
    assert birnbaum == pytest.approx({"A": 0.45 * 0.2, "B": 0.145, "Pump": 0.2})


def test_known_events_and_interventions_leave_the_cut_sets(example):
    network = example("fault_tree")
    expected = [("Pump[2]",), ("Pump[3]",), ("Power",)]
    assert listed(network, "Cooling=lost", given="Pump[1]=failed") == expected
    assert listed(network, "Cooling=lost", do="Flow=ok") == [("Power",)]
    assert listed(network, "Cooling=lost", do="Flow=low") == [()]
    assert listed(network, "Cooling=lost", do=["Flow=ok", "Power=on"]) == []


@pytest.mark.parametrize(
    ("gate", "options", "reason"),
    [
        ("Load = high or Load = low and A = failed", {}, "several kinds of failure of `Load`"),
        ("M * N + N > 1", {}, "no arithmetic"),
        ("A = failed or Pump = failed", {}, "`Pump` is neither"),
        ("A = failed or B = failed", {"given": "Top=failed"}, "only the states of basic events"),
        ("A = failed or B = failed", {"top": 0}, "1 or more"),
    ],
)
def test_cut_sets_are_refused_with_the_reason(gate, options, reason):
    more = """node Pump (failed, ok) ~ noisy_or(C = failed: 0.5)
    node Load (low, fair, high) ~ uniform
    node M (0, 1) ~ uniform
    node N (0, 1) ~ uniform"""
    with pytest.raises(QueryError, match=reason):
        bnet.cutsets(model(gate, more=more), "Top=failed", **options)


@pytest.mark.parametrize(
    ("gate", "expected"),
    [
        ("A = failed and not B = failed or B = failed and C = failed", [("A",), ("B", "C")]),
        ("A = failed and B = ok", [("A",)]),
        ("count(A = failed, B = failed, C = failed) = 2", [("B", "C"), ("A", "C"), ("A", "B")]),
        ("A = failed and (A = ok or B = failed) and (B = ok or C = failed)", [("A", "B", "C")]),
        (
            "A = failed and not Power = lost or B = failed and Power = lost",
            [("A",), ("B", "Power")],
        ),
        ("not A = failed", [()]),
    ],
)
def test_with_negation_a_set_causes_the_target_when_nothing_else_fails(gate, expected):
    assert listed(model(gate, more="node Power (on, lost) ~ 0.95, rest")) == expected


def test_the_result_says_what_negation_means():
    found = bnet.cutsets(model("A = failed and not B = failed"))
    assert not found.coherent and "if no other event fails" in found._repr_html_()
    assert bnet.cutsets(model("A = failed")).coherent
    with pytest.warns(bnet.Note, match="sure to fail: B"):
        bnet.cutsets(model("A = failed and not B = failed", b="1"))


@pytest.mark.parametrize("seed", range(10))
def test_a_table_of_zeros_and_ones_is_a_gate(seed):
    rng, outcomes = random.Random(seed), list(product(["failed", "ok"], repeat=3))
    ends = {outcome: rng.randrange(3) for outcome in outcomes}
    rows = [f"{', '.join(o)}: {', '.join(str(int(ends[o] == n)) for n in range(3))}" for o in ends]
    table = "node End (x, y, z) given A, B, C {\n" + "\n".join(rows) + "\n}"
    sets = [{n for n, s in zip("ABC", o) if s == "failed"} for o in outcomes if ends[o] == 1]
    network = model("End = y and (A = failed or A = ok)", more=table)
    expected = sorted(tuple(sorted(s)) for s in sets if not any(t < s for t in sets))
    assert sorted(listed(network)) == sorted(listed(network, "End=y")) == expected


def test_without_numbers_the_smallest_sets_come_first():
    network = model("B = failed and C = failed or D = failed", more="node D (failed, ok) ~ ?")
    found = bnet.cutsets(network)
    assert [cut[:2] for cut in found.cut_sets] == [
        (("D",), None),
        (("B", "C"), pytest.approx(0.06)),
    ]
    assert found.ranked_by == "size" and listed(network, top=1) == [("D",)]


def test_the_likeliest_of_astronomically_many_cut_sets():
    text = "node X[i in 1..1500] (failed, ok) ~ 1 / (i + 1), rest\n"
    network = bnet.loads(text + "node Top (failed, ok) when count(X = failed) >= 6")
    expected = sorted(combinations(range(1, 13), 6), key=lambda c: math.prod(i + 1 for i in c))
    assert listed(network, top=4) == [tuple(f"X[{i}]" for i in cut) for cut in expected[:4]]
    with pytest.raises(TooLarge, match="outgrown"):
        listed(network, top=10**6, max_operations=1e7)


def test_the_target_is_the_top_gate_unless_there_are_several():
    assert bnet.importance(model("A = failed")).target == "Top=failed"
    with pytest.raises(QueryError, match="2 top gates"):
        bnet.cutsets(model("A = failed", more="node Other (y, n) when B = failed"))


def test_the_commands(cli, networks):
    words = [networks / "fault_tree.bn", "Cooling=lost"]
    first = cli("cutsets", *words, "--json").json()["cut_sets"][0]
    assert (first["nodes"], first["probability"]) == (["Power"], 0.001)
    first = cli("importance", *words, "--json").json()["ranking"][0]
    assert (first["node"], first["birnbaum"]) == ("Power", pytest.approx(1 - 0.000298))
    assert "Pump[1] & Pump[2],2," in cli("cutsets", *words, "--csv").out


def test_the_public_trees(corpus):
    answers = json.loads((corpus / "answers/faulttrees.json").read_text())
    for name in answers.keys() - {"das9701", "nus9601"}:  # the benchmark has those
        network = bnet.load(next((corpus / "faulttrees").glob(f"{name}.xml*")))
        answer = answers[name]
        top = answer["top"]
        assert bnet.query(network, top)[top]["failed"] == pytest.approx(
            answer["probability"], 1e-5, 0
        )
        if "importance" in answer:
            ranking = {
                e.node: e._asdict() for e in bnet.importance(network, {top: "failed"}).ranking
            }
            for node, measures in answer["importance"].items():
                assert {key: ranking[node][key] for key in measures} == pytest.approx(
                    measures, 1e-5
                )
            found = bnet.cutsets(network, {top: "failed"}, top=500).cut_sets
            expected = answer["likeliest_cut_sets"]
            assert [cut.probability for cut in found[:15]] == pytest.approx(expected, 1e-5, 0)
            assert len(found) == min(500, answer["minimal_cut_sets"])


@pytest.mark.parametrize("missed", [0.25, 1e-15])
def test_negative_findings_on_unrelated_causes_still_weigh_the_evidence(missed):
    network = bnet.loads(
        f"""node D[1..31] (yes, no) ~ rest, 1e-30
        node F[i in 1..30] (yes, no) ~ noisy_or(D[i] = yes: {1 - missed!r}, leak: 0.5)
        node Last (yes, no) ~ noisy_or(D[31] = yes: 0.5)"""
    )
    found = bnet.query(network, "Last", {f"F[{i}]": "no" for i in range(1, 31)})
    assert found["Last"]["yes"] == pytest.approx(0.5)
    assert found.log10_evidence == pytest.approx(30 * math.log10(missed / 2))


def test_findings_that_are_too_dear_are_refused_before_the_gates_below_are_lowered(monkeypatch):
    rng, lowered, lower = random.Random(0), [], logic.lower
    lines = ["node D[1..100] (y, n) ~ 1%, rest"]
    for finding in range(1, 201):
        causes = ", ".join(f"D[{d}] = y: 0.5" for d in rng.sample(range(1, 101), 15))
        lines.append(f"node F[{finding}] (y, n) ~ noisy_or({causes})")

    def counted(gates, *arguments, **options):
        lowered.append(len(gates))
        return lower(gates, *arguments, **options)

    monkeypatch.setattr(logic, "lower", counted)
    with pytest.raises(TooLarge):
        bnet.query(bnet.loads("\n".join(lines)), None, "F[1..40]=y", max_operations=1e6)
    assert lowered == [40]


def test_negative_findings_whose_product_underflows():
    network = bnet.loads(
        "node A (y, n) ~ 0.5, rest\nnode B (y, n) ~ 0.25, rest\n"
        "node F[1..400] (y, n) ~ noisy_or(A = y: 0.9, A = n: 0.9, B = y: 0.001, leak: 0.9)"
    )
    for count in (400, 3, 400):
        found = bnet.query(network, ["A", "B"], {f"F[{n + 1}]": "n" for n in range(count)})
        spared = 0.25 * 0.999**count
        assert found["A"]["y"] == pytest.approx(0.5)
        assert found["B"]["y"] == pytest.approx(spared / (spared + 0.75))
        assert found.log10_evidence == pytest.approx(math.log10(spared + 0.75) - 2 * count)


def test_an_interrupt_ends_the_process_that_builds_a_diagram(diagrams, monkeypatch):
    workers = []
    monkeypatch.setattr(bdd, "_MOST_NODES_HERE", 0)

    def started(*words, **options):
        workers.append(subprocess.Popen(*words, **options))
        return workers[-1]

    def interrupt(*_):
        raise KeyboardInterrupt

    network = model("A = failed and B = failed or B = ok and C = failed")
    with monkeypatch.context() as patch:
        patch.setattr(bdd, "Popen", started)
        patch.setattr(bdd.progress, "report", interrupt)
        with pytest.raises(KeyboardInterrupt):
            bnet.query(network, "Top")
    assert [worker.wait(10) is not None for worker in workers] == [True]
    assert bnet.query(network, "Top")["Top"]["failed"] == pytest.approx(0.1 * 0.2 + 0.8 * 0.3)


def test_after_a_diagram_that_failed_the_next_gets_a_process(diagrams, monkeypatch):
    gate = "A = failed and B = failed or B = ok and C = failed"
    monkeypatch.setattr(bdd, "_UNSPOILT", threading.Lock())
    monkeypatch.setattr("bnet.logic.bdd_worker.build", lambda **_: False)
    for _ in range(2):
        assert bnet.query(model(gate), "Top")["Top"]["failed"] == pytest.approx(0.26)
    assert diagrams == [False, True]
