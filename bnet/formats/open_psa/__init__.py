"""Reads fault trees and event trees in the Open-PSA Model Exchange Format.

`files` joins a model's files, and `constructs` finds its definitions. `formulas`, `expressions`,
`common_causes` and `event_trees` turn those into `nodes`, of which the `reader` makes the network.

>>> import bnet
>>> bnet.load("networks/leak.xml").sequences
('Safe', 'Damage', 'Release')
"""

from bnet.formats.open_psa.reader import read

__all__ = ["read"]
