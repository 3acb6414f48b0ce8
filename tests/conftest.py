import os
from pathlib import Path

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
