"""The pages in Chromium. Without one on PATH these are skipped, unless TEXTGAUGE_NEED_BROWSER is set."""

import json
import os
import shutil
from pathlib import Path

import pytest

QUIET = "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"
IDS = "#rows tbody th > bdi:first-child"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("TEXTGAUGE_NEED_BROWSER") else pytest.skip)("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        root = hasattr(os, "geteuid") and os.geteuid() == 0
        yield playwright.chromium.launch(executable_path=program, args=QUIET.split(), chromium_sandbox=not root)


@pytest.fixture
def opened(browser, command):
    """Write a report and open it. The test fails if the page logs anything or asks for anything."""
    contexts, complaints = [], []

    def open_report(*words, **view):
        done = command("report", *words)
        assert done.status == 0, done.err
        contexts.append(browser.new_context(offline=True, **view))
        page, address = contexts[-1].new_page(), Path("report.html").resolve().as_uri()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda request: request.url == address or complaints.append(request.url))
        page.goto(address)
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert complaints == []


@pytest.mark.parametrize("kind", ["run", "comparison", "calibration"])
def test_text_stays_text_on_a_phone(stored, opened, awkward, kind):
    texts = [*awkward, "w" * 300]
    rows = [
        dict.fromkeys(("id", "question", "reference", "topic"), text) | {"candidate": f"{text} more", "stars": stars}
        for stars, text in enumerate(texts[:-1])
    ]
    rows.append({"id": "long", "candidate": f"{texts[-1]} more", "reference": texts[-1], "stars": 1})
    run = stored("<script>", rows, "-m", "chrf", "--tag", f"{awkward[0]}={awkward[1]}")
    more = {"run": [], "comparison": [stored("<b>", rows)], "calibration": ["--human", "stars"]}[kind]
    page = opened(run, *more, "--by", "topic", viewport={"width": 360, "height": 700})
    assert {*texts, *(f"{text} more" for text in texts)} <= set(page.locator("#rows dd").all_text_contents())
    assert set(awkward) <= set(page.locator(IDS).all_text_contents())
    labels = {f"topic={' '.join(text.split())}" for text in awkward} if kind == "comparison" else set(awkward)
    assert labels <= set(page.locator("#slices td").all_text_contents())
    assert "<script>" in page.title() and page.locator("script").count() == 1 and page.locator("img").count() == 0
    assert page.locator("#rows dd:dir(rtl)").first.text_content() == awkward[-1]
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_search_sort_and_pages_by_keyboard(stored, answers, opened):
    rows = answers(45, 6)
    rows[3]["reference"], rows[30]["candidate"] = None, "Größe"
    page = opened(stored("run", rows))
    keys, status = page.keyboard, page.get_by_role("status")

    def values():
        return [float(text) for text in page.locator("#rows td[data-value]").all_text_contents() if text != "–"]

    assert status.text_content() == "1 to 20 of 45" and values() == sorted(values())
    for _ in range(page.locator("a, summary").count() + 1):
        keys.press("Tab")
    keys.type("GRÖßE r3")
    assert page.locator(IDS).all_text_contents() == ["r30"]
    keys.type("x")
    assert status.text_content() == "No row matches"
    for key in "ControlOrMeta+A", "Delete", "Tab", "Tab", "Enter", "Enter", "Enter":
        keys.press(key)
    assert status.text_content() == "41 to 45 of 45" and page.locator(IDS).last.text_content() == "r3"
    for key in "Tab", "Space":
        keys.press(key)
    assert page.locator(IDS).all_text_contents() == [f"r{number}" for number in range(20)]
    for key in "Tab", "Enter", "Enter":
        keys.press(key)
    assert values()[0] == 100 and values() == sorted(values(), reverse=True) and len(values()) == 20


