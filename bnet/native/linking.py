"""Lets the compiled modules call each other in C, although they are plain Python.

Cython needs a `.pxd` file for that, and `cimport` in place of `import`. Both follow from a module's
decorators and annotations, so they are made here, on copies, and no declaration is written twice.
"""

import ast
from collections.abc import Iterator, Mapping

TYPES = "bnet.native.types"

_KINDS = {"cython.cclass": "cdef class", "cython.cfunc": "cdef", "cython.ccall": "cpdef"}
# Cython refuses a subclass of a built-in type, so `str` and `int` are left out: NumPy has its own.
_CONTAINERS = {"bytearray", "dict", "frozenset", "list", "set", "tuple"}
_IN_C = {"float": "double", **{f"cython.{name}": name for name in ("bint", "double", "void")}}


def _decorators(definition: ast.AST) -> list[str]:
    return list(map(ast.unparse, getattr(definition, "decorator_list", ())))


def _kind(definition: ast.AST) -> str | None:
    return next(filter(None, map(_KINDS.get, _decorators(definition))), None)


def c_names(text: str) -> set[str]:
    """Those of a module's C classes and C functions."""
    return {getattr(each, "name", "") for each in ast.parse(text).body if _kind(each)}


class Linked:
    """A module's `source` and `declarations` for Cython. `exports` has the C names by module."""

    def __init__(self, text: str, exports: Mapping[str, set[str]]) -> None:
        module, declarations = ast.parse(text), ["cimport cython"]
        self._known = c_names(text) | _CONTAINERS
        self._edits: dict[ast.stmt | ast.expr, str] = {}
        for each in module.body:
            if isinstance(each, ast.ImportFrom) and each.module in (TYPES, *exports):
                names = [alias.name for alias in each.names]
                in_c = [n for n in names if each.module == TYPES or n in exports[each.module]]
                self._known.update(in_c)
                declarations += [f"from {each.module} cimport {name}" for name in in_c]
                places = [f"{'cython.cimports.' * (name in in_c)}{each.module}" for name in names]
                self._edits[each] = "; ".join(map("from {} import {}".format, places, names))
            elif isinstance(each, ast.ClassDef) and _kind(each):
                declarations += self._class(each)
            elif isinstance(each, ast.FunctionDef) and _kind(each):
                declarations.append(self._function(each))
        for node in ast.walk(module):
            for annotation in (getattr(node, "annotation", None), getattr(node, "returns", None)):
                if annotation and node not in self._edits:
                    self._edits[annotation] = self._type(annotation)[0]
        self.source, self.declarations = self._edited(text), "\n".join(declarations) + "\n"

    def _edited(self, text: str) -> str:
        """Every line keeps its number, for tracebacks."""
        lines = text.encode().split(b"\n")
        for node in sorted(self._edits, key=lambda n: (n.lineno, n.col_offset), reverse=True):
            first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
            before, after = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
            line = before + self._edits[node].encode() + after
            lines[first : last + 1] = [line, *[b""] * (last - first)]
        return b"\n".join(lines).decode()

    def _type(self, annotation: ast.expr | None) -> tuple[str, str]:
        """As the source and as a `.pxd` spell it. What C has no use for is any object."""
        match annotation:
            case ast.Constant(str(text)):
                return self._type(ast.parse(text, mode="eval").body)
            case ast.Subscript(container):
                return self._type(container)
            case ast.BinOp(left, right=ast.Constant(None)) if self._type(left)[0] in self._known:
                name = self._type(left)[0]
                return f"{name} | None", name
        name = ast.unparse(annotation) if annotation else ""
        is_typed = name in self._known or name in _IN_C
        return (name, _IN_C.get(name, name)) if is_typed else ("object", "object")

    def _class(self, definition: ast.ClassDef) -> Iterator[str]:
        """An attribute is for C alone, unless it is a dataclass's or is given a `visibility`."""
        is_data = any(own.startswith("dataclass") for own in _decorators(definition))
        yield from ["@cython.final"] * ("cython.final" in _decorators(definition))
        yield f"cdef class {definition.name}:"
        for each in definition.body:
            if isinstance(each, ast.AnnAssign):
                name, kind, visibility = (
                    ast.unparse(each.target),
                    each.annotation,
                    "readonly" * is_data,
                )
                self._edits[each] = "pass"
                if isinstance(each.value, ast.Call) and not is_data:
                    kind, (visible,) = each.value.args[0], each.value.keywords
                    visibility = ast.literal_eval(visible.value)
                elif each.value:
                    self._edits[each] = f"{name} = {ast.unparse(each.value)}"
                yield f"    cdef {visibility} {self._type(kind)[1]} {name}"
            elif isinstance(each, ast.FunctionDef) and _kind(each):
                yield f"    {self._function(each)}"

    def _function(self, definition: ast.FunctionDef) -> str:
        own, decorators = definition.args, _decorators(definition)
        arguments = [
            f"{self._type(each.annotation)[1]} " * (each.arg != "self")
            + each.arg
            + "=*" * (number >= len(own.args) - len(own.defaults))
            for number, each in enumerate(own.args)
        ]
        ending = " noexcept" * ("cython.exceptval(check=False)" in decorators)
        ending += " nogil" * ("cython.nogil" in decorators)
        result = self._type(definition.returns)[1]
        return f"{_kind(definition)} {result} {definition.name}({', '.join(arguments)}){ending}"
