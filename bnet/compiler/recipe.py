"""A model's text with its parameter values, from which the network can be built again."""

from collections.abc import Mapping
from decimal import Decimal, localcontext

from bnet.compiler.arithmetic import CONTEXT
from bnet.compiler.compilation import Compilation
from bnet.compiler.values import decimal_value
from bnet.compiler.variations import Variations
from bnet.diagnostics import listing, nearest
from bnet.errors import BnetError, QueryError
from bnet.model import Array, Network
from bnet.syntax.parsing import parse
from bnet.syntax.shortcut import Shortcut
from bnet.syntax.source import Source
from bnet.syntax.tree import Program


class TextRecipe:
    def __init__(self, text: str, file: str | None, overrides: Mapping[str, Decimal]) -> None:
        self.text, self.file, self.overrides = text, file, dict(overrides)
        self._variations: Variations | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return TextRecipe, (self.text, self.file, self.overrides)

    def compile(self) -> Compilation:
        """The shortcut's trees hold no places, so faulty nodes are parsed again without it."""
        careful: set[int] = set()
        with localcontext(CONTEXT):
            while True:
                source = Source(self.text, self.file)
                shortcut = Shortcut(source.text)
                program = parse(source, shortcut, careful)
                self._check_names(program)
                compilation = Compilation(source, program, shortcut, self.overrides)
                if compilation.failed <= careful:
                    return compilation
                careful |= compilation.failed

    def _check_names(self, program: Program) -> None:
        known = [parameter.name.text for parameter in program.parameters]
        for name in self.overrides.keys() - known - program.unreadable:
            match = nearest(name, known)
            others = f"the parameters are {listing(known)}" if known else "this model has none"
            hint = f"did you mean `{match}`?" if match else others
            raise QueryError(f"there is no parameter `{name}`", help=hint)

    def network(self) -> Network:
        try:
            compilation = self.compile()
            self._variations = Variations(compilation) if compilation.program.parameters else None
            return compilation.network(self)
        except BnetError as error:
            if not self.overrides or isinstance(error, QueryError):
                raise
            values = listing(f"{name} = {float(v):.10g}" for name, v in self.overrides.items())
            faults = [d._replace(message=f"{d.message}, with {values}") for d in error.diagnostics]
            raise type(error)(faults) from None

    def _with_values(self, values: Mapping[str, float | str]) -> "TextRecipe":
        changed = {name: decimal_value(value, name) for name, value in values.items()}
        return TextRecipe(self.text, self.file, self.overrides | changed)

    def build(self, values: Mapping[str, float | str]) -> Network:
        return self._with_values(values).network()

    @property
    def variations(self) -> Variations:
        if self._variations is None:
            self._variations = Variations(self.compile())
        return self._variations

    @property
    def structural(self) -> frozenset[str]:
        return self.variations.compilation.structural

    def vary(self, network: Network, values: Mapping[str, float | str]) -> Network | None:
        if not values.keys() <= network.parameters.keys() - self.structural:
            return None
        recipe = self._with_values(values)
        recipe._variations = self.variations
        if (found := self.variations.rebuilt(recipe.overrides, values)) is None:
            return None
        parameters, distributions = found
        nodes = [network.nodes[name]._replace(distribution=d) for name, d in distributions.items()]
        return network.with_numbers(nodes, {n: float(v) for n, v in parameters.items()}, recipe)

    def tangents(self, parameter: str) -> Mapping[str, Array]:
        return self.variations.tangents(self.overrides, parameter)
