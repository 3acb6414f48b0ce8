import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus():
    """The folder of public networks and reference answers."""
    folder = os.environ.get("BNET_CORPUS")
    if not folder:
        pytest.skip("set BNET_CORPUS to the folder of public networks to run this test")
    assert Path(folder).is_dir(), f"BNET_CORPUS is not a folder: {folder}"
    return Path(folder).resolve()


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and returns its exit code, output and errors."""
    from bnet.cli import main

    def run(*words):
        try:
            code = main([str(word) for word in words])
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err, json=lambda: json.loads(out))

    return run


@pytest.fixture(scope="session")
def networks():
    return Path(__file__).parent.parent / "networks"
