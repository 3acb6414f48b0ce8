"""The hard instances of the UAI 2006 and 2008 evaluations, as whole commands within 8 GiB."""

import gzip
import json
import math
import os
import re
import shutil
import tempfile
from functools import partial
from pathlib import Path

import bnet
from bnet.engine import executor, forward_pass
from bnet.formats.findings import read_findings
from tests.benchmarks import harness


def by_another_order(model, findings):
    executor.forward_pass = partial(forward_pass, seed=1)
    network = bnet.load(model)
    return bnet.evidence(network, read_findings(findings, network))


def run():
    if not (corpus := os.environ.get("BNET_CORPUS")):
        print("\nThe hard instances need BNET_CORPUS.")
        return
    columns = ["log10 P(e)", "difference", "evidence s", "MiB", "all marginals s", "MiB"]
    harness.print_header("Hard instances", "instance", *columns)
    for name, answer in json.loads(Path(corpus, "answers/uai2006.json").read_text()).items():
        files = [Path(corpus, "uai2006", f"{name}.{ending}") for ending in ("uai.gz", "evid")]
        words, expected = [files[0], "--given-file", files[1], "--json"], answer["log10_evidence"]
        runs = [harness.command("evidence", *words, seconds=300 if expected is None else 12)]
        if runs[0].code:
            harness.print_row(name, f"failed with {runs[0].code}", *[""] * 5)
            continue
        if expected is not None:
            runs.append(harness.command("query", *words, seconds=600))
        found, source = json.loads(runs[0].out)["log10_evidence"], ""
        if expected is None:
            expected, source = harness.capped(by_another_order, *files), " from another order"
        gap = expected if isinstance(expected, str) else f"{abs(found - expected):.0e}{source}"
        figures = [
            (f"failed with {r.code}", "") if r.code else (r.seconds, r.peak_bytes / 2**20)
            for r in runs
        ]
        harness.print_row(name, f"{found:.10f}", gap, *figures[0], *[*figures, ("", "")][1])


def run_search():
    """The most probable state of each, as whole commands of 10 s, beside toulbar2."""
    if not (corpus := os.environ.get("BNET_CORPUS")) or not shutil.which("toulbar2"):
        print("\nThe search needs BNET_CORPUS and toulbar2.")
        return
    columns = ["log10 P(states, e)", "difference", "bnet s", "MiB", "toulbar2 s"]
    harness.print_header("The most probable state", "instance", *columns)
    solved, ratios = [0, 0], {}
    for name in json.loads(Path(corpus, "answers/uai2006.json").read_text()):
        packed, findings = [Path(corpus, "uai2006", f"{name}.{x}") for x in ("uai.gz", "evid")]
        with tempfile.TemporaryDirectory() as folder:
            (model := Path(folder, "model.uai")).write_bytes(gzip.decompress(packed.read_bytes()))
            ours = harness.command("mpe", model, "--given-file", findings, "--json", seconds=10)
            theirs = harness.process(model, findings, program="toulbar2", seconds=10)
        found = math.nan if ours.code else json.loads(ours.out)["log10_joint"]
        energy = re.search(r"Optimum: .*energy: (\S+)", theirs.out)
        gap = f"{abs(found + float(energy[1]) / math.log(10)):.0e}" if energy else ""
        times = [
            ours.seconds if not ours.code else "failed",
            theirs.seconds if energy else "over 10",
        ]
        harness.print_row(name, f"{found:.6f}", gap, times[0], ours.peak_bytes / 2**20, times[1])
        solved = [solved[0] + (not ours.code), solved[1] + bool(energy)]
        if energy and not ours.code:
            ratios[name] = theirs.seconds / ours.seconds, theirs.seconds
    print(f"\nbnet solves {solved[0]}, and toulbar2 {solved[1]}.")
    for least in (0, 0.2):
        if own := {name: ratio for name, (ratio, seconds) in ratios.items() if seconds > least}:
            print(f"Where toulbar2 takes over {least} s: {harness.summary(own)}")
