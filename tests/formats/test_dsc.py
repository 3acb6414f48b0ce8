"""DSC, in the spellings of the tools that write it."""

import re
from itertools import product

import pytest

import bnet
from bnet.model import Pending
from tests.formats.samples import chance

pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")

BNLEARN = """belief network "unknown"
node A {
  type : discrete [ 2 ] = { "a0", "a1" };
}
node B {
  type : discrete [ 3 ] = { "b0", "b1", "b2" };
}
node C {
  type : discrete [ 2 ] = { "c0", "c1" };
}
probability ( A ) {
   0.3, 0.7;
}
probability ( B ) {
   0.2, 0.3, 0.5;
}
probability ( C | A, B ) {
  (0, 0) : 0.1, 0.9;
  (1, 0) : 0.4, 0.6;
  (0, 1) : 0.2, 0.8;
  (1, 1) : 0.6, 0.4;
  (0, 2) : 0.3, 0.7;
  (1, 2) : 0.9, 0.1;
}
"""
START = BNLEARN[: BNLEARN.index("  (0, 0)")]
MSBN = """// A troubleshooter
trouble network "Pump \\"2\\"; {old}"
service { name: "Support"; cost: fix = 480.00; }
node A
{
\tname: "Supply";
\ttype: discrete[2] =\n\t{\n\t\t"a0",\n\t\t"a1"\n\t};
\tposition: (100, 200);
\tcost: fix = 20.00, observe = 1.00;
\t//\tfunction: max;
}
node B { type: discrete[3] = { "b0", "b1", "b2" }; label: fixobs; }
node C { type: discrete[2] = { "c0", "c1" }; }
probability(A) { 0.3, 0.7; }
probability(B) { 0.2, 0.3\n, 0.5\n; }
probability(C | A, B)
{
\tdefault: 0.9, 0.1;
\t(0, 0): 0.1, 0.9; (0, 1): 0.2, 0.8; (0, 2): 0.3, 0.7; (1, 0): 0.4, 0.6; (1, 1): 0.6, 0.4;
}
partitions { node C { level 0 parent A, level 1 state 0, level 1 state 1 } }
"""
MSBNX = """network "bndefault" { version is 1; }
properties { type Notes = array of string, "Notes"; }
""" + BNLEARN.split("\n", 1)[1].replace("] = {", "] {").replace(" : ", " = ")
UNLABELLED = START + "".join(f"(0, 0, 0) : 0.{n}, 0.{10 - n};" for n in (1, 2, 3, 4, 6, 9)) + "}"


def dsc(text):
    return bnet.loads(text, format="dsc")


@pytest.mark.parametrize("text", [BNLEARN, MSBN, MSBNX, UNLABELLED])
def test_spellings(text):
    saved = b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()
    shouted = re.sub("network|node|type|discrete|probability", lambda word: word[0].upper(), text)
    for network in (dsc(text), dsc(saved), dsc(shouted), bnet.loads(text, format="txt")):
        for copy in (network, bnet.loads(bnet.dumps(network))):
            rows = product(("a0", "a1"), ("b0", "b1", "b2"))
            found = [chance(copy, "C", "c0", A=a, B=b) for a, b in rows]
            assert found == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.6, 0.9])


def test_names():
    network = dsc(MSBN)
    assert (network.title, network.nodes["A"].title) == ('Pump "2"; {old}', "Supply")
    network = dsc(BNLEARN.replace("A", "my a.1").replace('"a0", "a1"', '"1", "0, (x]"'))
    assert chance(network, "C", "c0", **{"my a.1": "1", "B": "b0"}) == pytest.approx(0.1)


def test_a_noisy_maximum_and_a_missing_table():
    rows = "function: max; (0, 0): .9, .1; (1, 0): .5, .5; (0, 1): 1, 0; (0, 2): .2, .8; }"
    assert chance(dsc(START + rows), "C", "c0", A="a1", B="b2") == pytest.approx(0.9 * 0.5 * 0.2)
    assert isinstance(dsc(START + "}").nodes["C"].distribution, Pending)


@pytest.mark.parametrize(
    "old, new, line, cause",
    [
        ("(1, 2)", "(1, 3)", 23, "`B` has no state `3`"),
        ("(1, 2)", "(1, 1)", 23, r"row \(a1, b1\) twice"),
        ("(1, 2)", "(1)", 23, "1 label for 2 parents"),
        ("(1, 2) :", "", 23, "no row of its table"),
        ("(1, 2) : 0.9, 0.1;", "", 17, r"lacks the row \(a1, b2\)"),
        ("0.3, 0.7;\n}", "3, 7;\n}", 12, "adds up to 10"),
        ("0.9, 0.1", "NaN, NaN", 23, "not a probability"),
        ("[ 3 ]", "[ 4 ]", 5, "lists 3 states, but declares 4"),
        ("discrete [ 3 ]", "continuous", 5, "`B` has a type other than"),
        ("node B", "domain B", 5, "expected `network`, `node`"),
        ("0.1;\n}", "0.1;", 17, "never closed"),
    ],
)
def test_faults(old, new, line, cause):
    with pytest.raises(bnet.ModelError, match=cause) as caught:
        dsc(BNLEARN.replace(old, new))
    assert caught.value.diagnostics[0].span.line == line
