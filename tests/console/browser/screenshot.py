"""Saves the README's picture of the demo to the path given. `nox -s screenshot` runs it."""

import sys

from tests.console.browser.chromium import chromium
from tests.console.command import console_link

if __name__ == "__main__":
    with console_link("--demo", "--write", "--actor=support") as link, chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 1040}, device_scale_factor=1.5)
        page.goto(link)
        page.screenshot(path=sys.argv[1])
