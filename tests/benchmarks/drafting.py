"""Drafts of public networks from their samples, beside pyAgrum's searches."""

import math
import tempfile
import warnings
from pathlib import Path

import numpy as np

import bnet
from tests.benchmarks import harness

NETWORKS = ("child", "alarm", "insurance", "hailfinder", "hepar2", "win95pts", "andes")
CASES = 20_000


def _by_bnet(path):
    warnings.simplefilter("ignore")
    bnet.draft({"A": ["a", "b"] * 9})  # the imports
    seconds, found = harness.best_time(lambda _: bnet.draft(path), repeats=1)
    return seconds, [(arrow.parent, arrow.child) for arrow in found.arrows]


def _by_pyagrum(path, method):
    import pyagrum

    def learn(_):
        learner = pyagrum.BNLearner(str(path), [], False)
        if method == "tabu":
            learner.useLocalSearchWithTabuList()
            learner.useScoreBIC()
        else:
            learner.useMIIC()
        return learner, learner.learnDAG()

    seconds, (learner, found) = harness.best_time(learn, repeats=1)
    return seconds, [tuple(map(learner.nameFromId, arc)) for arc in found.arcs()]


def _bic(codes, arrows):
    """Worked out here in the same way for every graph, over the states that the cases have."""
    total = 0.0
    for child, own in codes.items():
        family = [codes[parent] for parent, other in arrows if other == child] + [own]
        sizes = [column.max() + 1 for column in family]
        cells = np.ravel_multi_index(family, sizes)
        for sign, keys in ((1, cells), (-1, cells // sizes[-1])):
            counts = np.unique(keys, return_counts=True)[1]
            total += sign * counts @ np.log(counts)
        total -= math.log(len(own)) / 2 * math.prod(sizes[:-1]) * (sizes[-1] - 1)
    return total


def run(seed):
    rivals = ("bnet", "tabu", "MIIC")
    measures = [f"{what}, {who}" for what in ("edges", "s", "BIC over true") for who in rivals]
    harness.print_header(f"Drafts from {CASES:,} cases", "network", *measures)
    totals = np.zeros(2 * len(rivals))
    with tempfile.TemporaryDirectory() as folder:
        for name in NETWORKS:
            network, path = bnet.load(harness.public_networks()[name]), Path(folder, "cases.csv")
            bnet.sample_file(network, CASES, path, seed=seed)
            titles, *rows = [line.split(",") for line in path.read_text().splitlines()]
            codes = {t: np.unique(c, return_inverse=True)[1] for t, c in zip(titles, zip(*rows))}
            true = [(p, child) for child, node in network.nodes.items() for p in node.parents]
            runs = [harness.capped(_by_bnet, path)]
            runs += [harness.capped(_by_pyagrum, path, method) for method in rivals[1:]]
            wrong = [len({*map(frozenset, own)} ^ {*map(frozenset, true)}) for _, own in runs]
            scores = [round(_bic(codes, own) - _bic(codes, true)) for _, own in runs]
            harness.print_row(name, *wrong, *[seconds for seconds, _ in runs], *scores)
            totals += [*wrong, *[seconds for seconds, _ in runs]]
    harness.print_row("in total", *map(int, totals[:3]), *totals[3:].tolist())


def run_growth(seed):
    harness.print_header("`bnet draft` on alarm, from CSV", "rows", "s", "MiB")
    network = bnet.load(harness.public_networks()["alarm"])
    with tempfile.TemporaryDirectory() as folder:
        for rows in (10**5, 10**6):
            bnet.sample_file(network, rows, path := Path(folder, "cases.csv"), seed=seed)
            done = harness.command("draft", path, "-o", Path(folder, f"{rows}.bn"))
            assert done.code == 0
            harness.print_row(f"{rows:,}", done.seconds, done.peak_bytes / 2**20)