def test_both_schemes_and_marks_that_need_no_colour(stored, opened):
    page = opened(stored("run", [{"candidate": "we ship today", "reference": "we ship abroad"}]))

    def style(selector, name):
        return page.locator(selector).first.evaluate("(part, name) => getComputedStyle(part)[name]", name)

    for scheme, is_dark in ("light", False), ("dark", True):
        page.emulate_media(color_scheme=scheme)
        ground, ink = (int(style("body", name)[4:].split(",")[0]) for name in ("backgroundColor", "color"))
        assert (ground < 50 and ink > 200) if is_dark else (ground > 200 and ink < 50)
    assert [style(f"td {tag}", "textDecorationStyle") for tag in ("ins", "del")] == ["solid", "dotted"]
    assert [style(f"td {tag}", "textDecorationLine") for tag in ("ins", "del")] == ["underline"] * 2


def test_every_row_shows_without_scripts(stored, answers, opened):
    page = opened(stored("run", answers(25, 3)), java_script_enabled=False)
    assert page.locator("#rows tbody tr:visible").count() == 25 and not page.locator("#rows input").is_visible()


def in_view(box, part):
    """Whether `part` is inside both the box that scrolls it and the window."""
    outer, inner = box.bounding_box(), part.bounding_box()
    return max(0, outer["y"]) <= inner["y"] < min(outer["y"] + outer["height"], box.page.viewport_size["height"])


def test_a_search_shows_its_first_result_at_its_mark_and_survives_back_and_printing(stored, answers, opened):
    filler = "The parcel is sent from the warehouse within two days. " * 130
    rows = [*answers(45, 3), {"id": "long", "candidate": f"{filler} Zebras juggle.", "reference": filler}]
    page = opened(stored("run", rows, "-m", "chrf", "--by", "topic"), viewport={"width": 360, "height": 700})
    search, status = page.get_by_role("searchbox"), page.get_by_role("status")
    assert page.locator("#slices .sideways").is_visible() and not page.locator("#rows .sideways").is_visible()

    page.evaluate(
        "addEventListener('beforeprint', () => (window.printed = document.querySelector('#rows tbody').rows.length))"
    )
    page.pdf()
    assert (page.evaluate("printed"), status.text_content()) == (46, "1 to 20 of 46")

    search.fill("r")
    page.locator(IDS).last.scroll_into_view_if_needed()
    page.keyboard.type("4")
    assert in_view(page.locator("#rows table"), page.locator(IDS).first)
    search.fill("long")
    box = page.locator("#rows dd:has(ins)")
    box.scroll_into_view_if_needed()
    assert box.locator("ins").text_content() == "Zebras juggle." and in_view(box, box.locator("ins"))

    page.goto("about:blank")
    page.go_back()
    assert (search.input_value(), page.locator(IDS).all_text_contents()) == ("long", ["long"])


def test_an_alert_links_to_its_rows_which_come_first_with_their_time_and_log_line(stored, command, opened):
    def logged(right, hour):
        when = f"2026-03-02T0{hour}:00:00Z"
        return [{"output": "yes" if n < right else "no", "reference": "yes", "timestamp": when} for n in range(100)]

    rows = [*logged(90, 1), *logged(20, 2), *logged(90, 3)]
    Path("app.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    baseline = stored("good", logged(90, 0), "-m", "exact")
    done = command("monitor", "app.jsonl", "--baseline", baseline, "--store", "s", "--window", "1h", "--format", "json")
    (alert,) = json.loads(done.out)["alerts"]
    lines = sorted(row["log"] for row in alert["worst"])
    page = opened("s")
    listed = page.locator("#rows dt:text-is('log line') + dd")
    assert lines and sorted(listed.all_text_contents()[: len(lines)]) == lines
    page.locator("#alerts a").click()
    assert sorted(listed.all_text_contents()) == lines and in_view(page.locator("#rows table"), listed.first)
    assert set(page.locator("#rows dt:text-is('time') + dd").all_text_contents()) == {"2026-03-02T02:00:00Z"}
    page.go_back()
    page.get_by_text("1 to 20 of 300").wait_for()
