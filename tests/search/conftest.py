import pytest

from tests.search.archive import Archive


@pytest.fixture
def archive(home, config):
    return Archive(home, config)
