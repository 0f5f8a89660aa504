import pytest

from support.site import Site


@pytest.fixture
def site(user):
    user.configure("[daemon]\nui_port = 0\n")
    return Site(user)
