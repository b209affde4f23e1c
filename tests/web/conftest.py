import pytest

from tests.web.site import open_site, write_history


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """One service for all the tests that do it no lasting harm."""
    top = tmp_path_factory.mktemp("site")
    history = write_history(top / "home")
    with open_site(top) as site:
        site.history, site.top = history, top
        yield site
