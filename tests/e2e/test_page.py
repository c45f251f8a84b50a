"""The web page, in Chromium."""

import re
from itertools import product

from browser import chunk
from playwright.sync_api import expect
from routing import HIGH, Panel
from serving import Server

pytest_plugins = ["browser"]

STEADY = {"Temperature": 0, "Token limit": 12}


def test_a_real_conversation_shows_the_server_s_figures_and_survives_a_reload(
    open_page, page_server
):
    page = open_page()
    expect(page.tab.get_by_role("banner")).to_contain_text("<b>tiny")
    page.configure(STEADY | {"System prompt": "Be brief."})
    page.send("Hello")
    page.wait_for_reply()
    page.send("More")
    expect(page.replies).to_have_count(2)
    page.wait_for_reply()
    figures = page.figures.inner_text()
    assert re.search(r"[\d.,]+ tokens/s\n12 tokens\n\d+ in prompt \([1-9]\d+ cached\)", figures)

    page.box.fill("half a thought")
    shown = page.tab.locator("#turns").inner_text()
    page.tab.reload()
    assert page.tab.locator("#turns").inner_text() == shown
    expect(page.box).to_have_value("half a thought")

    with page.tab.expect_request("**/v1/chat/completions") as sent:
        page.button("Regenerate").click()
    page.wait_for_reply()
    body = sent.value.post_data_json
    assert [message["role"] for message in body["messages"]] == [
        "system",
        "user",
        "assistant",
        "user",
    ]
    direct = page_server.post(
        "/v1/chat/completions", body | {"stream": False, "stream_options": None}
    ).json
    stored = page.tab.evaluate("JSON.parse(localStorage['saker.conversation.1'])")
    assert stored[1]["reply"]["content"] == direct["choices"][0]["message"]["content"]
    assert f"{direct['usage']['prompt_tokens']} in prompt" in page.figures.inner_text()


def test_a_refused_message_returns_to_the_box(open_page):
    page = open_page()
    page.send("long " * 200)
    expect(page.alert).to_contain_text("maximum context length is 512 tokens")
    expect(page.box).to_have_value("long " * 200)
    expect(page.questions).to_have_count(0)

    page.tab.route("**/v1/chat/completions", lambda route: route.abort())
    page.send("short")
    expect(page.alert).to_contain_text("cannot be reached")
    expect(page.box).to_have_value("short")


def test_the_key_is_asked_for_until_it_is_right(open_page, page_model):
    with Server(page_model, "--api-key", "open-sesame") as server:
        page = open_page(server.url)
        page.button("Cancel").click()
        expect(page.alert).to_contain_text("key")
        page.configure(STEADY)
        page.send("Hello")
        for key, reason in [("wrong", "started with"), ("open-sesame", "refused")]:
            expect(page.tab.get_by_role("dialog")).to_contain_text(reason)
            page.tab.get_by_role("textbox", name="API key").fill(key)
            page.tab.keyboard.press("Enter")
        page.wait_for_reply()
        page.tab.reload()
        expect(page.tab.locator("#model")).not_to_be_empty()
        assert "sesame" not in page.tab.evaluate("JSON.stringify(localStorage)")


def test_reasoning_is_folded_and_sent_back(page):
    page.send("Why?")
    page.feed(chunk(reasoning_content="歪🦙 **hm**"))
    expect(page.tab.get_by_text("Thinking…")).to_be_visible()
    expect(page.tab.get_by_text("hm", exact=True)).to_be_hidden()
    page.tab.locator("summary").press("Enter")
    page.tab.wait_for_timeout(250)  # a speed is shown only once there is some time to divide by
    page.feed(chunk(content="Because."))
    expect(page.figures).to_have_text(re.compile(r"≈ [\d.]+ tokens/s"))
    page.feed(chunk("length"), close=True)
    expect(page.figures).to_have_text("Reached the token limit")
    expect(page.tab.get_by_text("歪🦙 hm")).to_be_visible()
    expect(page.tab.get_by_role("status")).to_have_text("Because.")

    page.exchange("And?", "So.")
    reply = {"role": "assistant", "content": "Because.", "reasoning_content": "歪🦙 **hm**"}
    assert page.requests()[1]["messages"][1] == reply


def test_stopping_keeps_what_came_and_loses_no_text(page):
    page.send("One")
    page.feed(chunk(content="Part"))
    expect(page.text).to_have_text("Part")
    page.send("Too early")
    page.button("Stop").click()
    expect(page.figures).to_have_text("Stopped")
    assert page.tab.evaluate("signal.aborted")
    expect(page.box).to_have_value("Too early")
    expect(page.box).to_be_focused()

    page.button("Regenerate").click()
    page.tab.keyboard.press("Escape")
    expect(page.text).to_have_text("Part")

    page.send("Two")
    page.box.fill("Three")
    page.tab.keyboard.press("Escape")
    expect(page.box).to_have_value("Two\n\nThree")

    page.send("Four")
    page.feed(chunk(content="Cut by a reload"))
    expect(page.text).to_have_text("Cut by a reload")
    page.tab.reload()
    expect(page.text).to_have_text("Cut by a reload")
    expect(page.figures).to_have_text("Stopped")


def test_a_broken_stream_keeps_its_text(page):
    for last, complaint in [
        ([{"error": {"message": "<b>no</b>"}}], "<b>no</b>"),
        ([], "closed before"),
    ]:
        page.send("Go")
        page.feed(chunk(content="Half"), *last, close=True)
        expect(page.alert).to_contain_text(complaint)
        expect(page.text).to_have_text("Half")
        expect(page.figures).to_have_text("Broken off")


