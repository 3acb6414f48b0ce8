"""Every reader takes a rounding residue as 0, and a table of zeros as one still to come."""

import pytest

import bnet
from bnet.model import Pending
from tests.formats.samples import chance, cpt, dne, element, net, noting, xdsl, xmlbif

pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")

BIF = "variable X { type discrete [3] { a, b, c }; } probability (X) { table %s; }"
DSC = 'node X { type: discrete[3] = { "a", "b", "c" }; } probability (X) { %s; }'
XML = "<VARIABLE><NAME>X</NAME><OUTCOME>a</OUTCOME><OUTCOME>b</OUTCOME><OUTCOME>c</OUTCOME>"
XML += "</VARIABLE><DEFINITION><FOR>X</FOR><TABLE>%s</TABLE></DEFINITION>"
READERS = {
    "bif": lambda row: bnet.loads(BIF % row.replace(" ", ", "), format="bif"),
    "dne": lambda row: dne(f"node X {{ states = (a, b, c); probs = ({row.replace(' ', ',')}); }};"),
    "dsc": lambda row: bnet.loads(DSC % row.replace(" ", ", "), format="dsc"),
    "net": lambda row: net(f"node X {{ states = (a b c); }} potential (X) {{ data = ({row}); }}"),
    "noisy": lambda row: xdsl(element("noisymax", "X", "a b c", parameters=row)),
    "uai": lambda row: bnet.loads(f"BAYES 1 3 1 1 0 3 {row}", format="uai"),
    "xdsl": lambda row: xdsl(cpt("X", "a b c", row)),
    "xmlbif": lambda row: xmlbif(XML % row),
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_residues(read):
    for residue in ("-1e-69", "-1.2e-7"):
        with noting("just below 0 are read as 0"):
            network = read(f"0.75 0.25 {residue}")
        assert list(bnet.query(network)[next(iter(network.nodes))].values()) == [0.75, 0.25, 0]
    with pytest.raises(bnet.ModelError, match=r"-0\.0001, which is not a probability"):
        read("0.7501 0.25 -0.0001")


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_a_table_of_zeros(read):
    with noting("no table yet"):
        (node,) = read("0 0.0 0").nodes.values()
    assert isinstance(node.distribution, Pending)


def test_zeros_block_only_their_own_table():
    quake = cpt("Quake", "big small", "0.1 0.9")
    assert chance(xdsl(quake + cpt("Todo", "a b", "0 0 0 0", "Quake")), "Quake", "big") == 0.1
    with pytest.raises(bnet.ModelError, match=r"row \(small\) of `Todo` adds up to 0"):
        xdsl(quake + cpt("Todo", "a b", "1 0 0 0", "Quake"))
