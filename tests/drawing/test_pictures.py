"""What diagrams, charts and notebook displays show."""

import sys
from html.parser import HTMLParser

import pytest

import bnet
from bnet.drawing import picture
from bnet.drawing.outline import Outline
from tests.drawing.reading import texts
from tests.reference import AWKWARD_NAMES, awkward_network

MAGIC = {"svg": b"<?xml", "png": b"\x89PNG", "pdf": b"%PDF", "dot": b"digraph"}


@pytest.fixture(params=["installed", "bundled"])
def graphviz(request, monkeypatch):
    if request.param == "bundled":
        pytest.importorskip("pygraphviz")
        monkeypatch.setattr(picture.shutil, "which", lambda _: None)
    elif not picture.shutil.which("dot"):
        pytest.skip("there is no `dot` on PATH")


@pytest.mark.parametrize("format", MAGIC)
def test_formats(graphviz, cli, networks, tmp_path, format):
    result = cli("draw", networks / "diagnosis.bn", "--beliefs", "-o", tmp_path / f"d.{format}")
    assert (result.code, result.err) == (0, "")
    assert (tmp_path / f"d.{format}").read_bytes().startswith(MAGIC[format])


def test_structure_tables_and_beliefs(example):
    network = example("screening")
    assert texts(bnet.draw(network)) == [network.title, "Condition", "Test", "Retest"]
    assert {"0.95", "0.05", "absent"} <= set(texts(bnet.draw(network, tables=True)))
    assert "5.9%" in texts(bnet.draw(network, beliefs=True))
    assert {"16.1%", "1.0%", "observed"} <= set(texts(bnet.draw(network, "Test=positive")))


def test_plates_gates_and_moments(example):
    shown = texts(bnet.draw(example("unknown_bias", n=1000), "Toss=H:3,T:1"))
    assert {"Toss[1..1000]", "4 observed: 3 × H, 1 × T", "each of the other 996"} <= set(shown)
    assert any(text.startswith("mean 0.6666") for text in shown)
    assert {"≥ 2 of 3", "OR"} <= set(texts(bnet.draw(example("fault_tree"))))
    assert "mean 1.800, sd 0.6325" in texts(bnet.draw(example("measurement"), "Y=3"))


def test_an_intervention_cuts_the_incoming_edges(example):
    lines = bnet.draw(example("simpson"), do="Treatment=open").dot.splitlines()
    assert [line.split()[:3] for line in lines if "dashed" in line] == [["n0", "->", "n1"]]


def test_a_neighbourhood_of_a_network_too_large_to_draw():
    lines = [f"node N{n} (a, b) when N{n - 1} = a" for n in range(1, 2000)]
    network = bnet.loads("\n".join(["node N0 (a, b) ~ uniform", *lines]))
    with pytest.raises(bnet.TooLarge, match="around="):
        bnet.draw(network)
    shown = texts(bnet.draw(network, around="N7"))
    assert [text for text in shown if text.startswith("N")] == ["N6", "N7", "N8"]


@pytest.mark.parametrize("options", [{}, {"beliefs": True}, {"tables": True}], ids=str)
def test_names_stay_text(graphviz, options):
    network = awkward_network()
    described = [
        n._replace(description=n.name + '\\" ', submodel=("<b>",)) for n in network.nodes.values()
    ]
    drawn = bnet.draw(network.with_nodes(described), **options)
    assert {*AWKWARD_NAMES, network.title, "<b>"} <= set(texts(drawn))
    assert drawn.svg.count('class="edge"') == network.graph.number_of_edges()


def analyses(network):
    question = network, "Condition=present", "Test=positive"
    return [
        bnet.explain(*question),
        bnet.sweep(*question, vary={"prevalence": "0..1"}),
        bnet.sweep(*question, vary={"prevalence": "0..1:0.5", "specificity": [0.5, 1]}),
        bnet.sensitivity(*question),
        bnet.freq(network, ["Condition", "Test"]),
    ]


def test_charts(example):
    shown = ["16.1%", "prevalence", "specificity", "prevalence", "9,405"]
    for result, text in zip(analyses(example("screening")), shown, strict=True):
        assert text in texts(bnet.chart(result))
    dollars = bnet.loads('node "$a$" ("<b>", n) ~ uniform')
    assert "$a$=<b>" in texts(bnet.chart(bnet.explain(dollars, "$a$=n", "$a$=<b>")))


def test_a_missing_extra_says_how_to_install_it(cli, networks, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = cli("explain", networks / "coin.bn", "Coin=fair", "-o", tmp_path / "e.svg")
    assert result.code == 1 and 'pip install ".[plot]"' in result.err


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_notebook_displays(example):
    network, awkward = example("screening"), awkward_network()
    assert (
        "Retest" in network._repr_svg_()
        and "16.1%" in bnet.draw(network, "Test=positive")._repr_svg_()
    )
    for result in analyses(network):
        assert Page(result._repr_html_()).text
    assert "mean 1.800" in bnet.query(example("measurement"), given="Y=3")._repr_html_()
    for result in (
        bnet.query(awkward),
        bnet.query(awkward)["<script>"],
        bnet.joint(awkward, "<script>"),
        bnet.mpe(awkward),
        bnet.next_test(awkward, "R&D"),
        bnet.table(awkward, "R&D", "<script>"),
    ):
        page = Page(result._repr_html_())
        assert "<script>" in page.text and page.tags <= {"table", "tr", "th", "td", "span", "div"}


def test_a_plate_says_only_what_holds_for_all_its_members():
    network = bnet.loads("node X[0..12] (0, 1) ~ uniform\nnode Y[i in 1..12] = X[i] * X[i-1]")
    assert Outline(network).boxes[1].remarks == ["= X[i] * X[i-1]"]
    names = [box.name for box in Outline(network, apart=["X[5]"]).boxes]
    assert names == ["X[0..4], X[6..12]", "X[5]", "Y[1..12]"]
