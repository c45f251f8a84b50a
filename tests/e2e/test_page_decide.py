"""The page for decisions, in Chromium."""

import json
import re

import pytest
from decision_requests import NAIVE, SCHEMA, TICKET, decide
from playwright.sync_api import expect

pytest_plugins = ["browser"]

MARKUP = "<img src=x onerror=alert(1)>"


def decision(elapsed_ms, cached_tokens=50):
    top = [{"choice": MARKUP, "probability": 0.999}, {"choice": "b", "probability": 0.001}]
    return {
        "elapsed_ms": elapsed_ms,
        "sequential_forward_passes": 1,
        "num_fields": 1,
        "parsed_json": {MARKUP: {"value": MARKUP}},
        "field_telemetry": {MARKUP: {"value": MARKUP, "confidence": 0.999, "top_choices": top}},
        "cached_tokens": cached_tokens,
    }


def done(**fields):
    report = {"elapsed_ms": 3000, "sequential_forward_passes": 30, "tokens_per_second": 10}
    report |= {"is_valid_json": True, "schema_match": True, "missing_keys": [], "invalid_enums": []}
    report |= {"raw_text": MARKUP, "parsed_json": {MARKUP: MARKUP}}
    return {"type": "done", "result": report | fields}


@pytest.fixture
def scripted_race(race_page):
    race_page.script_replies()
    race_page.button("Race").click()
    return race_page


def test_a_real_race_shows_the_server_s_answers_and_times(race_page, page_server):
    page = race_page
    page.text.fill(TICKET["context"])
    page.schema.fill(json.dumps(SCHEMA))
    decided = decide(page_server)["parsed_json"]
    with page.tab.expect_response("**/api/run-parallel") as response:
        page.schema.press("Control+Enter")
    expect(page.verdict).to_have_text("Only one reply fits the schema", timeout=60_000)
    shown = float(page.parallel.locator(".time").inner_text().removesuffix(" ms"))
    assert shown == pytest.approx(response.value.json()["elapsed_ms"], abs=0.5)
    assert page.tab.locator("#raw-text").text_content() == decide(page_server, NAIVE)["raw_text"]
    rows = page.tab.locator("summary").all()
    for row, (name, answer) in zip(rows, decided.items(), strict=True):
        assert row.inner_text().split()[:2] == [name, str(answer["value"]).lower()]
        bar, track = (row.locator(part).bounding_box() for part in (".meter div", ".meter"))
        assert bar["width"] == pytest.approx(answer["prob"] * track["width"], abs=1)


def test_presets_fill_the_editor_and_lose_nothing(race_page, page_server):
    page = race_page
    for preset in page_server.get("/api/presets").json:
        page.button(preset["title"]).click()
        expect(page.button(preset["title"])).to_have_attribute("aria-pressed", "true")
        assert json.loads(page.schema.input_value()) == preset["schema"]
        assert page.text.input_value() == preset["context"]
    expect(page.schema).to_have_accessible_description("28 fields")

    page.text.fill("My own")
    page.button("Fraud review").click()
    page.button("Undo").click()
    page.tab.reload()
    expect(page.button("Fraud review")).to_have_attribute("aria-pressed", "false")
    expect(page.text).to_have_value("My own")


def test_a_bad_schema_is_explained(race_page):
    page = race_page
    page.schema.fill('{"age": ')
    expect(page.schema).to_have_attribute("aria-invalid", "true")
    page.schema.fill('{"age": {"type": "integer"}}')
    page.button("Race").click()
    expect(page.alert).to_contain_text("age")
    expect(page.parallel.locator(".time")).to_be_empty()


def test_a_repeated_name_reaches_the_server(race_page):
    race_page.schema.fill('{"a": {"type": "boolean"}, "a": {"type": "boolean"}}')
    race_page.button("Race").click()
    expect(race_page.alert).to_contain_text("given twice")
    expect(race_page.tab.get_by_label("Profile")).to_be_hidden()


def test_a_profile_brings_its_schema_and_the_race_stays_fair(race_page):
    page, offered = race_page, [{"name": MARKUP, "schema": SCHEMA}]
    page.tab.route("**/api/profiles", lambda route: route.fulfill(json=offered), times=1)
    page.tab.reload()
    page.tab.get_by_label("Profile").select_option(MARKUP)
    assert json.loads(page.schema.input_value()) == SCHEMA
    page.script_replies()
    page.button("Race").click()
    page.answer(decision(400) | {"has_calibrated_probabilities": True})
    page.answer(decision(9000, cached_tokens=0))
    page.feed_events(done(), close=True)
    expect(page.verdict).to_contain_text(re.compile(r"7\.5. faster"))
    expect(page.tab.get_by_text("has calibrated")).to_be_visible()
    assert [body.get("profile") for body in page.requests()] == [MARKUP, None, None]
    page.button("Fraud review").click()
    expect(page.tab.get_by_label("Profile")).to_have_value("")


def test_the_run_that_reads_a_schema_does_not_count(scripted_race):
    page = scripted_race
    page.answer(decision(9000, cached_tokens=0))
    page.answer(decision(400))
    page.feed_events(done(), close=True)
    expect(page.verdict).to_contain_text(re.compile(r"7\.5. faster"))
    expect(page.parallel).to_contain_text(re.compile("400 ms.*9.00 s at first"))
    expect(page.tab.get_by_role("status")).to_contain_text("agree in 1 of 1 field")
    expect(page.tab.locator("summary")).to_have_text(f"{MARKUP}{MARKUP}>99%")
    expect(page.tab.locator("#raw-text")).to_have_text(MARKUP)


def test_a_loss_and_a_flawed_reply_are_called_so(scripted_race):
    page = scripted_race
    page.answer(decision(6000))
    page.feed_events(done(schema_match=False, missing_keys=["a", "b"]), close=True)
    expect(page.verdict).to_have_text("Only one reply fits the schema")
    expect(page.tab.get_by_role("status")).to_contain_text(re.compile("2. slower, but"))
    expect(page.tab.get_by_role("list", name="Flaws")).to_have_text("Missing: a, b")


@pytest.mark.parametrize("ending", ["Stopped", "Broken off"])
def test_a_race_that_does_not_finish_has_no_verdict(scripted_race, ending):
    page = scripted_race
    page.answer(decision(400))
    page.feed_events({"type": "token", "accumulated": '{"a', "token_count": 2})
    expect(page.naive).to_contain_text(re.compile("≈.*2 tokens"))
    if ending == "Stopped":
        page.tab.keyboard.press("Escape")
    else:
        page.feed_events(close=True)
    expect(page.naive).to_have_text(f"Token by token{ending}")
    expect(page.verdict).to_have_text("Two ways to fill a schema")
    expect(page.alert.locator("p")).to_have_count(0 if ending == "Stopped" else 1)
    expect(page.button("Race")).to_be_focused()


def test_a_narrow_window_needs_no_scrolling_sideways(scripted_race):
    page = scripted_race
    page.answer(decision(400))
    page.feed_events(done(raw_text="x" * 500), close=True)
    expect(page.verdict).to_contain_text("faster")
    for width in 320, 900, 1280:
        page.tab.set_viewport_size({"width": width, "height": 720})
        assert page.tab.evaluate("document.documentElement.scrollWidth") <= width


def test_the_pages_link_to_each_other(race_page):
    race_page.tab.get_by_role("link", name="Chat").click()
    race_page.tab.get_by_role("link", name="Decide").click()
    expect(race_page.schema).to_be_visible()
