"""A plugin: the web page in Chromium, with a tiny model's replies or with scripted ones.

PYTEST_DONT_REWRITE, since tests import it before pytest does.
"""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import Server
from tiny import make_tiny_model

BROWSERS = ["chromium", "chromium-browser", "google-chrome"]

# Playwright's routes answer all at once, so replies that come in pieces need their own fetch.
SCRIPTED_FETCH = """() => {
    const realFetch = window.fetch;
    window.requests = [];
    window.fetch = async (path, options) => {
        if (options.method !== "POST") return realFetch(path, options);
        requests.push(JSON.parse(options.body));
        return new Response(new ReadableStream({ start(stream) {
            window.stream = stream;
            window.signal = options.signal;
            options.signal.addEventListener("abort", () => stream.error(options.signal.reason));
        } }));
    };
}"""


@pytest.fixture(scope="module")
def chromium():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if not path:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def page_model(tmp_path_factory):
    return make_tiny_model(tmp_path_factory.mktemp("page") / "model")


@pytest.fixture(scope="module")
def page_server(page_model):
    with Server(page_model, "--alias", "some/<b>tiny") as server:
        yield server


@pytest.fixture
def open_page(chromium, page_server):
    """Opens the page in a fresh profile, with Playwright's options for one."""
    opened = []

    def open_one(url=page_server.url, **options):
        opened.append(ChatPage(chromium.new_context(**options), url))
        return opened[-1]

    yield open_one
    for page in opened:
        page.tab.context.close()
        assert page.problems == []


@pytest.fixture(scope="module")
def shared_page(chromium, page_server):
    context = chromium.new_context(
        permissions=["clipboard-read", "clipboard-write"], reduced_motion="reduce"
    )
    return ChatPage(context, page_server.url)


@pytest.fixture
def page(shared_page):
    """A page with scripted replies."""
    shared_page.script_replies()
    yield shared_page
    shared_page.start_afresh()


@pytest.fixture(scope="module")
def shared_race_page(chromium, page_server):
    return RacePage(chromium.new_context(), page_server.url)


@pytest.fixture
def race_page(shared_race_page):
    expect(shared_race_page.schema).not_to_be_empty()
    yield shared_race_page
    shared_race_page.start_afresh()


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def as_events(*values):
    return "".join(f"data: {json.dumps(value, ensure_ascii=False)}\n\n" for value in values)


class Page:
    """A tab that fails its test on a script error, a policy violation or an outside request."""

    def __init__(self, context, url, path=""):
        self.url = url
        self.problems = []
        self.tab = tab = context.new_page()
        tab.on("pageerror", lambda error: self.problems.append(error))
        tab.on("console", self._note_message)
        tab.on("request", lambda sent: sent.url.startswith(url) or self.problems.append(sent.url))
        tab.goto(url + path)
        self.alert = tab.get_by_role("alert")

    def _note_message(self, message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.problems.append(message.text)

    def button(self, name):
        return self.tab.get_by_role("button", name=name, exact=True)

    def script_replies(self):
        self.tab.evaluate(SCRIPTED_FETCH)

    def requests(self):
        return self.tab.evaluate("requests")

    def start_afresh(self):
        """Reloading a tab costs much less than opening one."""
        self.tab.evaluate("localStorage.clear(), sessionStorage.clear()")
        self.tab.reload()
        problems, self.problems = self.problems, []
        assert problems == []

    def feed_text(self, text, close):
        """Sends a part of a scripted reply, cut in the middle of lines and characters."""
        self.tab.evaluate(
            """async ([text, close]) => {
                while (!window.stream || signal.aborted) await new Promise(setTimeout);
                const bytes = new TextEncoder().encode(text);
                const step = Math.max(3, bytes.length >> 8);
                for (let i = 0; i < bytes.length; i += step)
                    stream.enqueue(bytes.slice(i, i + step));
                if (close) stream.close(), (stream = null);
            }""",
            [text, close],
        )

    def feed_events(self, *values, close=False):
        self.feed_text(": a comment\n\n" + as_events(*values), close)


class ChatPage(Page):
    def __init__(self, context, url):
        super().__init__(context, url)
        self.box = self.tab.get_by_role("textbox", name="Message")
        self.questions = self.tab.get_by_role("article", name="You")
        self.replies = self.tab.get_by_role("article", name="Reply")
        self.text = self.replies.last.locator("> .markdown")
        self.figures = self.replies.last.get_by_role("list", name="Figures")

    def send(self, text):
        self.box.fill(text)
        self.box.press("Enter")

    def wait_for_reply(self):
        expect(self.replies.last).to_have_attribute("aria-busy", "false", timeout=60_000)

    def configure(self, fields):
        self.button("Settings").click()
        for label, value in fields.items():
            self.tab.get_by_label(label).fill(str(value))
        self.button("Done").click()

    def feed(self, *values, close=False):
        self.feed_events(chunk(), *values, close=close)

    def exchange(self, question, content):
        self.send(question)
        self.feed(chunk(content=content), chunk("stop"), close=True)
        self.wait_for_reply()


class RacePage(Page):
    def __init__(self, context, url):
        super().__init__(context, url, "/decide")
        self.text = self.tab.get_by_role("textbox", name="Text", exact=True)
        self.schema = self.tab.get_by_role("textbox", name="Schema")
        self.verdict = self.tab.locator("#verdict")
        self.parallel = self.tab.get_by_role("group", name="All at once")
        self.naive = self.tab.get_by_role("group", name="Token by token")

    def answer(self, value):
        self.feed_text(json.dumps(value), close=True)
