import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

SCREENS = {"projector": (1280, 720), "phone": (390, 800)}
READ_STEP = Path(__file__).with_name("read_step.js").read_text(encoding="utf-8")


@pytest.fixture(params=SCREENS)
def screen(request):
    return SCREENS[request.param]


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page from a file. The test fails on any console message, dialog or request."""
    page = browser.new_page(reduced_motion="reduce", has_touch=True)
    trouble, path = [], tmp_path / "page.html"
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda message: trouble.append(message))
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request))

    def open_page(walkthrough, screen=SCREENS["projector"], step=0):
        path.write_text(getattr(walkthrough, "html", walkthrough), encoding="utf-8")
        page.set_viewport_size({"width": screen[0], "height": screen[1]})
        page.goto("about:blank")
        page.goto(f"{path.as_uri()}#step-{step}")
        return page

    yield open_page
    page.close()
    assert not trouble


@pytest.fixture
def read_step():
    return lambda page: page.evaluate(READ_STEP)


@pytest.fixture
def every_step(read_step):
    def read_all(page):
        steps = [read_step(page)]
        for _ in range(page.evaluate("() => Number(document.getElementById('slider').max)")):
            page.keyboard.press("ArrowRight")
            steps.append(read_step(page))
        return steps

    return read_all


class Firefox:
    """A tab, driven by WebDriver BiDi. Playwright needs a Firefox of its own."""

    def __init__(self, connection):
        self.connection, self.keyboard = connection, self
        self.send("session.new", capabilities={})
        self.tab = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.connection.send(json.dumps({"id": 1, "method": method, "params": params}))
        answer = json.loads(self.connection.recv(timeout=60))
        assert answer["type"] == "success", answer
        return answer["result"]

    def visit(self, path, screen):
        viewport = {"width": screen[0], "height": screen[1]}
        self.send("browsingContext.setViewport", context=self.tab, viewport=viewport)
        self.send("browsingContext.navigate", context=self.tab, url=path.as_uri(), wait="complete")

    def reload(self):
        self.send("browsingContext.reload", context=self.tab, wait="complete")

    def evaluate(self, function):
        call = {"expression": f"JSON.stringify(({function})())", "awaitPromise": False}
        answer = self.send("script.evaluate", target={"context": self.tab}, **call)
        return json.loads(answer["result"]["value"])

    def press(self, key):
        strokes = [
            {"type": x, "value": {"ArrowRight": "\ue014"}[key]} for x in ("keyDown", "keyUp")
        ]
        keyboard = {"type": "key", "id": "keyboard", "actions": strokes}
        self.send("input.performActions", context=self.tab, actions=[keyboard])


@pytest.fixture
def firefox(tmp_path_factory):
    client = pytest.importorskip("websockets.sync.client")
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox on PATH")
    options = ["--headless", "--remote-debugging-port=0", "--profile", tmp_path_factory.mktemp("a")]
    with subprocess.Popen([program, *options], stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            address = next(m[0] for line in process.stderr if (m := re.search(r"ws://\S+", line)))
            with client.connect(f"{address}/session", proxy=None) as connection:
                yield Firefox(connection)
        finally:
            process.terminate()
