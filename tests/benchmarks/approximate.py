"""Sampled answers: how often their margins hold, how soon, and beside pyAgrum's samplers."""

import json
import os
import random
import statistics
import time
import warnings
from collections import ChainMap
from pathlib import Path

import numpy as np

import bnet
from bnet.formats.findings import read_findings
from tests.benchmarks import harness, peers

SAMPLERS = ["Weighted", "Importance", "Gibbs"]
COMPARED = [
    "BN_0",
    "BN_14",
    "BN_16",
    "BN_42",
    "BN_100",
    "90-24-1e20",
    "alarm",
    "hepar2",
    "andes",
    "pathfinder",
    "pigs",
]
TIGHT = "64M"  # too little for most of the exact tables, so that variables must be split

GRID = """
param n = 40
node G[1..1, 1..1] (a, b) ~ 0.5, rest
node G[i in 2..n, j in 1..1] (a, b) ~ noisy_or(G[i-1, j] = a: 0.5, leak: 0.1)
node G[i in 1..1, j in 2..n] (a, b) ~ noisy_or(G[i, j-1] = a: 0.5, leak: 0.1)
node G[i in 2..n, j in 2..n] (a, b) ~ noisy_or(G[i-1, j] = a: 0.5, G[i, j-1] = a: 0.5, leak: 0.1)
"""


