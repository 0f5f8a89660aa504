import pytest

from support.in_process import Memory
from support.project import Project


@pytest.fixture
def project():
    with Memory.new() as memory:
        yield Project(memory)
