import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public logs."""
    folder = os.environ.get("COWATCH_DATA")
    if not folder:
        pytest.skip("set COWATCH_DATA to the folder of public logs")
    return Path(folder).resolve()
