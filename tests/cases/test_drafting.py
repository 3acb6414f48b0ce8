"""Drafts, against the graphs that made their cases and against enumeration."""

import itertools
import math
import random
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from pytest import approx

import bnet
from bnet.cases.drafting.known import Known
from bnet.cases.drafting.structure import open_arrows
from bnet.model import Network, Node, Pending

pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")

# A and B meet in C, which leads to D. E stands alone.
COLLIDER = """
node A (yes, no) ~ 0.4, rest
node B (yes, no) ~ 0.5, rest
node C (yes, no) ~ 0.1 + 0.4 * (A = yes) + 0.4 * (B = yes), rest
node D (yes, no) ~ 0.2 + 0.6 * (C = yes), rest
node E (yes, no) ~ 0.3, rest
"""
TRUE = {("A", "C"), ("B", "C"), ("C", "D")}


@pytest.fixture(scope="module")
def cases():
    drawn = bnet.sample(bnet.loads(COLLIDER), 4000, seed=1)
    return {name: list(map(str, column)) for name, column in drawn.items()}


def arrows(found):
    return {arrow[:2] for arrow in found.arrows}


def bic(cases, edges):
    total, count = 0.0, len(next(iter(cases.values())))
    for child, own in cases.items():
        parents = [cases[parent] for parent, other in edges if other == child]
        rows = list(zip(*parents)) or [()] * count
        sums = Counter(rows)
        total += sum(n * math.log(n / sums[row]) for (row, _), n in Counter(zip(rows, own)).items())
        total -= math.log(count) / 2 * math.prod(len({*x}) for x in parents) * (len({*own}) - 1)
    return total


def graphs_on(pairs):
    for sides in itertools.product((1, -1), repeat=len(pairs)):
        edges = [pair[::side] for pair, side in zip(pairs, sides)]
        if nx.is_directed_acyclic_graph(nx.DiGraph(edges)):
            yield set(edges)


