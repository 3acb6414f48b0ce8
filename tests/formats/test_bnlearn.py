"""bnlearn's objects, built here in its layout and written by `rdata`, and published ones."""

import bz2
import gzip
import json
import lzma
import random
import subprocess
import sys
import warnings
from itertools import product

import numpy as np
import pyarrow
import pytest
from scipy.stats import norm

import bnet
from bnet.model import Pending
from tests.formats.samples import chance, noting

rdata = pytest.importorskip("rdata")
pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")

Type, RObject = rdata.parser.RObjectType, rdata.parser.RObject
NAN = float("nan")


def raw(kind, value, tag=None, flags=0):
    info = rdata.parser.RObjectInfo(kind, False, False, tag is not None, flags, 0)
    return RObject(info, value, None, tag)


def symbol(name):
    return raw(Type.SYM, raw(Type.CHAR, name.encode(), flags=64))


def pairs(entries):
    rest = raw(Type.NILVALUE, None)
    for name, value in reversed(entries.items()):
        rest = raw(Type.LIST, (r(value), rest), symbol(name))
    return rest


def r(value, kind=None, **attributes):
    """A dict is a named list, a tuple holds strings, and a list numbers."""
    if isinstance(value, dict):
        attributes["names"] = tuple(value)
        value = raw(Type.VEC, list(map(r, value.values())))
    elif isinstance(value, tuple):
        texts = [(own, 0) if isinstance(own, bytes) else (own.encode(), 8) for own in value]
        value = raw(Type.STR, [raw(Type.CHAR, text, flags=flags) for text, flags in texts])
    elif isinstance(value, list):
        value = raw(Type.REAL, np.array(value, float))
    if attributes := attributes | ({"class": tuple(kind.split())} if kind else {}):
        value.attributes, value.info.attributes = pairs(attributes), True
    return value


def written(value, file_type="rds", file_format="xdr", version=3, encoding="UTF-8"):
    versions = rdata.parser.RVersions(version, 0x40401, 0x30500)
    extra = rdata.parser.RExtraInfo(encoding if version == 3 else None)
    data = rdata.parser.RData(versions, extra, pairs(value) if file_type == "rda" else r(value))
    return rdata.unparser.unparse_data(data, file_type=file_type, file_format=file_format)


def discrete(cells, axes, parents=None, kind="bn.fit.dnode"):
    parents = tuple(axes)[1:] if parents is None else parents
    return r({"parents": parents, "prob": r(cells, "table", dimnames=axes)}, kind)


def gaussian(terms, sd):
    weights = r(list(terms.values()), names=tuple(terms))
    parents = tuple(sorted(terms.keys() - {"(Intercept)"}))
    return r({"parents": parents, "coefficients": weights, "sd": [sd]}, "bn.fit.gnode")


def mixed(parents, levels, weights, sds):
    fields = {"parents": parents, "dlevels": levels, "coefficients": weights, "sd": sds}
    return r(fields, "bn.fit.cgnode")


A, B, C = ("a0", "a1"), ("b0", "b1", "b2"), ("c0", "c1")
# P(C = c0) is .1 .2 .3 .4 .6 .9 with B varying fastest. R has A vary faster.
CELLS = [0.1, 0.9, 0.4, 0.6, 0.2, 0.8, 0.6, 0.4, 0.3, 0.7, 0.9, 0.1]


def fitted(kind="bn.fit bn.fit.dnet", **changed):
    nodes = {
        "C": discrete(CELLS, {"C": C, "A": A, "B": B}),
        "A": discrete([0.3, 0.7], {"": A}),
        "B": discrete([0.2, 0.3, 0.5], {"B": B}, kind="bn.fit.onode"),
    }
    return r(nodes | changed, kind)


def opened(**changed):
    return bnet.loads(written(fitted(**changed)), format="rds")


def assert_in_order(network):
    found = [chance(network, "C", "c0", A=a, B=b) for a, b in product(A, B)]
    assert found == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.6, 0.9])


def zstd(data):
    return pyarrow.compress(data, "zstd", asbytes=True)


PACKERS = [bytes, gzip.compress, bz2.compress, lzma.compress, zstd]


@pytest.mark.parametrize("pack", PACKERS)
@pytest.mark.parametrize("file_format, version", [("xdr", 2), ("xdr", 3), ("ascii", 3)])
def test_every_way_of_saving(tmp_path, pack, file_format, version):
    for name, value in [("a.rds", fitted()), ("a.RData", {"n": [1], "model": fitted()})]:
        content = written(value, "rds" if name == "a.rds" else "rda", file_format, version)
        (path := tmp_path / name).write_bytes(pack(content))
        assert_in_order(bnet.load(path))


