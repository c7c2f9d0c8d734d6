import pytest

from tests.audience.service import Service, busy_service


@pytest.fixture
def service():
    return busy_service()


@pytest.fixture
def empty():
    return Service()
