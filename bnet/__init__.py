"""Bayesian networks written as text and answered exactly."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imports are most of the command line's latency, so each name loads on first use.
_EXPORTS = {
    "bnet.errors": (
        "BnetError DataError EvidenceError ImpossibleEvidence MissingExtra ModelError "
        "Note QueryError TooLarge"
    ),
    "bnet.model": "Network Node table_node",
    "bnet.storage": "load loads dumps save convert",
    "bnet.inference": "query joint evidence",
    "bnet.inference.plans": "plan",
    "bnet.inference.most_probable": "mpe",
    "bnet.analysis.probability": "probability",
    "bnet.analysis.check": "check",
    "bnet.analysis.summary": "info",
    "bnet.analysis.explanation": "explain",
    "bnet.analysis.frequencies": "freq",
    "bnet.analysis.outcomes": "table",
    "bnet.analysis.sweeps": "sweep",
    "bnet.analysis.solutions": "solve",
    "bnet.analysis.sensitivities": "sensitivity",
    "bnet.analysis.information": "next_test",
    "bnet.cases.scoring": "score evaluate score_file",
    "bnet.cases.sampling": "sample sample_file",
    "bnet.cases.fitting": "fit",
    "bnet.editor.formatting": "format_text format_file",
    "bnet.editor.view.server": "view",
    "bnet.drawing.diagram": "draw",
    "bnet.drawing.charts": "chart",
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'bnet' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOME[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