def test_a_table_is_read_by_its_labels():
    assert_in_order(opened(C=discrete(CELLS, {"C": C, "A": A, "B": B}, parents=("B", "A"))))
    backwards = CELLS[8:] + CELLS[4:8] + CELLS[:4]
    assert_in_order(opened(C=discrete(backwards, {"C": C, "A": A, "B": B[::-1]})))


def test_roots_with_more_axes():
    with noting("arcs that only their tables have: C"):
        assert_in_order(opened(C=discrete(CELLS, {"C": C, "A": A, "B": B}, parents=())))
    assert chance(opened(C=discrete([0.2, 0.8], {"C": C, "": ("x",)}, ())), "C", "c0") == 0.2
    with noting("several rows but no parents.*: C"):
        network = opened(C=discrete(CELLS[:4], {"C": C, "Gone": A}, parents=()))
    assert isinstance(network.nodes["C"].distribution, Pending)


@pytest.mark.parametrize(
    "level, version, encoding",
    [("é", 3, "CP1252"), (b"\xe9", 3, "CP1252"), (b"\xe9", 2, ""), (b"\xc3\xa9", 2, "")],
)
def test_encodings(level, version, encoding):
    model = r({"Größe x": discrete([0.25, 0.75], {"": (level, '<5, "b"')})}, "bn.fit")
    network = bnet.loads(written(model, version=version, encoding=encoding), format="rds")
    for copy in (network, bnet.loads(bnet.dumps(network))):
        assert copy.nodes["Größe x"].states == ("é", '<5, "b"')


def compact(form, state):
    nothing = raw(Type.NILVALUE, None)
    return raw(Type.ALTREP, (raw(Type.LIST, (symbol(form), nothing)), state, nothing))


def test_levels_in_r_s_compact_forms():
    """As `as.character(3:1)` and `sort` leave them."""
    numbers = compact("compact_intseq", r([3, 3, -1]))
    falling = compact("deferred_string", raw(Type.LIST, (numbers, r([0]))))
    wrapped = compact("wrap_string", raw(Type.LIST, (r(C), r([0]))))
    network = opened(C=discrete([0.5] * 2, {"C": wrapped}), B=discrete([0, 0, 1], {"B": falling}))
    assert (network.nodes["B"].states, network.nodes["C"].states) == (("3", "2", "1"), C)


def test_gaussian_and_mixed_nodes():
    network = opened(
        G=gaussian({"(Intercept)": 1}, 2),
        H=gaussian({"G": 3, "(Intercept)": -1}, 8),
        Y=mixed(("A", "G", "B"), {"A": A, "B": B}, list(range(12)), [1, 2, 3, 4, 5, 6]),
    )
    found = bnet.query(network, "H")["H"]
    assert (found.mean, found.sd) == pytest.approx((2, 10))
    for column, (b, a) in enumerate(product(B, A)):
        found = bnet.query(network, "Y", {"A": a, "B": b, "G": 10})["Y"]
        assert (found.mean, found.sd) == pytest.approx((22 * column + 10, column + 1))


# Rows of NaN

UNSEEN = {
    "C": discrete([*CELLS[:10], NAN, NAN], {"C": C, "A": A, "B": B}),
    "Y": mixed(("A", "B"), {"A": A, "B": B}, [0, 1, 2, 3, 4, 5], [1, 1, 1, 1, 1, NAN]),
    "Z": gaussian({"(Intercept)": 1, "Y": 2}, 1),
}


def test_rows_of_nan_block_what_needs_their_table():
    with noting("may reach a row that is NaN.*: C, Y"):
        network = opened(**UNSEEN)
    assert chance(network, "B", "b2") == pytest.approx(0.5)
    assert bnet.query(network, "Z", do={"Y": 3})["Z"].mean == pytest.approx(7)
    for target, given, lacking in [("C", {}, "C"), ("Z", {}, "Y"), ("A", {"Y": 1}, "Y")]:
        with pytest.raises(bnet.QueryError, match=f"needs the table of `{lacking}`"):
            bnet.query(network, target, given)
    with pytest.raises(bnet.ModelError, match="`Y` is Gaussian and has no numbers"):
        bnet.dumps(network, force=True)


def test_rows_of_nan_that_zeros_keep_out_of_reach():
    with noting("NaN cannot be reached: C, Y"):
        network = opened(**UNSEEN, B=discrete([0, 0, 1, 1, 0, 0], {"B": B, "A": A}))
    assert chance(network, "C", "c0") == pytest.approx(0.3 * 0.3 + 0.7 * 0.4)
    assert bnet.query(network, "Y")["Y"].mean == pytest.approx(0.3 * 4 + 0.7 * 1)
    for target in "CY":
        with pytest.raises(bnet.QueryError, match=f"needs the table of `{target}`"):
            bnet.query(network, target, do={"B": "b2"})
    with pytest.raises(bnet.ModelError, match="impossible rows"):
        bnet.dumps(network)


