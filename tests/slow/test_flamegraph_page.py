"""The flame graph in a real browser, driven with a mouse and a keyboard."""

import itertools
import json
import os
import select

import pytest
from harness import Background, need_tools, wait_until
from harness.process import TIMEOUT_SECONDS
from scripted import HOSTILE, Frame, Type, frames, script_fixture

__all__ = ["script_fixture"]
CHROMIUM = [
    "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--window-size=1200,600",
    "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe",
]
FRAME = "[...document.querySelectorAll('.frame')].find(frame => frame.querySelector('text').textContent == %s)"


class Page:
    """Speaks the DevTools protocol: JSON messages, each ended by a NUL."""

    def __init__(self, commands, replies):
        self._commands, self._replies = commands, replies
        self._numbers = itertools.count(1)
        self._unread = b""
        self._session = {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._replies], [], [], TIMEOUT_SECONDS)[0], "the browser does not answer"
            received = self._replies.read(65536)
            assert received, "the browser has ended"
            self._unread += received
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def call(self, method, **parameters):
        number = next(self._numbers)
        request = {"id": number, "method": method, "params": parameters, **self._session}
        self._commands.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != number:
            self.events.append(message)
        assert "result" in message, message
        return message["result"]

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def text(self, identifier):
        return self.value(f"document.getElementById('{identifier}').textContent")

    def box(self, element):
        return self.value(f"{element}.getBoundingClientRect().toJSON()")

    def width(self, name):
        return self.box(FRAME % json.dumps(name) + ".querySelector('rect')")["width"]

    def click(self, element):
        box = self.box(element)
        place = {"x": box["x"] + 3, "y": box["y"] + 8}
        for kind in ("mouseMoved", "mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def press(self, key):
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key)

    def heard(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]


@pytest.fixture
def page(tmp_path):
    need_tools("chromium")
    (browser_reads, we_write), (we_read, browser_writes) = os.pipe(), os.pipe()
    environment = {"HOME": tmp_path, "DBUS_SESSION_BUS_ADDRESS": "disabled:", "DBUS_SYSTEM_BUS_ADDRESS": "disabled:"}
    # The browser expects the two pipes as descriptors 3 and 4.
    launch = ["bash", "-c", f'exec "$@" 200<&{browser_reads} 201>&{browser_writes} 3<&200 4>&201', "bash"]
    with Background(*launch, *CHROMIUM, f"--user-data-dir={tmp_path}/profile", env=environment,
                    pass_fds=(browser_reads, browser_writes)):
        os.close(browser_reads)
        os.close(browser_writes)
        with open(we_write, "wb", 0) as commands, open(we_read, "rb", 0) as replies:
            yield Page(commands, replies)


@pytest.mark.parametrize("name", ["graph.svg", "graph.html"])
def test_zoom_and_search(script, page, tmp_path, name):
    alloc = Type("alloc", ("size",))
    script.event(alloc, 500, stack=frames("alloc load load parse main"))
    script.event(alloc, 250, stack=frames("alloc parse main"))
    script.event(alloc, 250 - len(HOSTILE), stack=frames("alloc save main"))
    for text in HOSTILE:
        script.event(alloc, 1, stack=[Frame(text), *frames("save main")])
    script.tapline(*script.arguments("--weight", "size", "-o", name))
    page.call("Page.navigate", url=(tmp_path / name).as_uri())
    wait_until(lambda: page.value("document.getElementById('search') != null"))
    whole = page.width("all")
    assert whole > 1000 and page.width("save") == pytest.approx(whole / 4, abs=2)

    page.click(FRAME % '"save"' + ".querySelector('rect')")
    assert page.text("details") == "save (size 250, 25.00%)"
    assert page.width("save") == pytest.approx(whole, abs=2) and page.width("parse") == 0
    page.click(FRAME % '"<script>alert(1)</script>"' + ".querySelector('rect')")
    assert page.text("details") == "<script>alert(1)</script> (size 1, 0.10%)"
    page.click("document.getElementById('reset')")
    assert page.width("parse") == pytest.approx(whole * 0.75, abs=2)

    for typed, share, count in (("LOAD", 0, 0), ("load", 50, 2), ("^(load|save)$", 75, 3), ("alert(1", 0.1, 1)):
        page.press("Escape")
        page.press("/")
        page.call("Input.insertText", text=typed)
        assert page.text("matched") == f"Matched: {share:.2f}%"
        assert page.value("document.querySelectorAll('.match').length") == count

    assert not page.heard("Runtime.exceptionThrown") and not page.heard("Page.javascriptDialogOpening")
    urls = {event["request"]["url"] for event in page.heard("Network.requestWillBeSent")}
    assert {url for url in urls if not url.startswith("data:")} == {(tmp_path / name).as_uri()}
