"""Finds the compiled form of the modules that hold hot loops.

Those are plain `.py` files, which run as they are if nothing has been compiled. A build lies in a
folder named after their digest, so one that was made before an edit is never found.
`BNET_KERNEL=python` ignores any build, and `BNET_KERNEL=checked` takes the one that checks bounds.

>>> description() in ("compiled kernel", "uncompiled kernel")
True
"""

import os
import sys
import zlib
from collections.abc import MutableSequence
from importlib.machinery import EXTENSION_SUFFIXES

# Their indices are checked before the loops, and not in them.
LOOPS = (
    "engine.annealing",
    "engine.arrows",
    "engine.circuit",
    "engine.families",
    "engine.kernel",
    "engine.memory",
    "engine.ordering",
    "engine.plan",
    "engine.scopes",
    "engine.search",
    "engine.stages",
    "results.shares",
)
# What lies between those is most of a small query. These keep Python's checks on objects.
MODULES = (
    *LOOPS,
    "engine.executor",
    "engine.planner",
    "engine.problem",
    "findings.conditions",
    "findings.kinds",
    "inference.answers",
    "inference.choices",
    "inference.conditioning",
    "inference.expectations",
    "inference.factors",
    "inference.marginals",
    "inference.requests",
    "inference.run",
    "inference.scenarios",
    "inference.structure",
)
PACKAGE = os.path.dirname(os.path.dirname(__file__))
BUILDS = os.path.join(PACKAGE, "native", "builds")
# Of the C types: without bounds checks, and with them.
DECLARATIONS = [os.path.join(PACKAGE, "native", f"{k}types.pxd") for k in ("", "checked_")]


def source(module: str) -> str:
    return os.path.join(PACKAGE, *module.split(".")) + ".py"


def build_folder(checked: bool) -> str:
    """Where the build of the sources belongs, as they are now."""
    digest = 0
    for path in (*map(source, MODULES), *DECLARATIONS):
        with open(path, "rb") as stream:
            digest = zlib.crc32(stream.read(), digest)
    return os.path.join(
        BUILDS, f"{digest:08x}-{sys.implementation.cache_tag}" + "-checked" * checked
    )


def _current_build() -> str | None:
    kind = os.environ.get("BNET_KERNEL")
    if kind == "python" or not os.path.isdir(BUILDS):
        return None
    if os.path.isdir(folder := build_folder(kind == "checked")):
        return folder
    print(
        "warning: bnet's kernel has changed since it was compiled, so it runs uncompiled; "
        "`python -m bnet.native.build` compiles it again",
        file=sys.stderr,
    )
    return None


_BUILD = _current_build()


def prefer_compiled(package: str, path: MutableSequence[str]) -> None:
    """A package that has such modules calls this first, with its `__name__` and `__path__`."""
    if _BUILD:
        path.insert(0, os.path.join(_BUILD, *package.split(".")))


def is_compiled() -> bool:
    kernel = os.path.join(_BUILD or "", "bnet", "engine", "kernel" + EXTENSION_SUFFIXES[0])
    return bool(_BUILD) and os.path.exists(kernel)


def description() -> str:
    return "compiled kernel" if is_compiled() else "uncompiled kernel"