@pytest.mark.parametrize(
    "node", [discrete([NAN, NAN], {"": C}), gaussian({"(Intercept)": 0, "G": NAN}, 1)]
)
def test_a_node_with_no_row_at_all(node):
    network = opened(G=gaussian({"(Intercept)": 0}, 1), X=node)
    assert isinstance(network.nodes["X"].distribution, Pending)


# Other files


def test_which_object_is_read(tmp_path):
    assert_in_order(bnet.loads(written({"data": [1], "best": {"fit": fitted()}}), format="rds"))
    assert_in_order(opened(kind="bn.tan bn.fit bn.fit.dnet"))
    content = written({"old": fitted(C=discrete([1, 0], {"": C})), "new": fitted()}, "rda")
    with pytest.raises(bnet.DataError, match="2 fitted networks: `old`, `new`"):
        bnet.loads(content, format="rda")
    (path := tmp_path / "new.rda").write_bytes(content)
    with noting("`new` is read"):
        assert_in_order(bnet.load(path))


@pytest.mark.parametrize(
    "value, cause",
    [
        (r({"nodes": {}}, "bn"), "arcs but no states or numbers"),
        (r({"x": [1]}, "data.frame"), r"no network of bnlearn's class[\s\S]*`data.frame`"),
        (r({}, "bn.fit"), "has no nodes"),
        (fitted(C=r({}, "bn.fit.zihpnode")), "`C` is of the class `bn.fit.zihpnode`"),
        (fitted(C=r({"parents": [1]}, "bn.fit.dnode")), "`C` is not laid out"),
        (fitted(C=discrete(CELLS, {"C": C, "A": A})), "`C` has 12 numbers in place of 4"),
        (fitted(C=discrete(CELLS[:4], {"C": C, "A": C})), "`C` has other levels for `A`"),
        (fitted(C=discrete(CELLS[:4], {"C": C, "Gone": A})), "no node `Gone`"),
        (fitted(C=discrete([1, 0, 1, 1], {"C": C, "A": A})), r"row \(a1\) of `C` adds up to 2"),
        (fitted(A=discrete(CELLS[:4], {"A": A, "C": C})), "cycle"),
        (fitted(G=gaussian({"(Intercept)": 0}, -1)), "`G` needs finite numbers and a spread"),
    ],
)
def test_refusals(value, cause):
    with pytest.raises(bnet.BnetError, match=cause):
        bnet.loads(written(value), format="rds")


@pytest.mark.parametrize("pack", PACKERS)
def test_truncated_files(pack):
    content = pack(written({"model": fitted()}, "rda"))
    for size in [*range(8, len(content), 37), len(content) - 1]:
        with pytest.raises(bnet.DataError, match=r"cut short|not a file that R"):
            bnet.loads(content[:size], format="rda")


def test_damaged_files_give_no_traceback():
    content, rng, refused = written({"model": fitted(**UNSEEN)}, "rda"), random.Random(1), 0
    for _ in range(200):
        damaged = bytearray(content)
        damaged[rng.randrange(len(content))] = rng.choice([0, 1, 2, 9, 13, 16, 19, 238, 254, 255])
        try:
            bnet.loads(bytes(damaged), format="rda")
        except bnet.BnetError:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b"PK\3\4", gzip.compress(b"\x80\x04N.")])
def test_foreign_files(cli, tmp_path, content):
    (path := tmp_path / "other.rda").write_bytes(content)
    ran = cli("query", path)
    assert ran.code == 1 and "not a file that R's `save`" in ran.err and "other.rda" in ran.err


def test_code_and_long_sequences_are_passed_over(tmp_path):
    command = raw(Type.LIST, (r((f"touch {tmp_path}/ran",)), raw(Type.NILVALUE, None)))
    code = raw(Type.LANG, (symbol("system"), command))
    long = compact("compact_intseq", r([2e9, 1, 1]))
    content = written({".First": code, "long": long, "model": fitted()}, "rda")
    assert_in_order(bnet.loads(content, format="rda"))
    with pytest.raises(bnet.ModelError, match="`C` is not laid out"):
        opened(C=r({"parents": (), "prob": code}, "bn.fit.dnode"))
    assert not list(tmp_path.iterdir())


def test_limits():
    start = written([])[:-8]
    with pytest.raises(bnet.TooLarge, match="unpacks to more than 16 MiB"):
        bnet.loads(gzip.compress(start + bytes(2**24), 6), format="rds")
    with pytest.raises(bnet.TooLarge, match="nested too deeply"):
        bnet.loads(start + b"\0\0\0\x13\0\0\0\1" * 5000, format="rds")
    with pytest.raises(bnet.DataError, match="not a file that R"):
        bnet.loads(gzip.compress(gzip.compress(written(fitted()))), format="rds")


