"""The immutable network: a frozen DAG whose nodes carry distributions."""

from bnet.model.distributions import (
    ROW_TOLERANCE,
    Array,
    BadRow,
    Distribution,
    Gaussian,
    NoisyMax,
    Table,
    When,
)
from bnet.model.events import (
    AllOf,
    AnyOf,
    Count,
    Event,
    Expectation,
    In,
    Measured,
    Not,
    Question,
    Threshold,
    atoms,
    mentioned,
)
from bnet.model.network import Network, Recipe
from bnet.model.node import Node, state_number, table_node

__all__ = [
    "ROW_TOLERANCE",
    "AllOf",
    "AnyOf",
    "Array",
    "BadRow",
    "Count",
    "Distribution",
    "Event",
    "Expectation",
    "Gaussian",
    "In",
    "Measured",
    "Network",
    "Node",
    "NoisyMax",
    "Not",
    "Question",
    "Recipe",
    "Table",
    "Threshold",
    "When",
    "atoms",
    "mentioned",
    "state_number",
    "table_node",
]
