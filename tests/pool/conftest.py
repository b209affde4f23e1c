import pytest

from tests.pool.fakes import Events, Fleet


@pytest.fixture
def events():
    return Events()


@pytest.fixture
def fleet():
    return Fleet()
