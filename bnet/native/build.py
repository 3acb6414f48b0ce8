"""Compiles the hot modules: `python -m bnet.native.build [--checked]`, and pip's build hook."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from bnet import native
from bnet.native.linking import TYPES, Linked, c_names


def copy_sources(scratch: Path, checked: bool) -> dict[str, Path]:
    """By module, its source as Cython takes it, with its declarations beside it."""
    texts = {f"bnet.{m}": Path(native.source(m)).read_text("utf-8") for m in native.MODULES}
    exports = {module: c_names(text) for module, text in texts.items()}
    paths = {module: scratch.joinpath(*module.split(".")) for module in (*texts, TYPES)}
    for folder in {scratch / "bnet", *[path.parent for path in paths.values()]}:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "__init__.py").touch()
    shutil.copy(native.DECLARATIONS[checked], paths[TYPES].with_suffix(".pxd"))
    for module, text in texts.items():
        linked = Linked(text, exports)
        paths[module].with_suffix(".py").write_text(linked.source, "utf-8")
        paths[module].with_suffix(".pxd").write_text(linked.declarations, "utf-8")
    return {module: paths[module].with_suffix(".py") for module in texts}


def translated(module: str, source: Path, checked: bool) -> Any:
    """A module as C, ready for setuptools."""
    from Cython.Build import cythonize
    from setuptools import Extension

    directives = {
        "binding": False,
        "auto_pickle": False,
        "nonecheck": True,
        "show_performance_hints": False,
    }
    if is_loop := module.removeprefix("bnet.") in native.LOOPS:
        directives.update(boundscheck=checked, wraparound=False, cdivision=True, cpow=True)
        directives.update(nonecheck=False)
    # No multiplication is fused with an addition, which would change the last digits.
    flags = ["-O3" if is_loop and not checked else "-O2", "-g0", "-w", "-ffp-contract=off"]
    (extension,) = cythonize(  # type: ignore[no-untyped-call]
        Extension(module, [str(source)], extra_compile_args=[] if os.name == "nt" else flags),
        include_path=[str(source.parents[module.count(".")])],
        compiler_directives=directives,
        quiet=True,
    )
    return extension


def build(checked: bool = False) -> Path:
    """Returns the folder of the build, which appears only once it is whole."""
    from setuptools import Distribution

    folder = Path(native.build_folder(checked))
    with tempfile.TemporaryDirectory() as scratch:
        sources = copy_sources(Path(scratch), checked)
        extensions = [translated(module, path, checked) for module, path in sources.items()]
        command = Distribution({"ext_modules": extensions}).get_command_obj("build_ext")
        command.build_temp, command.build_lib = scratch, os.path.join(scratch, "built")
        command.parallel = os.cpu_count()
        command.ensure_finalized()
        command.run()
        digest = folder.name.partition("-")[0]
        for old in folder.parent.glob("*"):
            if old == folder or not old.name.startswith(digest):
                shutil.rmtree(old)
        shutil.move(command.build_lib, arriving := folder.with_name("arriving"))
    return arriving.rename(folder)


if __name__ == "__main__":
    build("--checked" in sys.argv)
