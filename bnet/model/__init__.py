"""Nodes come in, and a checked, immutable `Network` goes out, for every other package to read.

A node has states, parents and a distribution: a table, or a gate over the `events` of its parents.

>>> rain = Node("Rain", ("yes", "no"), (), Table([0.2, 0.8]))
>>> wet = Node("Wet", ("yes", "no"), ("Rain",), When(In("Rain", frozenset([0]))))
>>> Network([wet, rain]).order
('Rain', 'Wet')
"""

from bnet.model.arrays import table_node
from bnet.model.events import (
    AllOf,
    AnyOf,
    Atom,
    Count,
    Event,
    Function,
    FunctionTable,
    Helper,
    In,
    Input,
    Measured,
    Not,
    Threshold,
    Yields,
    atoms,
    mentioned,
)
from bnet.model.network import Network, Prior, Recipe, Variants
from bnet.model.nodes import (
    ROW_TOLERANCE,
    Array,
    BadRow,
    Computed,
    Decision,
    Distribution,
    Gaussian,
    Kind,
    Member,
    NamedRows,
    Node,
    NoisyMax,
    Pending,
    Shares,
    Table,
    Term,
    Utility,
    When,
    member_of,
)
from bnet.model.questions import (
    AnyQuestion,
    Expectation,
    MeanQuestion,
    Premise,
    Question,
    TailQuestion,
)
from bnet.model.states import Intervals, Levels, Scale, state_number

__all__ = [
    "ROW_TOLERANCE",
    "AllOf",
    "AnyOf",
    "AnyQuestion",
    "Array",
    "Atom",
    "BadRow",
    "Computed",
    "Count",
    "Decision",
    "Distribution",
    "Event",
    "Expectation",
    "Function",
    "FunctionTable",
    "Gaussian",
    "Helper",
    "In",
    "Input",
    "Intervals",
    "Kind",
    "Levels",
    "MeanQuestion",
    "Measured",
    "Member",
    "NamedRows",
    "Network",
    "Node",
    "NoisyMax",
    "Not",
    "Pending",
    "Premise",
    "Prior",
    "Question",
    "Recipe",
    "Scale",
    "Shares",
    "Table",
    "TailQuestion",
    "Term",
    "Threshold",
    "Utility",
    "Variants",
    "When",
    "Yields",
    "atoms",
    "member_of",
    "mentioned",
    "state_number",
    "table_node",
]
