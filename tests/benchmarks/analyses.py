"""The cost of the analyses, in all-marginals queries on the same findings."""

import pickle
import random

import bnet
from tests.benchmarks import harness, streams
from tests.benchmarks.growth import repeat


def costs(name, seed):
    network = bnet.load(harness.public_networks()[name])
    stream, frozen = streams.make_stream(network, "single", f"{seed} {name}"), pickle.dumps(network)

    def seconds(ask):
        def work(model):
            for (target,), given in stream:
                ask(model, model.nodes[target], given)

        return harness.best_time(work, lambda: pickle.loads(frozen), enough=5)[0]

    unit = seconds(lambda model, _, given: bnet.query(model, None, given))
    slopes = seconds(
        lambda model, t, given: bnet.sensitivity(model, {t.name: t.states[0]}, given).leading(10)
    )
    ranking = seconds(lambda model, target, given: bnet.next_test(model, target.name, given))
    allowed = 2 + sum(len(network.nodes[target].states) for (target,), _ in stream) / len(stream)
    return 1e3 * unit / len(stream), slopes / unit, ranking / unit, allowed


def explaining(tosses, seed):
    network = bnet.loads(repeat(tosses)[0])
    given = {"Toss": random.Random(seed).choices("HT", k=tosses)}
    return harness.best_time(lambda _: bool(bnet.explain(network, "Coin=a", given)), enough=4)[0]


def run(seed):
    columns = ["all marginals ms", "sensitivity", "next", "target's states + 2"]
    harness.print_header("Analyses, in all-marginals queries", "network", *columns)
    for name in ("hepar2", "andes", "munin"):
        harness.print_row(name, *harness.capped(costs, name, seed))
    small, large = (harness.capped(explaining, tosses, seed) for tosses in (1000, 10_000))
    harness.print_header("explain", "1,000 tosses s", "10,000 tosses s", "ratio")
    harness.print_row(small, large, large / small)
