"""Loading the public networks, as BIF and as .bn, against the peers' BIF readers."""

import gzip
import tempfile
from pathlib import Path

import bnet
from tests.benchmarks import harness


def load_time(engine, path):
    if engine == "pyAgrum":
        from pyagrum import loadBN as read
    elif engine == "pgmpy":
        from pgmpy.readwrite import BIFReader

        def read(path):
            return BIFReader(path).get_model()
    else:
        read = bnet.load
    read(str(path.with_stem("warm")))
    return harness.best_time(lambda _: read(str(path)), repeats=9, cap=20)[0]


def run(names, peers):
    columns = ["BIF ms", ".bn ms", *[f"{peer} ms" for peer in peers]]
    harness.print_header("Loading", "network", *columns)
    ratios = {(kind, peer): {} for kind in ("BIF", ".bn") for peer in peers}
    with tempfile.TemporaryDirectory() as folder:

        def files(name, stem):
            bif, bn = Path(folder, f"{stem}.bif"), Path(folder, f"{stem}.bn")
            bif.write_bytes(gzip.decompress(harness.public_networks()[name].read_bytes()))
            bnet.convert(bif, bn)
            return bif, bn

        files("cancer", "warm")
        for name in names:
            bif, bn = files(name, name)
            times = {"BIF": harness.capped(load_time, "bnet", bif)}
            times[".bn"] = harness.capped(load_time, "bnet", bn)
            times |= {peer: harness.capped(load_time, peer, bif) for peer in peers}
            harness.print_row(name, *[t if isinstance(t, str) else 1e3 * t for t in times.values()])
            for kind, peer in ratios:
                if not isinstance(times[peer], str):
                    ratios[kind, peer][name] = times[peer] / times[kind]
    for (kind, peer), found in ratios.items():
        if found:
            print(f"\n{kind} against {peer}: {harness.summary(found)}")
