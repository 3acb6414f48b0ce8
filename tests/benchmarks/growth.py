"""How time grows with the size of a model, from its text to the answer; and the start-up cost."""

import random
import time
from pathlib import Path

import bnet
from tests.benchmarks import harness

STEP = "{\n  a: 0.9, 0.1\n  b: 0.2, 0.8\n}\n"


def chain(n):
    steps = [f"node X{i} (a, b) given X{i - 1} {STEP}" for i in range(1, n)]
    return "node X0 (a, b) ~ 0.5, 0.5\n" + "".join(steps), "X0", {f"X{n - 1}": "a"}


def repeat(n):
    text = f"node Coin (a, b) ~ uniform\nnode Toss[1..{n}] (H, T) given Coin {STEP}"
    return text, "Coin", f"Toss=H:{n // 2},T:{n // 2}"


def noisy_or(n):
    return f"node C[1..{n}] (y, n) ~ 1%, rest\nnode E (y, n) ~ noisy_or(C = y: 0.3)", None, "E=y"


def at_least_five(n):
    return f"node C[1..{n}] (y, n) ~ 1%, rest\nnode E (y, n) when count(C = y) >= 5", None, "E=y"


def gaussian_chain(n):
    text = f"""
    node X[1] ~ normal(0, sd: 1)
    node X[i in 2..{n}] ~ normal(0.9 * X[i-1], sd: 1)
    node Y[i in 1..{n}] ~ normal(X[i], sd: 2)
    """
    return text, None, {"Y": [float(i % 7) for i in range(n)]}


def diagnosis(seed):
    rng = random.Random(seed)
    lines = [f"node D{d} (y, n) ~ {rng.uniform(0.001, 0.05):.4f}, rest" for d in range(500)]
    for finding in range(2000):
        causes = [f"D{d} = y: {rng.uniform(0.1, 0.9):.3f}" for d in rng.sample(range(500), 10)]
        lines.append(f"node F{finding} (y, n) ~ noisy_or({', '.join(causes)}, leak: 0.01)")
    seen = rng.sample(range(2000), 212)
    given = {f"F{finding}": "y" if place < 12 else "n" for place, finding in enumerate(seen)}
    return "\n".join(lines), [f"D{d}" for d in range(500)], given


def text_to_answer(model, size):
    text, targets, given = model(size)
    bnet.query(bnet.loads(repeat(2)[0]))
    return harness.best_time(
        lambda _: bool(bnet.query(bnet.loads(text), targets, given)), enough=5
    )[0]


def diagnose(seed):
    text, targets, given = diagnosis(seed)
    start = time.perf_counter()
    network = bnet.loads(text)
    loaded = time.perf_counter()
    bnet.query(network, targets, given, max_memory="1G")
    return loaded - start, time.perf_counter() - loaded, harness.resident_bytes("VmHWM") / 2**20


def run():
    harness.print_header("Growth, from text to answer", "model", "size", "s", "10x, s", "ratio")
    for model, size in (
        (chain, 10**4),
        (repeat, 10**4),
        (noisy_or, 100),
        (at_least_five, 100),
        (gaussian_chain, 1000),
    ):
        small, large = (harness.capped(text_to_answer, model, n) for n in (size, 10 * size))
        harness.print_row(
            model.__name__.replace("_", " "), f"{size:,}", small, large, large / small
        )

    title = "500 diseases, 2,000 findings, 12 positive and 200 negative"
    harness.print_header(title, "seed", "load s", "all diseases s", "process MiB")
    for seed in range(3):
        harness.print_row(seed, *harness.capped(diagnose, seed))

    model = Path(__file__).parents[2] / "networks/screening.bn"
    words = ["-m", "bnet", "query", model, "Condition", "-g", "Test=positive"]
    pairs = [
        (harness.process(*words), harness.process("-c", "import numpy, lark, networkx"))
        for _ in range(15)
    ]
    ours, imports = (min(runs).seconds for runs in zip(*pairs))
    harness.print_header("A whole `bnet query` process", "bnet s", "imports alone s", "ratio")
    harness.print_row(ours, imports, ours / imports)
