"""A user of the console, in headless Chromium. browser.rs starts the server and this script."""

import os
import shutil
import sys

from playwright.sync_api import expect, sync_playwright

CONSOLE, SCRIPT_TAG = sys.argv[1:]
PATIENCE_MS = 90_000


def assert_tag_is_only_text(page, selector):
    expect(page.locator(selector)).to_contain_text(SCRIPT_TAG)
    assert page.evaluate("window.ran") is None
    expect(page.locator("body script")).to_have_count(0)


def sign_in(page):
    page.goto(f"{CONSOLE}/tasks")
    page.get_by_label("Key").fill(os.environ["LEGWORK_API_KEY"])
    page.keyboard.press("Enter")
    expect(page.get_by_text("No tasks yet")).to_be_visible()
    assert page.evaluate("document.cookie") == ""


def create_and_launch(page):
    page.get_by_role("link", name="New task").click()
    page.get_by_label("Title").fill(f"Restart it {SCRIPT_TAG}")
    page.get_by_label("Agent", exact=True).select_option("ops")
    expect(page.get_by_label("Time zone")).to_have_value("Europe/Paris")
    page.get_by_role("button", name="Create and launch").click()
    assert_tag_is_only_text(page, "h1")


def watch_across_a_reload(page):
    expect(page.locator(".draft")).to_have_text("One,")
    print("go on")
    expect(page.locator(".draft")).to_have_text("One, two,")
    page.reload()
    expect(page.locator("#connection")).to_have_text("Live")
    expect(page.locator(".draft")).to_have_text("One, two,")
    print("go on")
    expect(page.locator("#timeline .prose")).to_have_text(["One, two, three."])
    expect(page.locator("#timeline summary", has_text="recall_memories")).to_have_count(1)


def approve(page):
    expect(page.locator("#approval")).to_contain_text('"service": "gateway"')
    expect(page.locator("h1 .badge")).to_have_text("Waiting")
    page.get_by_role("button", name="Approve").press("Enter")
    expect(page.locator("h1 .badge")).to_have_text("Succeeded")
    expect(page.locator("#approval")).to_be_hidden()


def follow_the_citation(page):
    assert_tag_is_only_text(page, "#outcome .prose")
    expect(page.locator("#outcome strong")).to_have_text("Restarted")
    expect(page.locator("#outcome img")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("link", name="output.md").click()
    assert "**Restarted**" in download.value.path().read_text()
    page.locator("#outcome .citation").click()
    assert_tag_is_only_text(page, ".verbatim")


def assert_the_cookie_alone_changes_nothing(page):
    answer = page.request.post(f"{page.url}/forget", headers={"origin": CONSOLE})
    assert answer.status == 403, answer.status


def assert_pages_fit_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    for section in ["Overview", "Tasks", "Memory", "Agents", "Runs"]:
        page.get_by_label("Sections").get_by_role("link", name=section).click()
        expect(page.locator("h1")).to_have_text(section)
        page.wait_for_load_state()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, section


with sync_playwright() as playwright:
    expect.set_options(timeout=PATIENCE_MS)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(timezone_id="Europe/Paris")
    page.set_default_timeout(PATIENCE_MS)
    # The content policy reports here too, so markup that only it stopped fails the test.
    errors = []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error.message))

    sign_in(page)
    create_and_launch(page)
    watch_across_a_reload(page)
    approve(page)
    follow_the_citation(page)
    assert_the_cookie_alone_changes_nothing(page)
    assert_pages_fit_a_phone(page)
    assert not errors, errors
