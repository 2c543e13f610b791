"""Starting the machine's own Chromium, with no traffic of its own."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

# Playwright already turns off updates, sync and metrics. This keeps any other name from resolving.
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        raise RuntimeError("Chromium is not on PATH; on Debian, run: apt-get install chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=[LOOPBACK_ONLY]) as browser,
    ):
        yield browser
