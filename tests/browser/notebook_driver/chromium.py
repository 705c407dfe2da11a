"""Locates and launches headless Chromium, with network access limited to loopback."""

import os
import shutil
from contextlib import contextmanager

_LAUNCH_ARGUMENTS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-quic",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
]


def find_chromium():
    """Return the path of the executable named by ``$CHROMIUM``, else of a Chromium or Chrome on PATH, else None."""
    for name in (os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"):
        if name and (path := shutil.which(name)):
            return path
    return None


@contextmanager
def launch_browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_LAUNCH_ARGUMENTS)
        yield browser
        browser.close()
