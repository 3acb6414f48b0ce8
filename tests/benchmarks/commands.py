"""Every command, as a process and through the API, on a model of three sizes."""

import json
import random
import tempfile
import warnings
from pathlib import Path

import bnet
from tests.benchmarks import harness
from tests.benchmarks.decisions import maintenance_text

SIZES = (10, 1000, 10_000)
ROWS = 200


def model_text(size, expressions=False):
    """Each node has three states, and two parents among the five before it."""
    rng = random.Random(size)

    def row():
        a, b = rng.randint(100, 450), rng.randint(100, 450)
        if expressions:
            return f"{a} / 1000 * (1 - p), logistic({b} / 100) / 3, rest"
        return f"{a / 1000}, {b / 1000}, {(1000 - a - b) / 1000}"

    lines = [
        "param p = 0.2 ~ beta(2, 8)",
        "node N0 (a, b, c) ~ p, rest, 0",
        "node N1 (a, b) when N0 = a",
    ]
    for n in range(2, size):
        parents = rng.sample([0, *range(max(2, n - 5), n)][-5:], min(2, n - 1))
        labels = [f"{x}, {y}" for x in "abc" for y in "abc"] if parents[1:] else "abc"
        rows = "".join(f"  {label}: {row()}\n" for label in labels)
        lines.append(
            f"node N{n} (a, b, c) given {', '.join(f'N{p}' for p in parents)} {{\n{rows}}}"
        )
    return "\n".join(lines) + "\n"