def test_without_the_extra(tmp_path):
    (path := tmp_path / "model.rds").write_bytes(written(fitted()))
    script = "import sys, bnet.cli; sys.modules['rdata'] = None; sys.exit(bnet.cli.main())"
    ran = subprocess.run([sys.executable, "-c", script, "query", path], capture_output=True)
    assert ran.returncode == 1 and b"needs bnet's `r` extra" in ran.stderr


# Published networks

CONTINUOUS = """algal2 algorithms2 algorithms6 building cachexia2 darktriad expenditure
healthinsurance liquefaction turbine1"""


def as_rdata_converts(path):
    with warnings.catch_warnings(action="ignore"):
        (nodes,) = rdata.read_rda(path).values()
    return {str(name): node for name, node in nodes.items()}


def with_copy(path):
    network = bnet.load(path)
    return network, bnet.loads(bnet.dumps(network))


def test_published_priors(corpus):
    answers = json.loads((corpus / "answers" / "bnrep.json").read_text())
    for name, expected in answers.items():
        for network in with_copy(corpus / "bnrep" / name) if expected else ():
            priors = bnet.query(network)
            found = sum(p * p for node in network.nodes for p in priors[node].values())
            assert found == pytest.approx(expected, rel=1e-12), name


@pytest.mark.parametrize("name", ["intensification", "poultry", "student1", "tbm"])
def test_published_rows_of_nan(corpus, name):
    nodes = as_rdata_converts(path := corpus / "bnrep" / f"{name}.rda")
    tables = {name: np.asarray(node["prob"]) for name, node in nodes.items()}
    for network in with_copy(path):
        for name, table in tables.items():
            own = network.nodes[name].distribution
            if np.isnan(table).any():
                assert isinstance(own, Pending)
            else:
                assert own.rows.ravel() == pytest.approx(np.moveaxis(table, 0, -1).ravel())


def components(nodes):
    """For each state of the discrete nodes: its chance, and the others' means and covariance."""
    tables = {name: node["prob"] for name, node in nodes.items() if "prob" in node}
    names = [name for name in nodes if name not in tables]
    for states in product(*[range(table.shape[0]) for table in tables.values()]):
        at, weight = dict(zip(tables, states)), 1.0
        for name, table in tables.items():
            weight *= np.asarray(table)[at[name], *[at[axis] for axis in table.dims[1:]]]
        slopes, intercepts, sds = np.zeros((len(names), len(names))), [], []
        for row, name in zip(slopes, names):
            parents, column, stride = list(nodes[name]["parents"]), 0, 1
            for parent in filter(tables.__contains__, parents):
                column, stride = column + stride * at[parent], stride * len(tables[parent])
            own = np.asarray(nodes[name]["coefficients"]).reshape(-1, stride)[:, column]
            row[[names.index(parent) for parent in parents if parent in names]] = own[1:]
            intercepts.append(own[0])
            sds.append(np.asarray(nodes[name]["sd"])[column])
        total = np.linalg.inv(np.eye(len(names)) - slopes)
        yield weight, total @ intercepts, total @ np.diag(np.square(sds)) @ total.T


def moments(weights, means, variances):
    mean = np.average(means, 0, weights)
    return mean, np.sqrt(np.average(variances + (means - mean) ** 2, 0, weights))


@pytest.mark.parametrize("name", CONTINUOUS.split())
def test_published_gaussians_against_matrix_algebra(corpus, name):
    nodes = as_rdata_converts(path := corpus / "bnrep" / f"{name}.rda")
    names = [name for name, node in nodes.items() if "prob" not in node]
    weights, means, covariances = map(np.array, zip(*components(nodes)))
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    prior = moments(weights, means, variances)
    reading, gains = prior[0][-1] + prior[1][-1], covariances[:, -1, :-1] / variances[:, -1:]
    posterior = moments(
        weights * norm.pdf(reading, means[:, -1], np.sqrt(variances[:, -1])),
        means[:, :-1] + gains * (reading - means[:, -1:]),
        variances[:, :-1] - gains**2 * variances[:, -1:],
    )
    for network in with_copy(path):
        for given, (mean, sd) in [({}, prior), ({names[-1]: reading}, posterior)]:
            found = bnet.query(network, asked := names[: len(mean)], given)
            assert [found[name].mean for name in asked] == pytest.approx(mean, rel=1e-9)
            assert [found[name].sd for name in asked] == pytest.approx(sd, rel=1e-9)