def test_the_true_arrows_and_their_gains(cases):
    found = bnet.draft(cases)
    assert arrows(found) == TRUE and all(arrow.is_directed for arrow in found.arrows)
    assert found.bic == approx(bic(cases, TRUE), abs=0.1)  # its tables have a prior
    for parent, child, gain, _ in found.arrows:
        assert gain == approx(bic(cases, TRUE) - bic(cases, TRUE - {(parent, child)}))
    share = sum(c == d == "yes" for c, d in zip(cases["C"], cases["D"])) / cases["C"].count("yes")
    assert bnet.probability(found.network, "P(D = yes | C = yes)") == approx(share, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_no_graph_of_four_nodes_scores_better(seed):
    draws, columns = np.random.default_rng(seed), {}
    for name in "ABCD":
        pulls = sum(draws.normal(size=3)[own] for own in columns.values())
        columns[name] = np.digitize(pulls + draws.normal(size=300), [-0.5, 0.5])
    cases = {name: own.tolist() for name, own in columns.items()}
    pairs = list(itertools.combinations("ABCD", 2))
    subsets = [own for size in range(7) for own in itertools.combinations(pairs, size)]
    best = max(bic(cases, edges) for own in subsets for edges in graphs_on(own))
    assert bic(cases, arrows(bnet.draft(cases))) == approx(best)


@pytest.mark.parametrize("seed", range(150))
def test_an_arrow_is_marked_if_an_equivalent_graph_turns_it(seed):
    draws, names = random.Random(seed), "ABCDEF"
    edges = draws.sample(list(itertools.combinations(names, 2)), draws.randint(2, 8))
    forbidden = [edge[::-1] for edge in edges if draws.random() < 0.15]

    def colliders(own):
        meeting = [(a, b, c) for (a, c), (b, d) in itertools.permutations(own, 2) if c == d]
        return {(a, b, c) for a, b, c in meeting if not {(a, b), (b, a)} & {*own}}

    alike = [
        x for x in graphs_on(edges) if colliders(x) == colliders(edges) and not x & {*forbidden}
    ]
    network = Network([Node(name, ("y", "n"), (), Pending()) for name in names])
    parents = {name: [a for a, b in edges if b == name] for name in names}
    found = open_arrows(parents, network, Known(network, {}, (), forbidden))
    assert found == {edge for edge in edges if any(edge not in own for own in alike)}


def test_the_order_of_rows_and_columns_makes_no_difference(cases):
    cases = cases | {"D": [None if n % 7 == 0 else x for n, x in enumerate(cases["D"])]}
    turned = {name: cases[name][::-1] for name in reversed(cases)}
    assert bnet.dumps(bnet.draft(turned).network) == bnet.dumps(bnet.draft(cases).network)


def test_a_weight_is_so_many_rows(cases):
    counts = Counter(zip(*cases.values()))
    table = dict(zip(cases, map(list, zip(*counts)))) | {"n": list(counts.values())}
    assert bnet.dumps(bnet.draft(table, weight="n").network) == bnet.dumps(
        bnet.draft(cases).network
    )


def test_blanks_hide_no_arrow_and_make_none(cases):
    draws = random.Random(1)
    holed = {name: [x if draws.random() > 0.2 else "" for x in own] for name, own in cases.items()}
    assert arrows(bnet.draft(holed)) == TRUE


def test_what_is_known_comes_first(cases):
    tiered = arrows(bnet.draft(cases, tiers=["D", "C"]))
    assert ("D", "C") in tiered and not {("A", "C"), ("B", "C"), ("C", "D")} & tiered
    assert not any(child == "C" for _, child in arrows(bnet.draft(cases, forbid="*->C")))
    assert max(Counter(b for _, b in arrows(bnet.draft(cases, max_parents=1))).values()) == 1


def test_a_frame_s_titles_name_tiers_and_columns(cases):
    frame = pytest.importorskip("pandas").DataFrame(cases)
    found = bnet.draft(frame, tiers=[frame.columns[:2]], ignore=frame.columns[3:])
    assert arrows(found) == {("A", "C"), ("B", "C")}


def test_the_text_says_what_the_cases_leave_open(cases):
    text = bnet.dumps(bnet.draft({name: cases[name] for name in "CD"}).network)
    assert "`do` and `had` need arrows that a person has checked" in text
    assert "# The cases do not settle the direction of" in text
    settled = bnet.draft({name: cases[name] for name in "CD"}, tiers=["C"])
    assert "do not settle" not in bnet.dumps(settled.network)


def test_a_written_model_keeps_its_text_and_its_parts(cases, cli, tmp_path):
    (tmp_path / "lamp.bn").write_text("node On (yes, no) ~ 0.5, rest\n")
    kept = [
        "# mine\nparam p = 0.4\nnode A (yes, no) ~ p, rest  # measured\n",
        'use Lamp from "lamp.bn"\nnode Both (yes, no) when A = yes and Lamp.On = yes\n',
        "expect P(A = yes) = 0.4\n",
    ]
    (tmp_path / "m.bn").write_text("node E (yes, no) given A ~ ?\n".join(kept[:2]) + kept[2])
    lines = [",".join(row) for row in (cases, *zip(*cases.values()))]
    (tmp_path / "c.csv").write_text("\n".join(lines))
    out = tmp_path / "out.bn"
    found = cli(
        "draft", tmp_path / "c.csv", "--from", tmp_path / "m.bn", "-o", out, "--json"
    ).json()
    assert [(x["from"], x["to"]) for x in found["doubtful"]] == [("A", "E")]
    assert {(x["from"], x["to"]) for x in found["arrows"]} >= TRUE
    assert all(piece in out.read_text() for piece in kept)
    assert bnet.probability(bnet.load(out), "P(Both = yes)") == approx(0.2)


def test_states_bins_and_columns_without_a_node():
    draws, count = random.Random(2), 400
    table = {
        "Patient ID": list(range(count)),
        "Notes": [f"seen by {n}" for n in range(count)],
        "Site": ["north"] * count,
        "Pain": draws.choices(["severe", "mild", "moderate"], k=count),
        "Band": draws.choices(["10-19", "<5", "5-9", ">19"], k=count),
        "Children": draws.choices([10, 0, 2], k=count),
        "Mass, kg": [draws.uniform(0, 80) for _ in range(count)],
    }
    found = bnet.draft(table)
    assert found.left_out.keys() == {"Patient ID", "Notes", "Site"}
    assert {name: node.states for name, node in found.network.declared.items()} == {
        "Pain": ("mild", "moderate", "severe"),
        "Band": ("<5", "5-9", "10-19", ">19"),
        "Children": ("0", "2", "10"),
        "Mass, kg": ("0..20", "20..40", "40..60", "60..inf"),
    }


def test_a_slip_is_named_and_can_be_mended():
    table = {"Test": ["positive"] * 50 + ["negative"] * 50 + ["postive"]}
    with pytest.warns(bnet.Note, match="--map Test:postive=positive"):
        bnet.draft(table)
    mended = bnet.draft(table, map={"Test": {"postive": "positive"}})
    assert mended.network.nodes["Test"].states == ("positive", "negative")


def test_a_classifier_of_noise_is_not_flattered():
    draws = np.random.default_rng(3)
    table = {f"x{n}": draws.choice(["a", "b"], 120) for n in range(60)}
    found = bnet.draft(table, target="x0")
    assert bnet.validate(found.network, table, "x0").accuracy > 0.75
    assert found.validation.accuracy == approx(0.5, abs=0.14)  # three standard errors


def test_a_classifier_cuts_where_the_target_changes():
    sizes = np.random.default_rng(4).uniform(0, 100, 500)
    found = bnet.draft({"Size": sizes, "Big": np.where(sizes >= 70, "yes", "no")}, target="Big")
    assert found.network.nodes["Size"].states == ("0..70", "70..inf")
    assert found.validation.accuracy > 0.99


def test_one_column_and_a_thousand():
    assert bnet.query(bnet.draft({"A": ["a", "b"] * 50}).network)["A"]["a"] == 0.5
    draws = np.random.default_rng(5)
    firsts = draws.integers(2, size=(500, 200))
    table = {f"a{n}": own for n, own in enumerate(firsts)}
    table |= {f"b{n}": own ^ (draws.random(200) < 0.05) for n, own in enumerate(firsts)}
    edges = {frozenset(arrow) for arrow in arrows(bnet.draft(table, max_parents=1))}
    assert sum({f"a{n}", f"b{n}"} in edges for n in range(500)) >= 495


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ({"A": ["a", "b", "a"]}, {}, "10 cases at least"),
        ({"A": ["a"] * 20}, {}, "no column is left"),
        ({"A": ["a", "b"] * 9}, {"tiers": ["A", "A"]}, "two tiers"),
        ({"A": ["a", "b"] * 9}, {"forbid": ["A"]}, "not an arrow"),
        ({"A": ["a", "b"] * 9, "id": list(range(18))}, {"target": "id"}, "look like ids"),
        ({"A": [*np.linspace(0, 1, 30), "high"]}, {}, "high"),
    ],
)
def test_refusals_name_their_cause(table, options, cause):
    with pytest.raises(bnet.BnetError, match=cause):
        bnet.draft(table, **options)


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("separator", ",;")
def test_a_title_may_hold_several_lines(tmp_path, place, separator):
    titles = ["Sex", "Smoker"]
    titles.insert(place, "Weight\n(class)")
    rows = [[f'"{title}"' for title in titles], *[["a"] * 3, ["b"] * 3] * 10]
    path = tmp_path / "cases.csv"
    path.write_text("".join(separator.join(row) + "\n" for row in rows))
    nodes = bnet.draft(path).network.nodes
    assert {name: node.states for name, node in nodes.items()} == dict.fromkeys(titles, ("a", "b"))


