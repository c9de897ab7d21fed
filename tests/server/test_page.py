"""The page in Chromium. Without one on PATH these are skipped, unless TEXTGAUGE_NEED_BROWSER is set."""

import os
import re
import shutil

import pytest

QUIET = "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"


@pytest.fixture
def page():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("TEXTGAUGE_NEED_BROWSER") else pytest.skip)("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        root = hasattr(os, "geteuid") and os.geteuid() == 0
        browser = playwright.chromium.launch(executable_path=program, args=QUIET.split(), chromium_sandbox=not root)
        page = browser.new_page(viewport={"width": 360, "height": 700})
        page.set_default_timeout(120_000)
        yield page


def test_two_texts_are_explained_and_stay_text_with_and_without_a_token(served, page):
    open_server, guarded = served(), served(token="s3cret")
    asked, complaints = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: "401" in message.text or complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))

    def explain(candidate, reference, shows):
        page.get_by_role("textbox", name="Candidate").fill(candidate)
        page.get_by_role("textbox", name="Reference").fill(reference)
        page.get_by_role("button", name="Explain").click()
        page.locator(shows).first.wait_for()

    page.goto(open_server.url)
    explain("we ship today", "we ship abroad", ".shaded")
    assert page.locator("mark").all_text_contents() == ["today", "abroad"] and not page.locator("input").count()
    assert page.locator("mark .s4").first.evaluate("e => getComputedStyle(e).backgroundColor") == "rgb(255, 157, 146)"
    assert re.search(r"range: -?\d+ to \d+; (higher|lower) is better", page.locator(".scores").text_content())
    assert not page.locator("#stale").is_visible()
    page.get_by_role("textbox", name="Candidate").fill("we ship tomorrow")
    assert page.locator("#stale").is_visible()
    assert "may have 20,000 characters together. They have 30." in page.locator("#limit").text_content()
    explain("😀" * 20_000, "ab", "#problem:not(:empty)")
    assert "2 characters over the limit" in page.get_by_role("alert").text_content()

    page.goto(guarded.url)
    texts = ["</div></script><img src=x onerror=\"document.title = 'ran'\"> {{ 7 * 7 }} &amp;", "שלום\n" + "w" * 300]
    page.get_by_label("Token").fill("wrong")
    explain(*texts, "#problem:not(:empty)")
    assert "token is missing or wrong" in page.get_by_role("alert").text_content()
    page.get_by_label("Token").fill("s3cret")
    explain(*texts, ".shaded")
    assert page.locator(".shaded").all_text_contents() == texts and not page.get_by_role("alert").text_content()
    assert (page.title(), page.locator("img").count(), page.locator("script").count()) == ("textgauge", 0, 1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    routes = {f"{server.url}/{path}" for server in (open_server, guarded) for path in ("", "v1/explain")}
    assert set(asked) == routes and complaints == []
