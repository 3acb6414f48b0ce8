"""Every command on every kind of node, with every kind of evidence.

Each model has a target `T` and a node `E` that the evidence is about. The expected numbers come
from their joint table, which is written out by hand here.
"""

import csv
import math
from contextlib import suppress

import numpy as np
import pytest
from pytest import approx

import bnet
from tests.reference import normal_density

P = 0.3
# By kind: the lines that declare E, its name, its states, and P(E | T) with a row for each of T's.
KINDS = {
    "table": (
        "node E (a, b, c) given T {\n y: 0.5, 0.4, rest\n n: 0.1, 0.2, rest\n}",
        "E",
        "abc",
        [[0.5, 0.4, 0.1], [0.1, 0.2, 0.7]],
    ),
    "repeated": (
        "node E[1..9] (a, b) given T {\n y: 0.75, rest\n n: 0.5, rest\n}",
        "E[1]",
        "ab",
        [[0.75, 0.25], [0.5, 0.5]],
    ),
    "when": (
        "node U (y, n) ~ 0.2, rest\nnode E (a, b) when T = y or U = y",
        "E",
        "ab",
        [[1, 0], [0.2, 0.8]],
    ),
    "noisy": (
        "node E (a, b, c) ~ noisy_max(T = y: (0.5, 0.2, rest), leak: (0.1, 0.1, rest))",
        "E",
        "abc",
        [[0.55, 0.21, 0.24], [0.1, 0.1, 0.8]],
    ),
    "numeric": (
        "node E (1..3) given T {\n y: 0.6, 0.3, rest\n n: uniform\n}",
        "E",
        "123",
        [[0.6, 0.3, 0.1], [1 / 3] * 3],
    ),
    "gaussian": ("node E given T {\n y: normal(2, sd: 1)\n n: normal(0, sd: 2)\n}", "E", "", None),
}
EVIDENCE = ["none", "state", "ruled out", "likelihood", "intervention", "file"]
CHECKS = {}


def check(function):
    CHECKS[function.__name__] = function


class Case:
    """A model with evidence, and what is true given it."""

    def __init__(self, kind, evidence, cli, folder):
        lines, self.node, self.states, rows = KINDS[kind]
        self.cli, self.folder, self.evidence = cli, folder, evidence
        self.model = folder / "m.bn"
        self.model.write_text(
            f"param p = {P}\nnode T (y, n) ~ p, rest\n{lines}\nnode Z (y, n) when T = y"
        )
        value, size = (self.states or ["1.5"])[0], len(self.states) or 2
        (folder / "f.json").write_text(f'{{"{self.node}": "{value}"}}')
        soft = ",".join(f"{state}:{n + 1}" for n, state in enumerate(self.states or "ab"))
        self.words, weights = {
            "none": ([], np.ones(size)),
            "state": (["-g", f"{self.node}={value}"], np.eye(size)[0]),
            "ruled out": (["-g", f"{self.node}!={value}"], 1 - np.eye(size)[0]),
            "likelihood": (["--likelihood", f"{self.node}={soft}"], np.arange(size) + 1),
            "intervention": (["--do", f"{self.node}={value}"], np.eye(size)[0]),
            "file": (["--given-file", folder / "f.json"], np.eye(size)[0]),
        }[evidence]
        self.is_refused = not self.states and evidence in ("ruled out", "likelihood")
        if evidence == "intervention":
            rows = [weights] * 2
        elif not self.states:
            densities = [[normal_density(1.5, 2, 1), 0], [normal_density(1.5, 0, 4), 0]]
            rows = np.eye(2) if evidence == "none" or self.is_refused else densities
        self.given_t = np.array(rows) * weights
        self.likelihoods = self.given_t.sum(axis=1)
        self.total = self.likelihoods @ [P, 1 - P]
        self.joint = self.given_t * [[P], [1 - P]] / self.total
        self.yes = self.posterior(P)

    def posterior(self, prior):
        return prior * self.likelihoods[0] / (self.likelihoods @ [prior, 1 - prior])

    def run(self, command, *words, refused=None):
        result = self.cli(command, self.model, *words, *self.words)
        if self.is_refused or refused:
            assert result.code == 1 and (
                "Gaussian" in result.err or "one discrete node" in result.err
            )
            raise Refused
        assert result.code == 0, result.err
        return result

    def json(self, command, *words, **more):
        return self.run(command, *words, "--json", **more).json()


class Refused(Exception):
    pass


@check
def query(case):
    found = case.json("query")
    assert found["posteriors"]["T"]["y"] == approx(case.yes)
    if case.states:
        assert list(found["posteriors"][case.node].values()) == approx(case.joint.sum(axis=0))
    if case.states == "123":
        assert found["moments"]["E"]["mean"] == approx(case.joint.sum(axis=0) @ [1, 2, 3])
    elif not case.states:
        assert found["moments"]["E"]["mean"] == approx(2 * P if case.evidence == "none" else 1.5)


