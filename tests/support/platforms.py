"""Marks for tests that only some systems can run."""

import sys

import pytest

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX system")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