def grid(rng, side=40):
    network = bnet.loads(GRID, {"n": side})
    return network, {name: rng.choice("ab") for name in rng.sample([*network.nodes], side**2 // 40)}


def diagnosis(rng, diseases=600, positive=60):
    """Each of 400 signs is a noisy-OR of 30 rare diseases."""
    lines = [f"node D[1..{diseases}] (y, n) ~ 0.005, rest"]
    for sign in range(1, 2 * diseases // 3 + 1):
        causes = rng.sample(range(1, diseases + 1), 30)
        text = ", ".join(f"D[{cause}] = y: {rng.choice([0.2, 0.5, 0.8])}" for cause in causes)
        lines.append(f"node F[{sign}] (y, n) ~ noisy_or({text}, leak: 0.01)")
    return bnet.loads("\n".join(lines)), f"F[1..{positive}]=y"


def unlikely_findings(network, rng):
    """Up to 20 leaves, each in its least likely state that the ones before it leave possible."""
    leaves, given = [name for name in network.nodes if not network.graph.out_degree(name)], {}
    for name in rng.sample(leaves, min(20, len(leaves))):
        chances = bnet.query(network, name, given)[name]
        given[name] = min([state for state in chances if chances[state]], key=chances.get)
    return given


def instance(name, seed):
    if name in (public := harness.public_networks()):
        network = bnet.load(public[name])
        return network, unlikely_findings(network, random.Random(seed))
    folder = Path(os.environ["BNET_CORPUS"], "uai2006")
    network = bnet.load(folder / f"{name}.uai.gz")
    return network, dict(ChainMap(*read_findings(folder / f"{name}.evid", network)))


def cells(posteriors, given):
    return np.array(
        [p for name, own in posteriors.items() if name not in given for p in own.values()]
    )


def sampled(network, given, **options):
    """The seconds, and the result or else the reason why there is none."""
    start = time.perf_counter()
    try:
        with warnings.catch_warnings(action="ignore"):
            found = bnet.query(network, None, given, approximate=True, **options)
    except bnet.TooLarge:
        found = None
    return time.perf_counter() - start, found


def coverage(name, seed):
    network, given = instance(name, seed)
    exact, rows = cells(bnet.query(network, None, given), given), []
    for memory in (None, TIGHT):
        seconds, found = sampled(network, given, margin=0.01, seed=seed, max_memory=memory)
        if found:
            margins = cells(found.margins, given)
            errors = abs(cells(found, given) - exact) / (margins + 1e-12)
            rows.append(
                (seconds, margins.max(), errors[(exact > 1e-3) & (exact < 1 - 1e-3)], errors.max())
            )
        else:
            rows.append(None)
    return rows


def run(seed):
    if not (corpus := os.environ.get("BNET_CORPUS")):
        print("\nThe hard instances need BNET_CORPUS.")
        return
    answers = json.loads(Path(corpus, "answers/uai2006.json").read_text())
    hard = [name for name, own in answers.items() if own["log10_evidence"] is not None]
    columns = ["s", "margin", "inside", "worst"]
    harness.print_header("Margins", "network", *columns, *[f"{c} in {TIGHT}" for c in columns])
    results = {}
    for name in [*hard, *harness.public_networks()]:
        results[name] = own = harness.capped(coverage, name, seed)
        figures = [
            (r[0], r[1], f"{np.mean(r[2] <= 1):.1%}" if len(r[2]) else "", r[3])
            if r
            else ["refused"] * 4
            for r in own
        ]
        harness.print_row(name, *figures[0], *figures[1])
    for column, budget in enumerate(["the default budget", TIGHT]):
        own = {name: rows[column] for name, rows in results.items() if rows[column]}
        errors = np.concatenate([row[2] for row in own.values()])
        quick = sum([own[name][0] < 30 and own[name][1] <= 0.01 for name in hard if name in own])
        print(
            f"\nWith {budget}: {len(results) - len(own)} refused. {np.mean(errors <= 1):.1%} of "
            f"{len(errors):,} values between 0.001 and 0.999 are inside, and the worst of all is "
            f"off by {max(row[3] for row in own.values()):.2f} margins. {quick} of {len(hard)} "
            "hard instances reach 0.01 within 30 s."
        )
    harness.print_header("Out of exact reach", "model", "seconds", "margin")
    for make in (grid, diagnosis):
        seconds, found = sampled(*make(random.Random(seed)), margin=0.01, seed=seed)
        harness.print_row(make.__name__, seconds, cells(found.margins, ()).max() if found else "")


def _ours(name, seed):
    network, given = instance(name, seed)
    seconds, found = sampled(network, given, seed=seed)
    exact = cells(bnet.query(network, None, given), given)
    return seconds, abs(cells(found, given) - exact).mean(), exact, given


def _theirs(name, seed, given, sampler, seconds, exact):
    import pyagrum as gum

    network = instance(name, seed)[0]
    engine = getattr(gum, f"{sampler}Sampling")(peer := peers.to_pyagrum(network))
    engine.setEvidence({node: network.nodes[node].states.index(given[node]) for node in given})
    engine.setMaxTime(seconds)
    engine.setMaxIter(10**9)
    engine.setEpsilon(1e-30)
    engine.setMinEpsilonRate(1e-30)
    engine.makeInference()
    names = [node for node in network.nodes if node not in given]
    found = np.concatenate([engine.posterior(peer.idFromName(node)).toarray() for node in names])
    return float(np.nan_to_num(abs(found - exact), nan=1).mean())


def run_samplers(seed):
    """Each sampler, alone and after belief propagation, gets the time that bnet has taken."""
    columns = ["seconds", "bnet's mean error", "pyAgrum's best", "its mean error", "ratio"]
    harness.print_header("Equal time", "network", *columns)
    ratios = {}
    for name in COMPARED:
        seconds, error, exact, given = harness.capped(_ours, name, seed)
        errors = {
            sampler: harness.capped(_theirs, name, seed, given, sampler, seconds, exact, seconds=10)
            for sampler in [*SAMPLERS, *[f"Loopy{own}" for own in SAMPLERS]]
        }
        if not (errors := {own: e for own, e in errors.items() if isinstance(e, float)}):
            harness.print_row(name, seconds, error, "none answers in 10 s", "", "")
            continue
        ratios[name] = errors[best := min(errors, key=errors.get)] / error
        harness.print_row(name, seconds, error, best, errors[best], ratios[name])
    print(f"\n{harness.summary(ratios)}; median {statistics.median(ratios.values()):.1f}x")