@check
def joint(case):
    found = case.json("query", "T", case.node, "--joint", refused=not case.states)["joint"]
    assert [cell["probability"] for cell in found] == approx(case.joint.ravel())


@check
def event(case):
    assert case.json("query", "P(T = y or Z = y)")["probability"] == approx(case.yes)


@check
def evidence(case):
    assert case.json("evidence")["log10_evidence"] == approx(math.log10(case.total))


@check
def plan(case):
    found = case.json("plan", "T")
    assert found["within_budget"] and "T" not in found["order"]


@check
def draw(case):
    case.run("draw", "--beliefs", "-o", case.folder / "d.dot")
    assert f">{case.yes:.{0 if case.yes in (0, 1) else 1}%}<" in (case.folder / "d.dot").read_text()


@check
def mpe(case):
    found = case.json("mpe", "T", case.node, refused=not case.states)
    assert found["probability"] == approx(case.joint.max())


@check
def explain(case):
    found = case.json("explain", "T=y")
    assert [found["prior"], *[step["posterior"] for step in found["steps"]]][-1] == approx(case.yes)


@check
def freq(case):
    assert case.json("freq", "T")["counts"][0]["count"] == round(10_000 * case.yes)


@check
def table(case):
    rows = case.json("table", "T", "--by", case.node, refused=not case.states)["rows"]
    assert [row["probability"] for row in rows] == approx(case.joint.sum(axis=0))


@check
def sweep(case):
    points = case.json("sweep", "T=y", "--vary", "p=0.1,0.9")["points"]
    assert [point["probability"] for point in points] == approx(
        list(map(case.posterior, (0.1, 0.9)))
    )


@check
def solve(case):
    wanted = case.posterior(0.6) or 0.5
    found = case.json("solve", "T=y", "--for", "p", "--equals", wanted, "--between", 0, 1)
    assert found["solutions"] == approx([0.6] * bool(case.yes))


@check
def sensitivity(case):
    slopes = {
        d["parameter"]: d["derivative"] for d in case.json("sensitivity", "T=y")["derivatives"]
    }
    assert slopes["p"] == approx(case.likelihoods.prod() / case.total**2) == slopes["P(T=y)"]


@check
def next_test(case):
    ranking = {row["node"]: row["bits"] for row in case.json("next", "T")["ranking"]}
    assert ranking["Z"] == approx(-sum(p * math.log2(p) for p in (case.yes, 1 - case.yes) if p))


@check
def sample(case):
    rows = list(csv.DictReader(case.run("sample", "-n", 4000, "--seed", 0).out.splitlines()))
    assert np.mean([row["T"] == "y" for row in rows]) == approx(case.yes, abs=0.035)


@check
def score(case):
    (case.folder / "c.csv").write_text("id,Z\n1,\n2,n\n")
    out = case.run("score", case.folder / "c.csv", "--target", "T").out
    assert [float(row["P(T=y)"]) for row in csv.DictReader(out.splitlines())] == approx(
        [case.yes, 0]
    )


@pytest.mark.parametrize("evidence", EVIDENCE)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("command", CHECKS)
def test_right_or_refused_with_the_reason(command, kind, evidence, cli, tmp_path):
    with suppress(Refused):
        CHECKS[command](Case(kind, evidence, cli, tmp_path))


@pytest.mark.parametrize("kind", KINDS)
def test_commands_without_evidence(kind, cli, tmp_path):
    case = Case(kind, "state", cli, tmp_path)
    assert cli("fmt", case.model).code == cli("check", case.model).code == 0
    assert cli("info", case.model, "--json").json()["nodes"][case.node]["states"] == [*case.states]
    for format in ("bn", "net", "bif", "xml", "xdsl", "uai"):
        result = cli("convert", case.model, copy := tmp_path / f"copy.{format}")
        if case.states or format in ("bn", "net"):
            assert result.code == 0
            network = bnet.load(copy)
            node = list(network.nodes.values())[1 + (kind == "when")]
            given = {node.name: (node.states or [1.5])[0]}
            assert bnet.evidence(network, given) == approx(math.log10(case.total))
        else:
            assert result.code == 1 and "`E` is Gaussian" in result.err
    value = (case.states or ["1.5"])[0]
    (tmp_path / "c.csv").write_text(f"T,{case.node}\ny,{value}\ny,{value}\nn,{value}\n")
    assert cli("fit", case.model, tmp_path / "c.csv", "-o", tmp_path / "f.bn").code == 0
    assert bnet.query(bnet.load(tmp_path / "f.bn"))["T"]["y"] == approx(3 / 5)
