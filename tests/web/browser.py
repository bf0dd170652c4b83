"""The keying page in a real browser, worked by keyboard alone."""

import re

from playwright.sync_api import expect

expect.set_options(timeout=20_000)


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

    def sees(self, piece):
        expect(self.page.locator("#piece")).to_have_attribute("data-id", str(piece))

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