@pytest.mark.parametrize("count", [30, 60, 95])
def test_no_cell_bears_the_rounding_of_the_others(count):
    network = bnet.draft({"V": [f"s{n}" for n in range(count)] * 100}).network
    assert list(bnet.query(network)["V"].values()) == approx([1 / count] * count, abs=1e-3)


@pytest.mark.parametrize(
    ("header", "rows", "states"),
    [
        ("P,Q", "a,c,\nb,d,\n", {"P": ("a", "b"), "Q": ("c", "d")}),
        ("Mass, kg;Q", "1,5;c\n2,5;d\n", {"Mass, kg": ("1.5", "2.5"), "Q": ("c", "d")}),
        ("Town, land\tQ", "a, x\tc\nb, y\td\n", {"Town, land": ("a, x", "b, y"), "Q": ("c", "d")}),
        ("Study,2020\nP,Q,R", "a,c,e\nb,d,e\n", {"P": ("a", "b"), "Q": ("c", "d")}),
    ],
)
def test_the_header_is_told_by_its_shape(tmp_path, header, rows, states):
    (path := tmp_path / "cases.csv").write_text(f"{header}\n{rows * 20}")
    found = bnet.draft(path)
    assert {name: node.states for name, node in found.network.nodes.items()} == states
    assert found.cases == 40


@pytest.mark.parametrize("header", ["P,Q\n", "P,,,\n", "1,2,3\n"])
def test_a_case_is_not_taken_for_the_header(tmp_path, header):
    (path := tmp_path / "cases.csv").write_text(header + "1,a,c\n2,b,d\n" * 20)
    with pytest.raises(bnet.DataError, match="no row of titles"):
        bnet.draft(path)


@pytest.mark.parametrize("count", [3, 200])
@pytest.mark.parametrize(("separator", "thousands", "decimal"), [";.,", "\t,."])
def test_a_doubtful_mark_is_asked_for(tmp_path, count, separator, thousands, decimal):
    prices = [f"{500 + 750 * n:,}".replace(",", thousands) for n in range(count)] * 4
    rows = [f"{price}{separator}north\n" for price in prices]
    (path := tmp_path / "cases.csv").write_text(f"Price{separator}Site\n{''.join(rows)}")
    with pytest.raises(bnet.DataError, match="may be decimal or mark thousands"):
        bnet.draft(path)
    assert "Price" in bnet.draft(path, decimal=decimal).network.nodes


