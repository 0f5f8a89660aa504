import pytest


@pytest.fixture
def agent(user, shop):
    with user.agent(shop, "--profile", "full") as client:
        yield client