def tree_text(size):
    """Trains of four nodes, two of which lose a pair; each pump has its own rate."""
    trains = max(2, size // 9 * 2)
    return f"""
node Pump[i in 1..{trains}] (failed, ok) ~ 1e-3 / sqrt(i), rest
node Valve[1..{trains}] (failed, ok) ~ 1e-4, rest
node Power[1..{trains}] (failed, ok) ~ 1e-5, rest
node Train[i in 1..{trains}] (failed, ok) when any(
  Pump[i] = failed, Valve[i] = failed, Power[i] = failed
)
node Pair[i in 1..{trains // 2}] (failed, ok) when all(Train[2 * i - 1..2 * i] = failed)
node Top (failed, ok) when any(Pair = failed)
"""


def prepare(folder, size):
    (folder / "tree.bn").write_text(tree_text(size))
    (folder / "stages.bn").write_text(maintenance_text(size // 3))
    (folder / "m.bn").write_text(model_text(size))
    (folder / "expressions.bn").write_text(model_text(size, expressions=True))
    (folder / "faulty.bn").write_text(model_text(size).replace("a, c: ", "a, d: "))
    network = bnet.load(folder / "m.bn")
    bnet.sample_file(network, ROWS, folder / "cases.csv", seed=0)
    given = {name: cells[0] for name, cells in list(bnet.sample(network, 1, seed=1).items())[4::10]}
    (folder / "given.json").write_text(json.dumps(given))
    (folder / "clash.json").write_text(json.dumps({"N0": "a", **given, "N1": "b"}))


def jobs(folder):
    """By name: the command's words, and the same through the API on a loaded network."""
    given, clash = (json.loads((folder / f"{n}.json").read_text()) for n in ("given", "clash"))
    seen, goal = "m.bn --given-file given.json", "N0=a"
    effect = "P(N9=a|do(N2=a))-P(N9=a|do(N2=b))"
    return {
        "check": ("check m.bn", lambda _: bnet.check(folder / "m.bn")),
        "check, all expressions": (
            "check expressions.bn",
            lambda _: bnet.check(folder / "expressions.bn"),
        ),
        "check, a fault in each table": (
            "check faulty.bn",
            lambda _: bnet.check(folder / "faulty.bn"),
        ),
        "fmt": ("fmt m.bn --check", lambda _: bnet.format_file(folder / "m.bn", check=True)),
        "info": ("info m.bn", bnet.info),
        "convert": ("convert m.bn out.xdsl", lambda n: bnet.save(n, folder / "out.xdsl")),
        "query, one": (f"query N0 {seen}", lambda n: bnet.query(n, "N0", given)),
        "query, all": (f"query {seen}", lambda n: bnet.query(n, None, given)),
        "query, naming a clash": (
            "query m.bn N0 --given-file clash.json",
            lambda n: bnet.query(n, "N0", clash),
        ),
        "evidence": (f"evidence {seen}", lambda n: bnet.evidence(n, given)),
        "plan": (f"plan {seen}", lambda n: bnet.plan(n, None, given)),
        "mpe": (f"mpe {seen}", lambda n: bnet.mpe(n, None, given)),
        "draw": ("draw m.bn -o out.svg", lambda n: bnet.draw(n).svg),
        "draw, around": (
            f"draw {seen} --around N4 -o out.svg",
            lambda n: bnet.draw(n, given, around="N4").svg,
        ),
        "explain": (f"explain {goal} {seen}", lambda n: bnet.explain(n, goal, given)),
        "freq": (f"freq N0 N2 {seen}", lambda n: bnet.freq(n, ["N0", "N2"], given)),
        "table": (f"table N0 {seen} --by N2", lambda n: bnet.table(n, "N0", "N2", given)),
        "sweep": (
            f"sweep {goal} {seen} --vary p=0..1",
            lambda n: bnet.sweep(n, goal, given, vary={"p": "0..1"}),
        ),
        "solve": (
            f"solve {goal} {seen} --for p --equals 0.5",
            lambda n: bnet.solve(n, goal, given, parameter="p", equals=0.5),
        ),
        "sensitivity": (f"sensitivity {goal} {seen}", lambda n: bnet.sensitivity(n, goal, given)),
        "next": (f"next N0 {seen}", lambda n: bnet.next_test(n, "N0", given)),
        "query, an expression": (
            f"query E((N0=a)+(N2=b)) {seen}",
            lambda n: bnet.expectation(n, "E((N0=a)+(N2=b))", given),
        ),
        "query, fractions": (
            "query m.bn N4 --fractions",
            lambda n: bnet.query(n, "N4", fractions=True),
        ),
        "mpe, top 10": (f"mpe {seen} --top 10", lambda n: bnet.mpe(n, None, given, top=10)),
        "independent": (
            "independent m.bn N1 N9 -g N0",
            lambda n: bnet.independent(n, "N1", "N9", "N0"),
        ),
        "uncertainty": (f"uncertainty {goal} {seen}", lambda n: bnet.uncertainty(n, goal, given)),
        "importance": ("importance tree.bn Top=failed", lambda n: bnet.importance(n, "Top=failed")),
        "cutsets": ("cutsets tree.bn Top=failed", lambda n: bnet.cutsets(n, "Top=failed")),
        "decide": ("decide stages.bn", bnet.decide),
        "draw, a page": ("draw m.bn -o out.html", lambda n: bnet.draw(n).save(folder / "out.html")),
        "validate": (
            "validate m.bn cases.csv -t N0",
            lambda n: bnet.validate(n, folder / "cases.csv", "N0"),
        ),
        "sample": (f"sample {seen} -n {ROWS} -o out.csv", lambda n: bnet.sample(n, ROWS, given)),
        "score": (
            "score m.bn cases.csv -t N0 -o out.csv",
            lambda n: bnet.score_file(n, folder / "cases.csv", folder / "out.csv", "N0"),
        ),
        "query, sampled": (
            f"query {seen} --approximate",
            lambda n: bnet.query(n, None, given, approximate=True),
        ),
        "query, an effect": (f"query {effect} {seen}", lambda n: bnet.ask(n, effect, given)),
        "query, a counterfactual": (
            "query tree.bn Top -g Top=failed --had Pump[1]=ok",
            lambda n: bnet.query(n, "Top", "Top=failed", had="Pump[1]=ok"),
        ),
        "query, a quantile": (
            "query tree.bn quantile(count(Pair=failed),99%)",
            lambda n: bnet.ask(n, "quantile(count(Pair=failed),99%)"),
        ),
        "table of questions": (
            f"table P(N9=a) P(N8=a) {seen} --by do(N2)",
            lambda n: bnet.table(n, ["P(N9=a)", "P(N8=a)"], "do(N2)", given),
        ),
        "sensitivity, ranges": (
            f"sensitivity {goal} {seen} --ranges",
            lambda n: bnet.sensitivity(n, goal, given, ranges=True),
        ),
        "independent, adjust": (
            "independent m.bn N7 N9 --adjust",
            lambda n: bnet.independent(n, "N7", "N9", adjust=True),
        ),
        "draft": ("draft cases.csv -o draft.bn", lambda _: bnet.draft(folder / "cases.csv")),
        "fit": ("fit m.bn cases.csv -o out.bn", lambda n: bnet.fit(n, folder / "cases.csv")),
    }


def through_the_api(folder, name):
    warnings.simplefilter("ignore", bnet.Note)
    line, work = jobs(folder)[name]
    model = next((file for file in ("tree.bn", "stages.bn") if file in line), "m.bn")

    def attempt(network):
        try:
            work(network)
        except bnet.TooLarge:
            return "refused"
        except bnet.ImpossibleEvidence:
            assert "clash" in name
        return None

    seconds, refusal = harness.best_time(attempt, lambda: bnet.load(folder / model), repeats=3)
    return refusal or seconds


def run(only=None):
    sizes = [f"{size:,}" for size in SIZES]
    columns = [f"{way} {size}" for way in ("command", "API") for size in sizes]
    title = "Every command, in seconds, by the number of nodes"
    harness.print_header(title, "job", *columns, "API growth")
    with tempfile.TemporaryDirectory() as top:
        folders = [Path(top, size) for size in sizes]
        for folder, size in zip(folders, SIZES):
            folder.mkdir()
            prepare(folder, size)
        for name, (line, _) in jobs(folders[0]).items():
            if only and name not in only:
                continue
            verb, *words = line.split()
            words.sort(key=lambda word: word != "m.bn")
            runs = [
                harness.command(
                    verb,
                    *[f / w if w.rpartition(".")[2].isalpha() and "." in w else w for w in words],
                )
                for f in folders
            ]
            assert {done.code for done in runs} <= {0, 1, 3, 4}, name
            times = ["refused" if done.code == 4 else done.seconds for done in runs]
            direct = [harness.capped(through_the_api, f, name) for f in folders]
            growth = "" if isinstance(direct[-1], str) else direct[-1] / direct[-2]
            harness.print_row(name, *times, *direct, growth)
