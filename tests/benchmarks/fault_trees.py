"""Fault trees and event trees beside SCRAM, importance and cut sets, and wide counts and sums."""

import gzip
import json
import math
import os
import resource
import shutil
import tempfile
from pathlib import Path

import bnet
from tests.benchmarks import harness

_MEMORY, _SECONDS = 4 * harness.GIB, 20
# SCRAM takes longer than the limit on the first, and never ends on the second.
_PATIENCE = {"das9701": 45, "nus9601": _SECONDS}
_BEYOND_THE_LIMITS = "nus9601"
_WIDE = {
    "count over 2,000 members": (
        "node X[1..2000] (y, n) ~ 0.5, rest\nnode Top (y, n) when count(X = y) > 1000",
        (1 - math.comb(2000, 1000) / 2**2000) / 2,
    ),
    "sum of 100 dice": (
        "node Die[1..100] (1..6) ~ uniform\nnode Total = sum(Die)\n"
        "node Top (y, n) when Total > 598",
        101 / 6**100,
    ),
}


def _measured(work, path, top):
    """The seconds that loading and the work take, the larger process's peak, and the result."""
    small = bnet.loads(_WIDE["sum of 100 dice"][0].replace("100", "2"))
    bnet.query(small, "Top")  # imports are not timed
    bnet.loads("<opsa-mef><define-house-event name='h'/></opsa-mef>", format="xml")
    bnet.importance, bnet.cutsets  # noqa: B018
    seconds, result = harness.best_time(lambda _: work(bnet.load(path), top), repeats=3, enough=0.3)
    worker = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024  # it builds diagrams
    return seconds, max(harness.resident_bytes("VmHWM"), worker) / 2**20, result


def _query(network, top):
    return next(iter(bnet.query(network, top)[top].values()))


def _importance(network, top):
    return len(bnet.importance(network, {top: "failed"}).ranking)


def _cut_sets(network, top):
    return len(bnet.cutsets(network, {top: "failed"}).cut_sets)


def _sequences(network, _):
    return {name: belief["failed"] for name, belief in bnet.query(network).items()}


def _scram(path, seconds):
    """Its time for the probability alone, or how it failed, and its peak in MiB.

    Cut sets stop at the first order.
    """
    if not (program := shutil.which("scram")):
        return "not installed", ""
    words = ["--bdd", "--probability", "1", "--limit-order", "1", path]
    done = harness.process(*words, program=program, memory=_MEMORY, seconds=seconds)
    failure = "out of time" if done.seconds >= seconds else "failed"
    return failure if done.code else done.seconds, done.peak_bytes / 2**20


def _trees(corpus, folder, names, kind="faulttrees"):
    answers = json.loads(Path(corpus, f"answers/{kind}.json").read_text())
    for packed in sorted(Path(corpus, kind).glob("*.xml.gz")):
        if (name := packed.name.split(".")[0]) in (names or answers):
            path = Path(folder, f"{name}.xml")
            path.write_bytes(gzip.decompress(packed.read_bytes()))
            yield name, path, answers[name]


def _probabilities(trees):
    columns = ["bnet s", "MiB", "relative difference", "SCRAM s", "bnet's command s"]
    harness.print_header("Fault trees: load and top event", "tree", *columns)
    times, both = {}, []
    for name, path, answer in trees:
        caps = {"memory": _MEMORY, "seconds": 2 * _SECONDS}
        caps = {"memory": 16 * harness.GIB, "seconds": 180} if name == _BEYOND_THE_LIMITS else caps
        ours = harness.capped(_measured, _query, path, answer["top"], **caps)
        theirs, _ = _scram(path, _PATIENCE.get(name, _SECONDS))
        if isinstance(ours, str):
            harness.print_row(name, ours, "", "", theirs)
            continue
        times[name], peak, found = ours
        cells = [times[name], peak, f"{abs(found / answer['probability'] - 1):.0e}", theirs]
        if not isinstance(theirs, str) and name not in _PATIENCE:
            cells.append(harness.command("query", path, answer["top"], repeats=3).seconds)
            both.append((times[name], theirs, cells[-1]))
        harness.print_row(name, *cells)
    if both:
        ours, theirs, whole = map(sum, zip(*both))
        print(
            f"\nOn the {len(both)} that SCRAM solves in time: {ours:.2f} s, or {whole:.2f} s as "
            f"whole commands, against {theirs:.2f} s."
        )
    return times


def _reports(trees, times):
    columns = ["events", "importance s", "in queries", "20 cut sets s"]
    harness.print_header("Fault trees: importance and cut sets", "tree", *columns)
    for name, path, answer in trees:
        if name in times and name != _BEYOND_THE_LIMITS:
            ranked, cut = (
                harness.capped(_measured, work, path, answer["top"], seconds=90)
                for work in (_importance, _cut_sets)
            )
            cells = (
                ["", ranked, ""]
                if isinstance(ranked, str)
                else [ranked[2], ranked[0], ranked[0] / times[name]]
            )
            harness.print_row(name, *cells, cut if isinstance(cut, str) else cut[0])


def _wide(folder):
    harness.print_header("Wide gates: load and query", "model", "s", "MiB", "relative difference")
    for name, (text, expected) in _WIDE.items():
        (path := Path(folder, "wide.bn")).write_text(text)
        found = harness.capped(_measured, _query, path, "Top", seconds=_SECONDS)
        cells = (
            [found, "", ""]
            if isinstance(found, str)
            else [*found[:2], f"{abs(found[2] / expected - 1):.0e}"]
        )
        harness.print_row(name, *cells)


def run(names=()):
    with tempfile.TemporaryDirectory() as folder:
        _wide(folder)
        if not (corpus := os.environ.get("BNET_CORPUS")):
            print("\nThe fault trees need BNET_CORPUS.")
            return
        trees = list(_trees(corpus, folder, names))
        _reports(trees, _probabilities(trees))


def run_event_trees(names=()):
    if not (corpus := os.environ.get("BNET_CORPUS")):
        print("\nThe event trees need BNET_CORPUS.")
        return
    columns = ["sequences", "API s", "command s", "MiB", "relative difference"]
    columns += ["SCRAM s", "SCRAM MiB", "SCRAM / API", "SCRAM / command"]
    harness.print_header("Event trees: load and all sequences", "tree", *columns)
    with tempfile.TemporaryDirectory() as folder:
        for name, path, answer in _trees(corpus, folder, names, "eventtrees"):
            ours = harness.capped(_measured, _sequences, path, None, seconds=_SECONDS)
            command = harness.command("query", path, repeats=3, memory=_MEMORY, seconds=_SECONDS)
            if isinstance(ours, str) or command.code:
                harness.print_row(name, "failed")
                continue
            (seconds, _, found), (theirs, peak) = ours, _scram(path, _SECONDS)
            worst = max(abs(found[n] - p) / (p or 1e-300) for n, p in answer["sequences"].items())
            ratios = [
                f">{_SECONDS / own:.0f}"
                if theirs == "out of time"
                else ""
                if isinstance(theirs, str)
                else theirs / own
                for own in (seconds, command.seconds)
            ]
            cells = [len(found), seconds, command.seconds, command.peak_bytes / 2**20]
            harness.print_row(name, *cells, f"{worst:.0e}", theirs, peak, *ratios)
