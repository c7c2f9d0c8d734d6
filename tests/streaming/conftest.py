from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from stream_app.cli import main
from tests.streaming.harness import Deployment


@pytest.fixture
def make_service(broker, tmp_path):
    """Makes a `Deployment`: topics of its own on the shared broker, and workers that tick quickly."""
    with ExitStack() as stack:

        def make(partitions=1, address=broker, **tables):
            return stack.enter_context(Deployment(address, tmp_path, partitions, **{"tick": 0.1} | tables))

        yield make


@pytest.fixture
def service(make_service):
    return make_service()


@pytest.fixture
def cowatch():
    """`cowatch(service, *arguments)` runs a command with that service's settings, and returns its output."""

    def run(service, *arguments, fails=False):
        result = CliRunner().invoke(
            main, list(map(str, arguments)), env=service.environment(), catch_exceptions=False
        )
        assert bool(result.exit_code) == fails, result.output
        return result.output

    return run
