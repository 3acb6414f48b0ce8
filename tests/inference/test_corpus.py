"""Public networks against reference answers from a separate solver."""

import json
import tracemalloc
from functools import partial

import pytest

import bnet
from bnet.engine import executor, forward_pass
from bnet.formats.findings import read_findings
from bnet.inference import run
from tests.benchmarks.streams import make_stream

SOLVED = """90-24-1e20 90-30-1e60 90-38-1e80 BN_0 BN_8 BN_12 BN_14 BN_16 BN_20 BN_22 BN_26 BN_30
BN_34 BN_38 BN_42 BN_47 BN_49 BN_55 BN_63 BN_80 BN_86 BN_94 BN_100"""


def answers(corpus, name):
    return json.loads((corpus / "answers" / f"{name}.json").read_text())


def instance(corpus, name):
    network = bnet.load(corpus / "uai2006" / f"{name}.uai.gz")
    return network, read_findings(corpus / "uai2006" / f"{name}.evid", network)


def test_public_networks_from_bif_and_from_bn(corpus, public, public_name):
    original = public(public_name)
    for network in (original, bnet.loads(bnet.dumps(original))):
        for case in answers(corpus, "bnlearn")[public_name]:
            found = bnet.query(network, list(case["posteriors"]), case["given"])
            assert found.log10_evidence == pytest.approx(case["log10_evidence"], abs=1e-9)
            for name, expected in case["posteriors"].items():
                assert found[name] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", SOLVED.split())
def test_hard_instances(corpus, cli, name):
    files = [corpus / "uai2006" / f"{name}.{ending}" for ending in ("uai.gz", "evid")]
    found = cli("evidence", files[0], "--given-file", files[1], "--max-memory", "4G", "--json")
    expected = answers(corpus, "uai2006")[name]["log10_evidence"]
    assert found.json()["log10_evidence"] == pytest.approx(expected, abs=1e-8)


def test_two_orders_agree_on_a_linkage_instance(corpus, monkeypatch):
    network, given = instance(corpus, "BN_69")
    found, plans = [], []
    for seed in (0, 1):
        monkeypatch.setattr(run, "quick_plan", lambda _: None)
        monkeypatch.setattr(executor, "forward_pass", partial(forward_pass, seed=seed))
        plans.append(bnet.plan(network, [], given).order)
        found.append(bnet.evidence(network, given))
    assert plans[0] != plans[1]
    assert found[0] == pytest.approx(found[1], abs=1e-10)


@pytest.mark.parametrize("marginals", [False, True])
def test_slicing_keeps_the_peak_within_the_budget(corpus, marginals):
    network, given = instance(corpus, "BN_14")
    # A query about the findings' parents cannot be split, which would spare it the slices.
    targets = [p for (name,) in given for p in network.nodes[name].parents] * marginals
    budget = bnet.plan(network, targets, given).peak_bytes / 4
    assert bnet.plan(network, targets, given, max_memory=budget).slices > 1
    tracemalloc.start()
    found = bnet.query(network, targets, given, max_memory=budget)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= budget
    expected = answers(corpus, "uai2006")["BN_14"]["log10_evidence"]
    assert found.log10_evidence == pytest.approx(expected, abs=1e-8)


def test_all_marginals_of_munin1_are_sliced_to_fit_the_cache(public):
    """Run whole, these plans hold 300 MiB and take three times as long."""
    network = public("munin1")
    for _, given in make_stream(network, "all", 0)[:3]:
        assert bnet.plan(network, None, given).peak_bytes < 100 * 2**20