def test_settings_reach_the_request(page):
    page.exchange("One", "1")
    assert page.requests()[0].keys() == {
        "model",
        "messages",
        "temperature",
        "stream",
        "stream_options",
    }

    page.configure({"Temperature": "", "Top-k": 5, "Min-p": 0.05, "Seed": 0})
    page.button("Settings").click()
    page.tab.get_by_label("Thinking").select_option("off")
    page.tab.get_by_label("Top-p").fill("2")
    page.tab.keyboard.press("Escape")
    expect(page.tab.get_by_role("dialog")).to_be_visible()
    page.tab.get_by_label("Top-p").fill("0.9")
    page.tab.get_by_label("Top-p").press("Enter")

    page.exchange("Two", "2")
    sent = page.requests()[1]
    assert "temperature" not in sent
    assert [sent[name] for name in ("top_k", "min_p", "seed", "top_p")] == [5, 0.05, 0, 0.9]
    assert sent["chat_template_kwargs"] == {"enable_thinking": False}


def test_a_new_chat_can_be_undone_and_tabs_agree(page):
    page.box.press_sequentially("a")
    page.box.press("Shift+Enter")
    expect(page.box).to_have_value("a\n")
    page.exchange("One", "1")
    other = page.tab.context.new_page()
    other.goto(page.url)
    expect(other.get_by_role("article")).to_have_count(2)
    page.button("New chat").click()
    expect(other.get_by_role("article")).to_have_count(0)
    page.button("Undo").click()
    expect(page.text).to_have_text("1")
    other.close()


def test_damaged_or_full_storage_does_not_stop_the_page(page):
    page.tab.evaluate("""localStorage["saker.conversation.1"] = '[null, {"question": 1}]'""")
    page.tab.evaluate("localStorage['saker.settings.1'] = '{'")
    page.tab.reload()
    page.script_replies()
    page.tab.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    page.exchange("One", "1")
    expect(page.replies).to_have_count(1)
    expect(page.alert).to_contain_text("cannot store")


def test_the_page_follows_a_reply_only_from_its_end(page):
    page.send("Go")
    page.feed(chunk(content="line\n\n" * 80 + "first"))
    expect(page.tab.get_by_text("first")).to_be_in_viewport()
    page.tab.evaluate("scrollTo(0, 300)")
    page.feed(chunk(content="\n\nsecond"))
    expect(page.tab.get_by_text("second")).to_be_attached()
    page.box.press_sequentially("typing")
    page.configure({})
    assert page.tab.evaluate("scrollY") == 300
    page.button("Go to the end").click()
    expect(page.tab.get_by_text("second")).to_be_in_viewport()
    page.button("Stop").click()


def contrast(*colours):
    """WCAG's ratio, of two colours written as #rrggbb."""

    def luminance(colour):
        channels = [value / 255 for value in bytes.fromhex(colour[1:])]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


def test_a_phone_needs_no_sideways_scrolling_and_every_control_has_a_name(open_page):
    page = open_page(viewport={"width": 320, "height": 600})
    page.script_replies()
    wide = "w" * 200
    page.exchange(wide, f"{wide} `{wide}`\n\n```{wide}\n{wide}\n```\n\n|{wide}|b|\n|-|-|")
    assert page.tab.evaluate("document.documentElement.scrollWidth") == 320
    assert not re.search(r"- (button|textbox)(:|$)", page.tab.locator("body").aria_snapshot(), re.M)


def test_text_has_contrast_in_light_and_dark(page):
    def colour(name):
        return page.tab.evaluate(f"getComputedStyle(document.body).getPropertyValue('--{name}')")

    pairs = [*product(["text", "muted", "accent"], ["page", "raised", "sunken"])]
    for scheme in ("dark", "light"):
        page.tab.emulate_media(color_scheme=scheme)
        assert (contrast(colour("page"), "#000000") < 2) == (scheme == "dark")
        for ink, ground in [*pairs, ("on-accent", "accent"), ("danger", "danger-ground")]:
            assert contrast(colour(ink), colour(ground)) >= 4.5, (scheme, ink, ground)


def pipeline(page):
    return page.replies.last.get_by_role("list", name="Pipeline")


def test_a_reply_shows_its_expert_and_the_settings_can_choose_one(open_page, tmp_path):
    panel = Panel(tmp_path)
    with Server(panel.model, "--experts", panel.write()) as server:
        page = open_page(server.url)
        page.configure({"Token limit": 3})
        page.send(HIGH)
        page.wait_for_reply()
        shown = pipeline(page).inner_text()
        assert re.fullmatch(r"Expert: high\n\d+% likely\nFull depth\n0 layers saved", shown)
        page.tab.reload()
        assert pipeline(page).inner_text() == shown

        page.button("Settings").click()
        page.tab.get_by_label("Expert").select_option("low")
        page.button("Done").click()
        page.button("Regenerate").click()
        expect(pipeline(page)).to_contain_text("Expert: low (as asked)")


def test_early_exit_is_shown_and_a_plain_server_shows_neither(page):
    report = {"expert": None, "mode": "full", "nci": None, "saved_layers": 0}
    cases = {
        "": {},
        "Early exit|NCI 0.912|1,200 layers saved": {
            "mode": "early",
            "nci": 0.9123,
            "saved_layers": 1200,
        },
        "Expert: <b>x|Full depth|1 extra layer": {"expert": "<b>x", "saved_layers": -1},
    }
    for shown, changes in cases.items():
        page.send("Hello")
        page.feed(chunk(content="Hi"), chunk("stop") | {"x_rushd": report | changes}, close=True)
        page.wait_for_reply()
        assert "|".join(page.replies.last.locator(".pipeline li").all_inner_texts()) == shown
    page.button("Settings").click()
    expect(page.tab.get_by_label("Expert")).to_be_hidden()
    page.button("Done").click()
