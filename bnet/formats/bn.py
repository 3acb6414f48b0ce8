"""bnet's own format. Reading is the compiler's job, and the writer loads only when it is used."""

from bnet.compiler import compile_text
from bnet.compiler.recipe import TextRecipe
from bnet.model import Network

read = compile_text


def write(network: Network) -> str:
    from bnet.formats import bn_writer

    if isinstance(network.recipe, TextRecipe):
        return bn_writer.rewritten(network.recipe)
    return bn_writer.written(network)
