"""The keying page in a real browser, worked by keyboard alone."""

import re

from playwright.sync_api import expect

expect.set_options(timeout=20_000)

SEEING_MS = 250
"""The page takes no answer sooner after a piece has shown."""
WAITING = ("review", None, None, None)
MARKUP = '<img src=x onerror="document.title=1">'


def keyed(code, bin_name=None, keyer="desk one"):
    return ("reviewed", code, bin_name or code[:3], keyer)


class KeyingPage:
    def __init__(self, page):
        self.page = page
        self.errors, self.requests = [], []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))

    def sign_in(self, link, name="desk one"):
        self.page.goto(link)
        expect(self.page.get_by_label("Your name")).to_be_focused()
        self.page.keyboard.type(f"{name}\n")
        self.page.wait_for_selector("#desk")
        return self

    def opens(self, link):
        """A person's own link, or a page of a desk that is signed in."""
        self.page.goto(link)
        return self

    def new_tab(self):
        return KeyingPage(self.page.context.new_page())

    def shows(self, piece):
        expect(self.page.locator("#piece:not(.checking)")).to_have_attribute("data-id", str(piece))

    def sees(self, piece):
        self.shows(piece)
        self.looks()

    def looks(self):
        self.page.wait_for_timeout(SEEING_MS + 10)

    def presses(self, *keys, gap_ms):
        """Keys so many milliseconds apart by their time stamps, however busy the machine is."""
        self.page.evaluate(
            """([keys, gap]) => {
              const start = performance.now();
              keys.forEach((key, at) => {
                const press = new KeyboardEvent("keydown", { key, bubbles: true });
                Object.defineProperty(press, "timeStamp", { value: start + at * gap });
                document.activeElement.dispatchEvent(press);
              });
            }""",
            [keys, gap_ms],
        )

    def holds_back(self, path):
        """Keep requests to `path` from the server until the returned function is called."""
        routes, released = [], []

        def release():
            released.append(True)
            for route in routes:
                route.continue_()

        self.page.route(f"**{path}", lambda r: r.continue_() if released else routes.append(r))
        return release

    def types(self, keys):
        self.page.keyboard.type(keys)

    def reads(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def is_clear(self):
        self.reads("#empty:visible", "is clear")
        self.is_saved()

    def is_saved(self):
        expect(
            self.page.locator("#recent .state", has_text=re.compile("Saving|Unsaved"))
        ).to_have_count(0)
