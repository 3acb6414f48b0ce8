"""Every command on every kind of node, with every kind of evidence.

Each model has a target `T` and a node `E` that the evidence is about. The expected numbers come
from their joint table, which is written out by hand here.
"""

import csv
import math
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import bnet
from tests.reference import normal_density

P = 0.3
PRIOR = stats.beta(30, 70)
MIXTURE = "given T {\n y: normal(2, sd: 1)\n n: normal(0, sd: 2)\n}"
NORMALS = [stats.norm(2, 1), stats.norm(0, 2)]
ROWS = "{\n y: 0.75, rest\n n: 0.5, rest\n}"
PART = f"node Cause (y, n) ~ uniform\nnode E (a, b) given Cause {ROWS}"
CHOICE = "\ndecision D (go, stay)\nutility W = (D = go) * ((T = y) - 0.45)"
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
    "gaussian": (f"node E {MIXTURE}", "E", "", None),
    "noiseless": (f"node G {MIXTURE}\nnode H = 2 * G + 1\nnode E = (H - 1) / 2", "E", "", None),
    "valued": (f"node E (a = 1, b = 5) given T {ROWS}", "E", "ab", [[0.75, 0.25], [0.5, 0.5]]),
    "intervals": (
        "node E (a = 0..1, b = 1..2, c = 2..4) ~ truncated(exponential(rate: 1 + (T = y)))",
        "E",
        "abc",
        [np.diff(stats.truncexpon(4 * rate).cdf(rate * np.array([0, 1, 2, 4]))) for rate in (2, 1)],
    ),
    "named": (
        "node E (0..2) ~ binomial(2, 0.25 + 0.25 * (T = y))",
        "E",
        "012",
        [[1 / 4, 1 / 2, 1 / 4], [9 / 16, 6 / 16, 1 / 16]],
    ),
    "computed": (
        "node U (0..2) ~ 0.2, 0.3, rest\nnode E = abs(U - 2 * (T = y))",
        "E",
        "012",
        [[0.5, 0.3, 0.2], [0.2, 0.3, 0.5]],
    ),
    "cut-off": (
        f"node G {MIXTURE}\nnode E (a, b) when G > 1",
        "E",
        "ab",
        [[normal.sf(1), normal.cdf(1)] for normal in NORMALS],
    ),
    "like": (
        f"node U (a, b) given T {ROWS}\nnode E like U given T",
        "E",
        "ab",
        [[0.75, 0.25], [0.5, 0.5]],
    ),
    "part": (
        'use Unit[1..2] from "part.bn" with Cause = T',
        "Unit[2].E",
        "ab",
        [[0.75, 0.25], [0.5, 0.5]],
    ),
    "beside a decision": (
        f"node E (a, b) given T {ROWS}{CHOICE}",
        "E",
        "ab",
        [[0.75, 0.25], [0.5, 0.5]],
    ),
}
VALUES = {
    "numeric": [1, 2, 3],
    "valued": [1, 5],
    # By T's state, the mean of an exponential that is held inside each interval.
    "intervals": [
        [a + 1 / rate - (b - a) / math.expm1(rate * (b - a)) for a, b in ((0, 1), (1, 2), (2, 4))]
        for rate in (2, 1)
    ],
    "named": [0, 1, 2],
    "computed": [0, 1, 2],
}
EVIDENCE = ["none", "state", "ruled out", "likelihood", "intervention", "file", "event"]
CHECKS = {}


def check(function):
    CHECKS[function.__name__] = function


