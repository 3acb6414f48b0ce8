"""Scoring against a pyAgrum loop, and sampling against pgmpy."""

import csv
import itertools
import random
import tempfile
from pathlib import Path

import numpy as np

import bnet
from tests.benchmarks import harness
from tests.benchmarks.peers import to_pgmpy, to_pyagrum

NETWORKS = ["alarm", "insurance", "hailfinder", "hepar2", "win95pts", "pathfinder"]
ROWS, PEER_ROWS = 100_000, 1000


def leaf_cases(network, rows, seed):
    """The leaves, with a fifth of the cells blank, and a random target among the other nodes."""
    leaves = [name for name in network.nodes if not network.graph.out_degree(name)]
    drawn, blanks = bnet.sample(network, rows, seed=seed), np.random.default_rng(seed + 1)
    cases = {name: np.where(blanks.random(rows) < 0.2, "", drawn[name]).tolist() for name in leaves}
    return cases, random.Random(seed).choice([name for name in network.nodes if name not in cases])


def write_cases(cases, path):
    with open(path, "w", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows([cases, *zip(*cases.values())])


def pyagrum_loop(network, cases, target):
    """Seconds a row with its best setting, and its answers."""
    import pyagrum as gum

    model, results = to_pyagrum(network), []
    rows = [{n: cell for n, cell in zip(cases, row) if cell} for row in zip(*cases.values())]
    for algorithm, threads in itertools.product(["LazyPropagation", "VariableElimination"], [1, 2]):
        gum.setNumberOfThreads(threads)
        engine = getattr(gum, algorithm)(model)
        engine.setTargets({target})

        def loop(_, engine=engine):
            answers = []
            for row in rows:
                engine.setEvidence(row)
                engine.makeInference()
                answers.append(engine.posterior(target).tolist()[0])
            return answers

        results.append(harness.best_time(loop, repeats=3))
    return min(results)[0] / len(rows), min(results)[1]


def scoring(name, cases, target):
    path = harness.public_networks()[name]
    return harness.best_time(
        lambda network: bnet.score(network, cases, target), lambda: bnet.load(path), enough=3
    )


def sampling(name):
    from pgmpy.sampling import BayesianModelSampling

    network = bnet.load(harness.public_networks()[name])
    peer = BayesianModelSampling(to_pgmpy(network))
    ours = harness.best_time(lambda _: len(bnet.sample(network, ROWS, seed=0)))[0]
    theirs = harness.best_time(
        lambda _: len(peer.forward_sample(ROWS, seed=0, show_progress=False)), repeats=2
    )[0]
    return ours, theirs


def run(seed):
    columns = [
        "pyAgrum rows/s",
        "API rows/s",
        "ratio",
        "command rows/s",
        "ratio",
        "largest difference",
    ]
    harness.print_header(f"Scoring {ROWS:,} rows", "network", *columns)
    api, whole = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "cases.csv")

        def command(name, target, repeats):
            words = [
                harness.public_networks()[name],
                source,
                "-t",
                target,
                "-o",
                Path(folder, "out.csv"),
            ]
            done = harness.command("score", *words, repeats=repeats)
            assert done.code == 0
            return done

        for name in NETWORKS:
            network = bnet.load(harness.public_networks()[name])
            cases, target = leaf_cases(network, ROWS, seed)
            first = {leaf: cells[:PEER_ROWS] for leaf, cells in cases.items()}
            per_row, answers = harness.capped(pyagrum_loop, network, first, target)
            seconds, scored = harness.capped(scoring, name, cases, target)
            ours = scored[f"P({target}={network.nodes[target].states[0]})"][:PEER_ROWS]
            write_cases(cases, source)
            elapsed = command(name, target, 3).seconds
            api[name], whole[name] = per_row * ROWS / seconds, per_row * ROWS / elapsed
            figures = [1 / per_row, ROWS / seconds, api[name], ROWS / elapsed, whole[name]]
            harness.print_row(name, *figures, f"{np.abs(ours - answers).max():.0e}")
        print(f"\nAPI: {harness.summary(api)}\n\nCommand: {harness.summary(whole)}")

        harness.print_header("Memory of `score` on alarm", "rows", "process MiB")
        for rows in (ROWS, 10 * ROWS):
            cases, target = leaf_cases(bnet.load(harness.public_networks()["alarm"]), rows, seed)
            write_cases(cases, source)
            harness.print_row(f"{rows:,}", command("alarm", target, 1).peak_bytes / 2**20)

    harness.print_header(f"Sampling {ROWS:,} cases", "network", "bnet s", "pgmpy s", "ratio")
    ratios = {}
    for name in NETWORKS:
        ours, theirs = harness.capped(sampling, name)
        ratios[name] = theirs / ours
        harness.print_row(name, ours, theirs, ratios[name])
    print(f"\n{harness.summary(ratios)}")
