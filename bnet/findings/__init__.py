"""Reads what a question is conditioned on: findings, likelihoods, interventions and budgets.

Text or Python values come in, and go out checked against the network, with states as positions.

>>> from bnet.findings.parsing import read_findings
>>> read_findings(bnet.load("networks/screening.bn"), "Test=negative")
[Observed(label='Test=negative', node='Test', state=1)]
"""

from bnet import native

native.prefer_compiled(__name__, __path__)
