import os
import subprocess
import sys

import pytest


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer needs terabytes of address space")
def test_address_space_follows_the_limits_and_too_little_is_explained():
    program = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))\n"
        "from tests.engine.plays import *\n"
        "small = engine_with(limits={'videos': 20_000, 'viewers': 20_000, 'publishers': 100})\n"
        "print(learned(browsing(0), small).events)\n"
        "engine_with()"
    )
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each would reserve its own buffers
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, env=environment)
    assert result.stdout == "4000\n"
    assert "CowatchError: cannot reserve another 64.0 GiB" in result.stderr
    assert "`ulimit -v` allows 8.0 GiB: raise it, or lower limits.videos" in result.stderr
