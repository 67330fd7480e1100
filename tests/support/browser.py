"""Chromium, and text that would take over a page that failed to escape it."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support.processes import program

MARKUP = '"></textarea></title></svg></pre><img src=x onerror=alert(1)>'


@contextmanager
def chromium():
    executable = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-gpu"])
