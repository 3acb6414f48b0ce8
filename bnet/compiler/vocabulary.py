"""The names of the language's functions and labels."""

from bnet.compiler.definitions import GATES
from bnet.numbers import functions
from bnet.numbers.row_forms import CALLS

# By name, how many numbers each takes; None for one or more. Expanding removes the last two.
FUNCTIONS = {name: entry.arity for name, entry in functions.FUNCTIONS.items()}
FUNCTIONS |= {"sum": None, "midpoint": 1}
QUANTIFIERS = ("any", "all", "count")
DISTRIBUTIONS = (*CALLS, *GATES)
# Each with an example.
QUESTIONS = {
    "P": "P(Rain = yes)",
    "E": "E(Loss)",
    "quantile": "quantile(Loss, 99%)",
    "tail_mean": "tail_mean(Loss, 99%)",
}
WORLDS = ("do", "had")  # among a question's conditions
