"""Finding things on a page as a user would, and judging the page as a whole."""

import os
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from tests.support.browser import DESKTOP, PHONE, ROOT

AXE = ROOT / "frontend-next/node_modules/axe-core/axe.min.js"
VIOLATIONS = """async (options) => (await axe.run({ ...options, resultTypes: ["violations"] })).violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)"""
SETTLED = """() => document.fonts.status === "loaded" && !document.querySelector("[aria-label=Loading]")
    && !document.getAnimations().some((each) => each instanceof CSSTransition)"""


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def panel(page, title):
    return page.get_by_role("region", name=title, exact=True)


def figure(page, label):
    return page.locator(f"dt:text-is('{label}') + dd > :first-child")


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    expect(page.get_by_role("tabpanel", name=name)).to_be_attached()


def attach(page, label, *files):
    with page.expect_file_chooser() as chooser:
        button(page, label).click()
    chooser.value.set_files(files)


def start_task(page):
    """Gives the new task's id."""
    button(page, "Start task").click()
    page.wait_for_url("**/task?id=*")
    return parse_qs(urlsplit(page.url).query)["id"][0]


def inspect(page, name):
    """axe finds nothing serious in either theme, and a phone need not scroll sideways. SCREENSHOTS names a folder."""
    page.evaluate(f"() => {{ if (!window.axe) {{ {AXE.read_text()} }} }}")
    looks = [("light", "light", DESKTOP, {}), ("dark", "dark", DESKTOP, {"runOnly": ["color-contrast"]})]
    for look, scheme, size, rules in [*looks, ("phone", "light", PHONE, None)]:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size)
        expect(page.locator(f"html.{scheme}")).to_be_attached()
        while not page.evaluate(SETTLED):  # wait_for_function would need eval, which the content policy forbids
            page.evaluate("() => new Promise(requestAnimationFrame)")
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{look}.png"), full_page=True)
        if rules is not None:
            violations = page.evaluate(VIOLATIONS, rules)
            assert not violations, f"{name}, {look}: {violations}"
        assert page.evaluate("() => document.documentElement.scrollWidth") <= size["width"], (name, look)
    page.set_viewport_size(DESKTOP)
