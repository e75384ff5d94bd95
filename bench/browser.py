"""Drives a headless Chromium through chromedriver, which both must be on the PATH."""

import base64
import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from common import Json, background

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
OFFLINE = ["--disable-background-networking", "--disable-component-update"]


@dataclass
class Browser:
    port: int
    session: str = ""

    def ask(self, method: str, path: str, body: Json | None = None) -> Any:  # noqa: ANN401
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, self.session + path, None if body is None else json.dumps(body))
        answer = connection.getresponse()
        value = json.load(answer)["value"]
        if answer.status != 200:
            raise RuntimeError(f"{path}: {value['message']}")
        return value

    def go(self, address: str) -> None:
        self.ask("POST", "/url", {"url": address})

    def click(self, selector: str, index: int) -> None:
        """As a pointer does, so it fails if the element is hidden or covered."""
        found = self.ask("POST", "/elements", {"using": "css selector", "value": selector})
        self.ask("POST", f"/element/{next(iter(found[index].values()))}/click", {})

    def value(self, expression: str) -> Any:  # noqa: ANN401
        return self.ask("POST", "/execute/sync", {"script": f"return {expression}", "args": []})

    def photograph(self, path: Path) -> None:
        """The whole page."""
        clip = self.value("{x: 0, y: 0, scale: 1, width: innerWidth, height: document.documentElement.scrollHeight}")
        command = {"cmd": "Page.captureScreenshot", "params": {"captureBeyondViewport": True, "clip": clip}}
        path.write_bytes(base64.b64decode(self.ask("POST", "/goog/cdp/execute", command)["data"]))


@contextmanager
def browsing(width: int) -> Iterator[Browser]:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        browser = Browser(unused.getsockname()[1])
    # Chromium does not start as root with its sandbox.
    flags = FLAGS + OFFLINE + (["--no-sandbox"] if os.geteuid() == 0 else [])
    screen = {"width": width, "height": 800, "pixelRatio": 1, "mobile": False, "touch": False}
    options = {"args": flags, "mobileEmulation": {"deviceMetrics": screen}}
    with background("chromedriver", f"--port={browser.port}") as driver:
        while driver.poll() is None:
            with suppress(ConnectionError):
                browser.ask("GET", "/status")
                break
            time.sleep(0.1)
        session = browser.ask("POST", "/session", {"capabilities": {"alwaysMatch": {"goog:chromeOptions": options}}})
        browser.session = f"/session/{session['sessionId']}"
        try:
            yield browser
        finally:
            browser.ask("DELETE", "")