class Case:
    """A model with evidence, and what is true given it."""

    def __init__(self, kind, evidence, cli, folder):
        lines, self.node, self.states, rows = KINDS[kind]
        self.cli, self.folder, self.kind, self.evidence = cli, folder, kind, evidence
        (folder / "part.bn").write_text(PART)
        self.model = folder / "m.bn"
        target = f"param p = {P} ~ beta(30, 70)\nnode T (y, n) ~ p, rest"
        self.model.write_text(f"{target}\n{lines}\nnode Z (y, n) when T = y")
        value, size = (self.states or ["1.5"])[0], len(self.states) or 2
        (folder / "f.json").write_text(f'{{"{self.node}": "{value}"}}')
        soft = ",".join(f"{state}:{n + 1}" for n, state in enumerate(self.states or "ab"))
        event = f"{self.node} = {value} or Z = y and T = n" if self.states else "E > 1.5"
        self.words, weights = {
            "event": (["-g", event], np.eye(size)[0]),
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
        elif not self.states and evidence == "event":
            rows = [[normal.sf(1.5), 0] for normal in NORMALS]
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

    def mean(self):
        """That of E, if it has one."""
        if self.states:
            return (self.joint * VALUES[self.kind]).sum() if self.kind in VALUES else None
        if self.evidence == "event":
            means = [n.mean() + n.var() * n.pdf(1.5) / n.sf(1.5) for n in NORMALS]
            return self.joint.sum(axis=1) @ means
        return 2 * P if self.evidence == "none" else 1.5

    def run(self, command, *words, refused=None):
        result = self.cli(command, self.model, *words, *self.words)
        if self.is_refused or refused:
            reasons = (
                "Gaussian",
                "one chance node with states",
                *([refused] * isinstance(refused, str)),
            )
            assert result.code == 1 and any(reason in result.err for reason in reasons), result.err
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
    if (mean := case.mean()) is not None:
        assert found["moments"]["E"]["mean"] == approx(mean)


@check
def expectation(case):
    mean = case.mean()
    question = "E(3 * (T = y) + 1)" if mean is None else "E(3 * (T = y) + E)"
    found = case.json("query", question)["expectation"]
    assert found == approx(3 * case.yes + (1 if mean is None else mean))


@check
def expression(case):
    found = case.json("query", "(T = y) + 2 * (Z = y)")["posteriors"]["(T = y) + 2 * (Z = y)"]
    assert (found["0"], found["3"]) == approx((1 - case.yes, case.yes))


@check
def fractions(case):
    is_irrational = case.kind in ("intervals", "cut-off") or not case.states
    refused = is_irrational and case.evidence not in ("none", "intervention") and "fraction"
    if case.states or case.evidence != "intervention":
        found = case.json("query", "T", "--fractions", refused=refused)["fractions"]
        assert float(Fraction(found["T"]["y"])) == approx(case.yes)


@check
def working(case):
    for rows in case.json("explain", "T=y", "--working")["working"]:
        assert [row["likelihood"] for row in rows] == approx(case.likelihoods)
        assert rows[0]["posterior"] == approx(case.yes)


@check
def top(case):
    found = case.json("mpe", "T", case.node, "--top", 3, refused=not case.states)["top"]
    best = sorted(case.joint[case.joint > 0], reverse=True)[:3]
    assert [each["probability"] for each in found] == approx(best)


@check
def uncertainty(case):
    found = case.json("uncertainty", "T=y", "--draws", 256)
    assert (found["value"], found["median"]) == approx(
        (case.yes, case.posterior(PRIOR.median())), abs=2e-3
    )


@check
def decide(case):
    if CHOICE not in (text := case.model.read_text()):
        case.model.write_text(text + CHOICE)
    found = case.json("decide", "--value-of", "T")
    assert found["expected_utility"] == approx(best := max(0, case.yes - 0.45))
    assert found["value_of_information"]["T"] == approx(0.55 * case.yes - best)


@check
def validate(case):
    (case.folder / "c.csv").write_text("T\nn\nn\n")
    found = case.json("validate", case.folder / "c.csv", "--target", "T")
    assert found["brier"] == approx(2 * case.yes**2)


@check
def importance(case):
    (first, *_) = case.json(
        "importance", "Z=y", "--among", "T", refused=not case.yes and "impossible"
    )["ranking"]
    assert (first["node"], first["birnbaum"]) == ("T", approx(1))


@check
def page(case):
    has_gaussian = not case.states or case.kind == "cut-off"
    case.run(
        "draw",
        "-o",
        case.folder / "page.html",
        refused=has_gaussian,
    )
    assert (case.folder / "page.html").read_text().startswith("<!doctype html>")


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
@pytest.mark.filterwarnings("ignore::bnet.Note")
def test_commands_without_evidence(kind, cli, tmp_path):
    case = Case(kind, "state", cli, tmp_path)
    assert cli("fmt", case.model).code == cli("check", case.model).code == 0
    assert cli("info", case.model, "--json").json()["nodes"][case.node]["states"] == [*case.states]
    original = bnet.load(case.model)
    assert not cli("independent", case.model, "Z", case.node, "--json").json()["independent"]
    assert cli("independent", case.model, "Z", case.node, "--given", "T", "--json").json()[
        "independent"
    ]
    for format in ("bn", "net", "bif", "xml", "xdsl", "uai"):
        result = cli("convert", case.model, copy := tmp_path / f"copy.{format}")
        if result.code == 0:
            network = bnet.load(copy)
            node = list(network.nodes.values())[list(original.nodes).index(case.node)]
            given = {node.name: (node.states or [1.5])[0]}
            assert bnet.evidence(network, given) == approx(math.log10(case.total))
        else:
            reason = "decision" if original.decisions else "Gaussian"
            assert format != "bn" and result.code == 1 and reason in result.err
    value = (case.states or ["1.5"])[0]
    (tmp_path / "c.csv").write_text(f"T,{case.node}\ny,{value}\ny,{value}\nn,{value}\n")
    hidden = ["--hidden", *{"U", "G"} & original.nodes.keys()] * (kind not in ("like",))
    fitted = cli(
        "fit", case.model, tmp_path / "c.csv", "-o", tmp_path / "f.bn", *hidden * (len(hidden) > 1)
    )
    assert fitted.code == 0, fitted.err
    assert bnet.query(bnet.load(tmp_path / "f.bn"), "T")["T"]["y"] == approx((2 + 2 * P) / 5)
