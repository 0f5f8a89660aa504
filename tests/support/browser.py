"""The system's Chromium, headless, kept from reaching anything but loopback."""

import shutil
import tempfile
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support.user import scratch_environment

EXECUTABLE = shutil.which("chromium") or shutil.which("chromium-browser")
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    with (
        tempfile.TemporaryDirectory(prefix="am-", ignore_cleanup_errors=True) as home,
        sync_playwright() as playwright,
        playwright.chromium.launch(
            executable_path=EXECUTABLE, args=_OFFLINE, env=scratch_environment(home)
        ) as browser,
    ):
        yield browser
