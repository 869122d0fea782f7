import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from rulestream import Model

QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a model's report, some HTML or a server's page. The test fails on an error, or a request elsewhere."""
    contexts, faults = [], []

    def visit(model="m.db", width=1280, html=None, url=None, token=None):
        if not url:
            (path := tmp_path / "visited.html").write_text(html or Model(tmp_path / model).report(), "utf-8")
        login = token and {"username": "", "password": token}
        size = {"width": width, "height": 900}
        contexts.append(browser.new_context(offline=not url, http_credentials=login, viewport=size))
        tab, home = contexts[-1].new_page(), url or path.as_uri()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: message.type == "error" and not url and faults.append(message.text))
        tab.on("request", lambda request: request.url.startswith(home) or faults.append(request.url))
        tab.goto(home)
        return tab

    yield visit
    for context in contexts:
        context.close()
    assert not faults


def cells(tab, section, label):
    return tab.locator(f'#{section} td[data-label="{label}"]')
