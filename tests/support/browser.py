"""Chromium, and text that would take over a page that failed to escape it."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support.processes import program

PHONE = {"width": 360, "height": 700}
MARKUP = '"></textarea></title></svg></pre><img src=x onerror=alert(1)>'


@contextmanager
def chromium():
    executable = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-gpu"])


def press(page, name, within="body"):
    with page.expect_navigation():
        page.locator(within).get_by_role("button", name=name).click()


def assert_sound(page):
    """No markup got in, every field has a label, and nothing is wider than the screen."""
    assert page.locator("img, body script, a[href^='javascript'], a[href*='example.com']").count() == 0
    fields = page.locator("textarea, select, input:not([type=hidden])")
    assert fields.count() == page.locator("label > :is(textarea, select, input)").count()
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
