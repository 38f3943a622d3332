"""Only a window of a large file is rendered. How smoothly it scrolls is measured in benchmarks/dashboard.py."""

from playwright.sync_api import expect

from tests.browser.looking import button, inspect
from tests.support.large_files import LOG_LINES, SOURCE_LINES, add_large_log, add_large_source

MOST_ROWS = 80


def find(page, text):
    page.get_by_label("Find text or :line").fill(text)
    page.keyboard.press("Enter")
    return page.locator(".row[aria-current]")


def test_every_part_of_a_50_mb_log_is_reached_without_fetching_or_rendering_the_rest(page, site, fuzzed):
    page.goto(add_large_log(site, fuzzed))
    assert site.log(fuzzed["job_id"], "init-1-0").stat().st_size > 50 << 20
    last = page.get_by_text(f"entry {LOG_LINES:07}")
    expect(last).to_be_in_viewport(ratio=0.9)
    inspect(page, "log")

    found = find(page, "entry 0654321")
    expect(found).to_contain_text("654321entry 0654321")
    expect(found).to_be_in_viewport()
    assert page.locator(".row").count() < MOST_ROWS
    page.get_by_role("group", name="Log", exact=True).evaluate("(log) => log.scrollTo(0, 0)")
    expect(page.locator("[data-line='1']")).to_be_in_viewport()
    button(page, "End").click()
    expect(last).to_be_in_viewport(ratio=0.9)
    expect(find(page, "no such text")).to_be_hidden()
    expect(page.get_by_text("No match")).to_be_visible()

    fetched = page.evaluate("""() => performance.getEntriesByType("resource")
        .filter(({ name }) => name.includes("/logs/")).reduce((sum, each) => sum + each.decodedBodySize, 0)""")
    assert 0 < fetched < 1_000_000


def test_a_10000_line_file_is_rendered_a_window_at_a_time_with_its_coverage(page, fuzzed):
    page.goto(add_large_source(fuzzed) + "&line=5001")
    expect(page.locator(".row.covered[aria-current]")).to_contain_text("step_5001(")
    last = find(page, f":{SOURCE_LINES}")
    expect(last).to_contain_class("missed")
    expect(last).to_be_in_viewport()
    expect(last.locator(".t-keyword").first).to_have_text("static")
    assert page.locator(".row").count() < MOST_ROWS
