import shutil

import pytest
from playwright.sync_api import sync_playwright

from rulestream import Model

QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a model's report or some HTML. The test fails if the page logs an error or asks for anything."""
    context, faults = browser.new_context(offline=True), []

    def visit(model="m.db", width=1280, html=None):
        (path := tmp_path / "visited.html").write_text(html or Model(tmp_path / model).report(), "utf-8")
        tab = context.new_page()
        tab.set_viewport_size({"width": width, "height": 900})
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        tab.goto(path.as_uri())
        return tab

    yield visit
    context.close()
    assert not faults
