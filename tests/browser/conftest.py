import shutil

import pytest


@pytest.fixture
def page():
    """A page in headless Chromium. Its `errors` lists script errors and non-local requests."""
    from playwright.sync_api import sync_playwright

    candidates = filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser")))
    executable = next(candidates, None)
    assert executable, "These tests need Chromium or Chrome on the PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.errors = []

        def block_request(route):
            page.errors.append(route.request.url)
            route.abort()

        page.route(lambda url: url.startswith("http") and "//127.0.0.1:" not in url, block_request)
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        yield page
        browser.close()
