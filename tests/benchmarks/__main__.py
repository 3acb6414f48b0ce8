"""python -m tests.benchmarks [PART...]: prints Markdown tables. See docs/benchmark.md."""

import argparse
import compileall
import sysconfig
from pathlib import Path

import bnet
from tests.benchmarks import (
    analyses,
    approximate,
    cases,
    commands,
    compiled,
    decisions,
    drafting,
    driver,
    fault_trees,
    growth,
    harness,
    language,
    loading,
    overheads,
    reach,
    streams,
    viewer,
)


def main():
    names = list(harness.public_networks())
    parts = {
        **{
            work: lambda work=work: streams.run_work(work, chosen, seed, peers)
            for work in streams.WORKS
        },
        "loading": lambda: loading.run(chosen, peers),
        "growth": growth.run,
        "analyses": lambda: analyses.run(seed),
        "compiled": lambda: compiled.run(seed),
        "interventions": lambda: overheads.run_interventions(seed),
        "uncompiled": lambda: overheads.run_uncompiled(chosen),
        "awkward": driver.run,
        "language": language.run,
        "fault-trees": fault_trees.run,
        "event-trees": fault_trees.run_event_trees,
        "decisions": lambda: decisions.run(seed),
        "score": lambda: cases.run_scoring(seed),
        "score-against-queries": lambda: cases.run_against_queries(seed),
        "fit": lambda: cases.run_fitting(seed),
        "draft": lambda: drafting.run(seed),
        "draft-growth": lambda: drafting.run_growth(seed),
        "sample": lambda: cases.run_sampling(seed),
        "reach": reach.run,
        "search": reach.run_search,
        "approximate": lambda: approximate.run(seed),
        "samplers": lambda: approximate.run_samplers(seed),
        "viewer": viewer.run,
        "commands": commands.run,
    }
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks")
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)} (default: all)"
    )
    parser.add_argument("--networks", nargs="+", choices=names, default=names, metavar="NAME")
    parser.add_argument(
        "--peers", nargs="*", choices=["pyAgrum", "pgmpy"], default=["pyAgrum", "pgmpy"]
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()}")
    chosen, seed, peers = arguments.networks, arguments.seed, arguments.peers
    # Without bytecode, each process would time the compiling of its imports.
    for folder in (Path(bnet.__file__).parent, sysconfig.get_path("purelib")):
        compileall.compile_dir(folder, quiet=2)
    for part in arguments.parts or parts:
        parts[part]()


if __name__ == "__main__":
    main()
