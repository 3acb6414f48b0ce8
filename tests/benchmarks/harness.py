"""Finds the public networks, runs work under caps, and prints tables."""

import gc
import importlib.util
import multiprocessing
import os
import resource
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

GIB = 2**30


def public_networks():
    """By name, the 24 gzipped BIF files: from `BNET_CORPUS`, or else from pgmpy's wheel."""
    if corpus := os.environ.get("BNET_CORPUS"):
        folder = Path(corpus, "bnlearn")
    else:
        folder = Path(importlib.util.find_spec("pgmpy").origin).parent / "utils/example_models"
    return {path.name.split(".")[0]: path for path in sorted(folder.glob("*.bif.gz"))}


def _child(pipe, memory, function, arguments):
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    try:
        pipe.send(function(*arguments))
    except Exception as error:
        out_of_memory = isinstance(error, MemoryError) or "bad_alloc" in str(error)
        pipe.send("out of memory" if out_of_memory else f"failed: {type(error).__name__}")


def capped(function, *arguments, memory=10 * GIB, seconds=900):
    """The function's result from a fresh process, or a text that says how it failed."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_child, args=(theirs, memory, function, arguments))
    process.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(seconds) else "out of time"
    except EOFError:
        process.join()
        return "out of time" if process.exitcode == -signal.SIGALRM else "crashed"
    finally:
        process.kill()
        process.join()


def best_time(work, prepare=lambda: None, repeats=5, enough=1.0, cap=0):
    """The least time of `work(prepare())` and its result. Slow work is repeated less.

    With a cap, the process ends when one run takes that many seconds.
    """
    times = []
    while len(times) < repeats and sum(times) < enough:
        result = prepared = None
        prepared = prepare()
        gc.collect()
        signal.setitimer(signal.ITIMER_REAL, cap)
        start = time.perf_counter()
        result = work(prepared)
        times.append(time.perf_counter() - start)
        signal.setitimer(signal.ITIMER_REAL, 0)
    return min(times), result


def resident_bytes(field="VmRSS"):
    """This process's memory now, or its peak with `VmHWM`. Linux only."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def reset_peak_memory():
    Path("/proc/self/clear_refs").write_text("5")


def print_row(*cells):
    texts = [f"{cell:.3g}" if isinstance(cell, float) and cell < 100 else cell for cell in cells]
    texts = [f"{cell:,.0f}" if isinstance(cell, float) else str(cell) for cell in texts]
    print("| " + " | ".join(texts) + " |", flush=True)


def print_header(title, *columns):
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def summary(ratios):
    """The geometric mean and the worst of some ratios by name."""
    worst = min(ratios, key=ratios.get)
    mean = statistics.geometric_mean(ratios.values())
    return f"geometric mean {mean:.2f}x on {len(ratios)}; least {ratios[worst]:.2f}x ({worst})"


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    code: int
    out: str


# A child's peak memory starts from its parent's, so a small process stands between.
_LAUNCHER = """
import resource, signal, subprocess, sys, time
resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[1]),) * 2)
start = time.perf_counter()
child = subprocess.Popen(sys.argv[3:], stderr=subprocess.DEVNULL)
signal.signal(signal.SIGALRM, lambda *_: child.kill())
signal.alarm(int(sys.argv[2]))
code, seconds = child.wait(), time.perf_counter() - start
print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, code, file=sys.stderr)
"""


def process(*words, memory=8 * GIB, seconds=300, program=sys.executable):
    """Runs Python, or another program, with these arguments as a whole process, under caps."""
    command = [sys.executable, "-c", _LAUNCHER, memory, seconds, program, *words]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    elapsed, kibibytes, code = done.stderr.split()
    return Run(float(elapsed), 1024 * int(kibibytes), int(code), done.stdout)


def command(*words, repeats=1, **caps):
    """The fastest of some runs of a `bnet` command."""
    return min(process("-m", "bnet", *words, **caps) for _ in range(repeats))
