"""Writing a thing once: `like`, several indices, lists of parameters and `use`."""

import pickle

import pytest

import bnet
from bnet.compiler import compile_text
from bnet.formats.bn import with_values
from bnet.model.names import tied_groups

UNIT = """\
param wear = 10%
param spare = 50%
param twice = 2 * wear
node Supply (off, on) ~ uniform
node Seal[1..2] (bad, ok) ~ twice, rest
node Backup (yes, no) ~ spare, rest
node Down (yes, no) when Supply = off or any(Seal = bad) and Backup = no
expect P(Supply = off) = 0.5
"""
HOST = """\
param rate[1..2] = 10%, 20% # by age
node Mains (on, off) ~ 99%, rest
use Unit[i in 1..2] from "parts/unit.bn" with wear = rate[i], Supply = Mains
node Dark (yes, no) when all(Unit.Down = yes)
"""


@pytest.fixture
def load(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/unit.bn").write_text(UNIT)

    def load(text=HOST, **params):
        (tmp_path / "host.bn").write_text(text)
        return bnet.load(tmp_path / "host.bn", params)

    return load


def dark(rates=(0.1, 0.2), spare=0.5):
    first, second = ((1 - (1 - 2 * rate) ** 2) * (1 - spare) for rate in rates)
    return pytest.approx(0.01 + 0.99 * first * second)


def chance(network):
    return bnet.probability(network, "P(Dark = yes)")


def ties(network):
    return [group for group in tied_groups(network) if group[1:]]


def test_copies_of_a_part(load):
    network = load()
    assert chance(network) == dark()
    assert list(network.parameters) == ["rate[1]", "rate[2]", "Unit.spare"]
    assert network.nodes["Unit[2].Seal[1]"].submodel == ("Unit[2]",)
    assert network.nodes["Unit[2].Seal[1]"].member == ("Unit.Seal", (2, 1))
    assert "Unit[1].Supply" not in network.nodes and not network.expectations
    assert ["Unit[1].Backup", "Unit[2].Backup"] in ties(network) and len(ties(network)) == 3
    assert bnet.probability(network, "P(all(Unit.Seal[1] = bad))") == pytest.approx(0.2 * 0.4)
    assert bnet.probability(network, "P(all(Unit[2].Seal = bad))") == pytest.approx(0.4 * 0.4)


def test_parameters_reach_into_parts(load, tmp_path):
    network = pickle.loads(pickle.dumps(load()))
    (tmp_path / "parts/unit.bn").write_text("changed since")
    assert chance(network.with_parameters({"rate[2]": 0.3, "Unit.spare": 0})) == dark((0.1, 0.3), 0)
    with pytest.raises(bnet.QueryError, match="`use` line"):
        network.with_parameters({"Unit[1].wear": 0.3})


def test_saving_elsewhere_with_other_values(load, tmp_path):
    network = load(**{"rate[2]": "1/3", "Unit.spare": 0.25})
    bnet.save(network, tmp_path / "parts/moved.bn")
    assert "= 10%, 1/3 # by age" in (tmp_path / "parts/moved.bn").read_text()
    assert chance(bnet.load(tmp_path / "parts/moved.bn")) == dark((0.1, 1 / 3), 0.25)
    bnet.convert(tmp_path / "parts/moved.bn", tmp_path / "again.bn", {"Unit.spare": 0.75})
    assert "Supply = Mains, spare = 0.75\n" in (tmp_path / "again.bn").read_text()


def test_one_value_for_a_whole_list():
    network = bnet.loads("param r[i in 1..3] = (i) / 10\nnode A (y, n) ~ sum(r), rest")
    assert network.nodes["A"].distribution.rows[0, 0] == 0.6
    assert with_values(network.recipe, {"r[2]": "0"}).startswith(
        "param r[i in 1..3] = (i) / 10, 0, (i)"
    )


def test_parts_within_parts(load, tmp_path):
    (tmp_path / "site.bn").write_text(HOST)
    text = 'use Site[1..2] from "site.bn" with Mains = Grid\nnode Grid (off, on) ~ 0, 1\n'
    network = load(text + "node Twin like Site[1].Unit[2].Backup")
    assert network.nodes["Site[2].Unit[1].Down"].parents[0] == "Grid"
    assert bnet.probability(network, "P(Site[2].Dark = yes)") == pytest.approx(0.18 * 0.32)
    assert network.nodes["Twin"].tie == network.nodes["Site[2].Unit[1].Backup"].tie != ""


@pytest.mark.parametrize(
    "line, words",
    [
        ('use U from "nowhere.bn"', ["there is no file", "host.bn:2:12"]),
        ('use U from "host.bn"', ["host.bn -> host.bn"]),
        ('use U from "parts/unit.bif"', ["a part is a .bn file"]),
        ("use U from FILE with wear = 0.7", ["not 1.4 (in U)", "unit.bn:5:29", "host.bn:2:12"]),
        ("use U from FILE with waer = 0.7", ["did you mean `wear`?"]),
        ("use U from FILE with wear = M", ["`M` is a node"]),
        ("use U from FILE with Supply = 1", ["only a node can take its place"]),
        ("use U from FILE with Supply = N", ["there is no node `N`"]),
        ("use U from FILE with Supply = M", ["needs the same states"]),
        ("use U from FILE with Supply = U.Supply", ["cycle"]),
        ("use U from FILE with Down = M", ["not a root"]),
        ("use U from FILE with Seal[3] = M", ["has no node `Seal[3]`"]),
        ("use U from FILE\nuse U from FILE", ["`U` is declared twice"]),
        ("use U[1..2] from FILE\nnode W (y, n) when U.Down = yes", ["is a repeat", "U[1].Down"]),
        ("use U[1..1e6] from FILE", ["at most 2,000,000 nodes"]),
    ],
)
def test_faults(load, line, words):
    with pytest.raises(bnet.BnetError) as caught:
        load("node M (yes, no) ~ uniform\n" + line.replace("FILE", '"parts/unit.bn"'))
    assert all(word in str(caught.value) for word in words), caught.value


def test_text_needs_a_folder(load, tmp_path):
    with pytest.raises(bnet.ModelError, match="came from no file"):
        bnet.loads(HOST)
    assert chance(compile_text(HOST, folder=tmp_path)) == dark()


def test_like_takes_any_kind_of_table():
    text = """
    node A[1..2] (1, 2) ~ 0.5, rest
    node B (1, 2) ~ 0.1, rest
    node C (y, n) ~ A[1] / 4 + (A[2] = 2) / 8, rest
    node S = 10 * A[1] + A[2]
    node G (y, n) ~ noisy_or(A[1] = 2: 0.5)
    node C3 like C2 given A[2], B
    node C2 like C given B, A[1]
    node S2 like S given A[2], B
    node G2 like G given B
    """
    network = bnet.loads(text)
    found = bnet.query(network)
    assert found["C2"]["y"] == pytest.approx(1.9 / 4 + 0.5 / 8)
    assert found["C3"]["y"] == pytest.approx(1.5 / 4 + 0.9 / 8)
    assert found["S2"].mean == pytest.approx(16.9)
    assert found["G2"]["y"] == pytest.approx(0.45)
    assert ties(network) == [["A[1]", "A[2]"], ["C", "C3", "C2"], ["G", "G2"]]


def test_equal_text_is_no_tie():
    text = "node A (y, n) ~ 0.5, 0.5\nnode B (y, n) ~ 0.5, 0.5\nnode T[1..2] (y, n) given A ~ ?"
    assert ties(bnet.loads(text)) == [["T[1]", "T[2]"]]


def test_several_indices():
    text = "node S[i in 1..3, j in 1..i] (y, n) ~ j / 10, rest\nnode N = count(S[2..3, 2] = y)"
    network = bnet.loads(text)
    assert list(network.nodes)[:4] == ["S[1,1]", "S[2,1]", "S[2,2]", "S[3,1]"]
    assert bnet.query(network, "N")["N"]["2"] == pytest.approx(0.04)


def test_a_parameter_that_stands_for_the_hosts_is_not_another(load):
    network = load('param w = 0.1\nuse U from "parts/unit.bn" with wear = w, spare = 0.3')
    assert list(network.parameters) == ["w", "U.spare", "U.twice"]


def test_an_item_of_a_list_may_use_those_before_it():
    text = "param r[1] = 0.1\nparam r[i in 2..3] = 2 * r[i-1]\nnode A (y, n) ~ r[3], rest"
    assert bnet.loads(text, params={"r[1]": 0.05}).parameters["r[3]"] == 0.2
    with pytest.raises(bnet.ModelError, match="only use those before it"):
        bnet.loads(text.replace("i-1", "3"))


def test_a_root_is_not_replaced_by_other_intervals_of_the_same_names(tmp_path):
    (tmp_path / "part.bn").write_text("node Age (young = 0..40, old = 40..99) ~ uniform")
    text = 'node A (young = 0..9, old = 9..99) ~ uniform\nuse P from "part.bn" with Age = A'
    with pytest.raises(bnet.ModelError, match="needs the same states"):
        bnet.loads(text, folder=tmp_path)


@pytest.mark.parametrize(
    "bindings", ["A = Pop, f = (g, 3)", "A = Pop, f[1] = nothing", "A = Pop, h = 1"]
)
def test_a_faulty_binding_does_not_hide_the_parts_nodes(tmp_path, bindings):
    (tmp_path / "part.bn").write_text("param f[1..2] = 1, 1\nnode A (x, y) ~ weights(f[1], f[2])")
    host = (
        f'node Pop (x, y) ~ 0.9, rest\nparam g[1..2] = 1, 2\nuse P from "part.bn" with {bindings}'
    )
    with pytest.raises(bnet.ModelError) as error:
        bnet.loads(host, folder=tmp_path)
    assert len(error.value.diagnostics) == 1
