"""From an empty installation to a finding's download, as one user with one tab that is never reloaded."""

import re
import shutil
import zipfile
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.looking import attach, button, figure, inspect, open_tab, panel, start_task
from tests.support.browser import EXAMPLE, TOKEN, archive_of
from tests.support.waiting import wait_for

NAME = "<img src=x onerror=alert(1)>"
LOGGED = "<script>alert(2)</script><b>bold</b>"
# The build waits until the test lets it go, so that the task is sure to be running for as long as the test needs.
HOLD = f"""
message(STATUS "{LOGGED}")
execute_process(COMMAND sh -c "until [ -e /task/go ]; do sleep 0.2; done")
"""
# For a label that is shown too briefly to be sure of seeing it.
NOTE_LABELS = """(element) => {
    const labels = [];
    const changes = { subtree: true, childList: true, characterData: true };
    new MutationObserver(() => labels.push(element.textContent)).observe(element, changes);
    return labels;
}"""


def test_a_user_signs_in_submits_steers_and_takes_away_a_finding(new_site, visit, tmp_path):
    library = shutil.copytree(EXAMPLE, tmp_path / "library")
    with (library / "CMakeLists.txt").open("a") as build:
        build.write(HOLD)
    site = new_site()
    page = visit(site, signed_in=False)

    sign_in(page)
    job_id = submit(page, archive_of(library, tmp_path / NAME))
    stop_and_resume(page, site, job_id)
    follow_the_log(page, site.log(job_id, "analysis-1-0"))
    restart(page, site)
    Path(site.job(job_id)["output_dir"], "go").touch()
    watch_it_finish(page, site, job_id)
    take_the_finding(page, Path(site.job(job_id)["output_dir"]))

    page.get_by_role("link", name="Overview").click()
    expect(figure(page, "Open findings")).to_have_text("1")
    expect(figure(page, "Running")).to_have_text("0")
    expect(panel(page, "Latest tasks").get_by_role("link", name=NAME)).to_be_visible()
    assert page.locator("main img, main b, main script").count() == 0
    button(page, "Sign out").click()
    expect(page.get_by_label("API token")).to_be_visible()


def sign_in(page):
    page.goto("/")
    page.get_by_label("API token").fill("wrong é")
    page.keyboard.press("Enter")
    expect(page.get_by_label("API token")).to_have_accessible_description("That is not this server's token.")
    inspect(page, "sign-in")
    page.get_by_label("API token").fill(f" {TOKEN} ")
    page.keyboard.press("Enter")
    expect(panel(page, "Start your first task")).to_be_visible()
    inspect(page, "welcome")


def submit(page, archive):
    page.get_by_role("link", name="Fuzz a repository").click()
    attach(page, "Upload an archive", archive)
    expect(page.get_by_label("Repositories")).to_have_value(archive.name)
    page.get_by_label("Time limit").fill("1h 30m")
    page.get_by_label("Stop at the first real bug").check()
    job_id = start_task(page)
    expect(page.get_by_role("heading", level=1)).to_have_text(NAME)
    expect(page.get_by_text("of at most 1h 30m")).to_be_visible()
    return job_id


def stop_and_resume(page, site, job_id):
    analysis = page.locator("[data-stage=analysis]")
    expect(analysis).to_have_attribute("aria-current", "step")
    inspect(page, "running")
    button(page, "Stop").click()
    expect(analysis).to_have_attribute("data-status", "stopped")
    assert site.job(job_id)["status"] == "stopped"
    button(page, "Resume").click()
    expect(analysis).to_have_attribute("aria-current", "step")


def follow_the_log(page, log):
    open_tab(page, "Logs")
    for batch in ("first", "second"):
        with log.open("a") as file:
            file.writelines(f"\x1b[1m{batch}\x1b[0m {number}\n" for number in range(500))
        expect(page.get_by_text(f"{batch} 499", exact=True)).to_be_in_viewport()
    page.get_by_role("group", name="Log", exact=True).press("Home")
    expect(button(page, "Follow")).to_have_attribute("aria-pressed", "false")
    open_tab(page, "Summary")


def restart(page, site):
    site.stop()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    site.start()
    expect(page.get_by_text("Reconnecting")).to_be_hidden()


def watch_it_finish(page, site, job_id):
    expect(page.get_by_role("link", name="Run again")).to_be_visible()
    job = site.job(job_id)
    assert job["status"] == "success", job["error"]
    # Samples reach the page only as events: none was lost to the restart, and none came twice.
    series = site.call("GET", f"/task/{job_id}/series")
    expect(panel(page, "Speed").locator("[data-samples]")).to_have_attribute("data-samples", str(len(series)))
    expect(figure(page, "Real bugs")).to_have_text("1")
    expect(page.get_by_text("{covered} of {total}".format(**job["result"]["coverage"]["branches"]))).to_be_visible()
    expect(panel(page, "Timeline").get_by_role("link")).to_have_count(sum(bool(s["started_at"]) for s in job["stages"]))

    page.locator("[data-stage=analysis] a").click()
    page.get_by_label("Find text or :line").fill("<SCRIPT>")
    page.keyboard.press("Enter")
    expect(page.locator(".row[aria-current]")).to_contain_text(LOGGED)
    assert page.locator("main img, main b, main script").count() == 0
    open_tab(page, "Summary")


def take_the_finding(page, folder):
    panel(page, "Findings").get_by_role("link", name="read_quoted").first.click()
    expect(page.get_by_text("Real bug", exact=True)).to_be_visible()
    crash = folder / "crashes" / re.search(r"id=(\w+)", page.url)[1]
    crashing_input = (crash / "input.min").read_bytes()
    expect(panel(page, "Minimised input")).to_contain_text(crashing_input[:8].hex(" "))

    frame = panel(page, "Stack").get_by_role("link", name="src/parse.c").nth(1)
    line = int(frame.inner_text().rpartition(":")[2])
    frame.click()
    source = (EXAMPLE / "src/parse.c").read_text().splitlines()[line - 1]
    expect(panel(page, "src/parse.c").locator(".row[aria-current]")).to_have_text(f"{line}{source}")

    copy = button(page, "Copy as Markdown")
    labels = copy.evaluate_handle(NOTE_LABELS)
    copy.click()
    wait_for(lambda: "Copied" in labels.json_value())
    assert page.evaluate("() => navigator.clipboard.readText()") == (crash / "crash_info.md").read_text()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download bundle").click()
    with zipfile.ZipFile(download.value.path()) as bundle:
        assert bundle.read(f"{crash.name}/input.min") == crashing_input
        assert f"{crash.name}/reproducer.c" in bundle.namelist()
