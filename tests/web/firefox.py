"""The keying page in Firefox, through its own Marionette protocol.

Playwright drives only a Firefox of its own making, which no system's packages have.
"""

import json
import os
import socket
import subprocess
import time
from contextlib import suppress

from tests.support.programs import firefox_path
from tests.support.servers import HOST, Server
from tests.support.waiting import wait_until
from tests.web.browser import SEEING_MS

_ENTER = "\ue006"
_VISIBLE_TEXT = """
const found = [...document.querySelectorAll(arguments[0])].filter((one) => one.checkVisibility());
return found.length ? found.map((one) => one.textContent).join() : null;
"""


class Firefox(Server):
    """It has those methods of `KeyingPage` that keying needs."""

    def sign_in(self, link, name="desk one"):
        self._send("WebDriver:Navigate", url=link)
        self.reads("input[name=name]:focus", "")
        self.types(f"{name}\n")
        return self

    def sees(self, piece):
        self.reads(f"#piece[data-id='{piece}']:not(.checking)", "")
        self.looks()

    def looks(self):
        time.sleep((SEEING_MS + 10) / 1000)

    def types(self, keys):
        presses = [
            {"type": motion, "value": key}
            for key in keys.replace("\n", _ENTER)
            for motion in ("keyDown", "keyUp")
        ]
        keyboard = {"type": "key", "id": "keyboard", "actions": presses}
        self._send("WebDriver:PerformActions", actions=[keyboard])

    def reads(self, selector, text):
        def has_text():
            shown = self._text(selector.removesuffix(":visible"))
            return shown is not None and text in shown

        wait_until(has_text, f"{text!r} in {selector}")

    def is_clear(self):
        self.reads("#empty", "is clear")
        wait_until(lambda: "Saving" not in self._text("#recent"), "the answers to be saved")

    def stop(self, with_signal=None):
        if self.process and self.process.poll() is None:
            self._send("Marionette:Quit")
            self._stream.close()
            self.process.wait()

    def _text(self, selector):
        # A script is refused while one page gives way to the next.
        with suppress(RuntimeError):
            return self._send("WebDriver:ExecuteScript", script=_VISIBLE_TEXT, args=[selector])

    def _launch(self, **popen):
        # Without names to look up, it calls none of its maker's services.
        preferences = {"marionette.port": self.port, "network.dns.disabled": True}
        lines = (f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in preferences.items())
        (self.folder / "user.js").write_text("".join(lines))
        command = [firefox_path(), "--headless", "--marionette", "--profile", self.folder]
        return subprocess.Popen(command, env=os.environ | {"HOME": str(self.folder)}, **popen)

    def _answers(self):
        with suppress(ConnectionRefusedError), socket.create_connection((HOST, self.port)) as link:
            self._stream = link.makefile("rwb")
            self._receive()
            self._send("WebDriver:NewSession")
            return True

    def _send(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._receive()
        if error:
            raise RuntimeError(error["message"])
        return result.get("value")

    def _receive(self):
        """A message is its length, a colon and JSON."""
        length = b""
        while (byte := self._stream.read(1)) not in (b":", b""):
            length += byte
        return json.loads(self._stream.read(int(length)))