def test_a_header_that_comes_again_gives_no_states(tmp_path):
    (path := tmp_path / "cases.csv").write_text(("P,Q\n" + "a,1\nb,2\n" * 30) * 2)
    with pytest.raises(bnet.DataError, match="`P` has no state `P`"):
        bnet.draft(path)
    ticked = bnet.draft({"Fever": ["Fever", "none"] * 20})
    assert {*ticked.network.nodes["Fever"].states} == {"Fever", "none"}


def test_counts_stay_whole_when_their_node_gets_a_parent():
    written = bnet.loads("node N bins (0, 1, 3) ~ binomial(3, 0.5)")
    table = {"A": ["a", "b"] * 49, "N": [0, 2] * 49}
    network = bnet.draft(table, start=written, tiers=["A"]).network
    assert network.nodes["N"].parents == ("A",)
    assert bnet.expectation(network, "E(N)") == approx(0.5 * 0 + 0.5 * 2)


def test_like_cases_of_fractional_weight_go_to_different_folds():
    table = {"T": [*"aaaabbbb"] * 50, "X": [*"xxxyxyyy"] * 50, "w": [1.01] * 400}
    assert bnet.draft(table, target="T", weight="w").validation.accuracy == approx(3 / 4)


def test_words_that_differ_in_case_are_merged_unless_they_are_genotypes():
    table = {"Gene": ["AA", "Aa", "Aa", "aa", "failed"] * 20, "Ill": ["ii", "II", "ii", "i"] * 25}
    with pytest.warns(bnet.Note, match="in `Ill`, which reads `II` as `ii`$"):
        found = bnet.query(bnet.draft(table).network)
    assert dict(found["Gene"]) == approx({"AA": 0.2, "Aa": 0.4, "aa": 0.2, "failed": 0.2}, abs=0.01)
    assert dict(found["Ill"]) == approx({"ii": 0.75, "i": 0.25}, abs=0.01)


@pytest.mark.parametrize(("odd", "line"), [("120", 82), ("per year", 2), ("#DIV/0!", 40)])
def test_a_bare_total_or_a_stray_word_among_few_numbers_is_a_fault(tmp_path, odd, line):
    rows = ["Smoker,Visits", *[f"{'yes' if n % 3 else 'no'},{n % 4}" for n in range(80)]]
    rows.insert(line - 1, f",{odd}")
    (path := tmp_path / "cases.csv").write_text("\n".join(rows))
    with pytest.raises(bnet.DataError, match=f"no state `{odd}`.*\n.*cases.csv:{line}:"):
        bnet.draft(path)


@pytest.mark.parametrize("last", ["Total,60,1740,120", "Mean,0.5,14.5,1"])
def test_a_row_of_totals_leaves_no_trace(tmp_path, last):
    rows = [f"P{n},{n % 2},{n % 30},1" for n in range(120)]
    (path := tmp_path / "cases.csv").write_text("\n".join(["name,Ill,Days,Seen", *rows, last]))
    found = bnet.draft(path)
    assert found.left_out.keys() == {"name", "Seen"} and found.network.nodes["Days"].scale.is_whole
    assert dict(bnet.query(found.network)["Ill"]) == approx({"0": 0.5, "1": 0.5})


def test_netica_s_case_numbers_are_ids(tmp_path):
    rows = [f"{n} 2 {'ab'[n % 2]}\n" for n in range(30)]
    (path := tmp_path / "cases.cas").write_text("IDnum NumCases A\n" + "".join(rows))
    assert [*bnet.draft(path).network.nodes] == ["A"]


def test_formulas_that_were_never_calculated_are_no_blank_column(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["A", "Twice"], *[[n % 2, f"=2*A{n + 2}"] for n in range(20)]]:
        book.active.append(row)
    book.save(path := tmp_path / "cases.xlsx")
    with pytest.raises(bnet.DataError, match="never calculated"):
        bnet.draft(path)
    assert [*bnet.draft(path, ignore="Twice").network.nodes] == ["A"]


def test_a_filled_column_without_a_title_gets_a_note(tmp_path):
    (path := tmp_path / "cases.csv").write_text("A,,B,\n" + "a,x,a,\nb,y,b,\n" * 60)
    with pytest.warns(bnet.Note, match="there is no title: `column 2`$"):
        assert {*bnet.draft(path).network.nodes} == {"A", "B"}
