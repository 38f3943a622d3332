"""What a finished fuzz task shows."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import MODEL_SAYS
from tests.browser.looking import attach, button, figure, inspect, open_tab, panel, start_task
from tests.support.browser import TOKEN, archive_of


@pytest.fixture
def task(page, fuzzed):
    page.goto(f"/task?id={fuzzed['job_id'][:8]}")
    return page


def test_the_summary_harnesses_plan_and_files_show_what_the_task_wrote(task, fuzzed):
    expect(panel(task, "Coverage")).to_be_visible()
    inspect(task, "summary")
    open_tab(task, "Harnesses")
    task.get_by_role("table", name="Harnesses").get_by_role("link").first.click()
    expect(task.get_by_role("group", name="Lines of fuzz/harnesses/")).to_contain_text("#include")
    inspect(task, "harnesses")

    with Path(fuzzed["output_dir"], "fuzz/PLAN.md").open("a") as plan:
        plan.write("\n\n<b>bold</b> ![picture](/picture.png) [link](javascript:alert(1))\n")
    open_tab(task, "Plan")
    expect(panel(task, "Plan")).to_contain_text("<b>bold</b> picture link")
    assert panel(task, "Plan").get_by_role("link").all_inner_texts() == ["Download"]
    inspect(task, "plan")

    open_tab(task, "Files")
    task.get_by_role("link", name="source", exact=True).click()
    task.get_by_role("link", name="README.md").click()
    expect(panel(task, "README.md")).to_contain_text("# inifile")
    inspect(task, "files")


def test_a_blocked_branch_links_to_its_line_and_the_link_can_be_shared(task, fuzzed, site, visit):
    report = site.call("GET", f"/task/{fuzzed['job_id']}/coverage")
    branch = report["frontier"]["blocked"][0]
    open_tab(task, "Coverage")
    expect(figure(task, "Blocked branches")).to_have_text(str(report["frontier"]["blocked_total"]))
    inspect(task, "coverage")
    panel(task, "Blocked branches").get_by_role("link").first.click()
    task.wait_for_url(re.compile("line="))

    colleague = visit(site, signed_in=False)
    colleague.goto(task.url)
    colleague.get_by_label("API token").fill(TOKEN)
    colleague.keyboard.press("Enter")
    line = panel(colleague, branch["file"]).locator(".row[aria-current]")
    expect(line).to_have_attribute("data-line", str(branch["line"]))
    # Which branch comes first is up to the fuzzer, and a `case` that was never taken has a line that never ran.
    lines = site.call("GET", f"/task/{fuzzed['job_id']}/source", params={"file": branch["file"]})["coverage"]
    expect(line).to_contain_class("missed" if branch["line"] in lines["missed_lines"] else "partial")
    expect(line).to_contain_text(f"is never {str(branch['missing']).lower()}")
    inspect(colleague, "annotated-source")


def test_the_transcript_shows_the_models_words_as_text_and_the_overview_counts_its_tokens(task, fuzzed, site):
    open_tab(task, "Transcript")
    expect(task.get_by_role("group", name="Reply")).to_have_text(MODEL_SAYS)
    expect(figure(task, "Tokens sent")).to_have_text(f"{fuzzed['model']['prompt_tokens']:,}")
    inspect(task, "transcript")
    task.get_by_role("link", name="Overview").click()
    expect(figure(task, "Model tokens")).to_have_text(re.compile("^[1-9]"))
    expect(panel(task, "Open findings")).to_contain_text("read_quoted")
    inspect(task, "overview")


def test_a_finding_is_searched_for_dismissed_with_a_reason_and_reopened(page, fuzzed):
    page.goto("/findings?search=nothing+like+it")
    page.get_by_role("link", name="Clear the filters").click()
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(page.get_by_role("table")).to_contain_text("read_quoted")
    inspect(page, "findings")
    page.get_by_role("link", name="read_quoted").first.click()
    expect(panel(page, "Reproducer")).to_contain_text("#include")
    inspect(page, "finding")

    button(page, "Dismiss").click()
    dialog = page.get_by_role("dialog")
    button(dialog, "Dismiss").click()
    expect(dialog.get_by_label("Reason")).to_have_accessible_description("Dismissing a finding needs a reason.")
    dialog.get_by_label("Reason").fill("<i>Known</i>")
    button(dialog, "Dismiss").click()
    expect(panel(page, "Verdict")).to_contain_text("Dismissed<i>Known</i>")
    button(page, "Reopen").click()
    expect(page.get_by_text("Open", exact=True)).to_be_visible()


def test_a_finding_is_replayed_against_other_source_and_a_task_can_be_run_again(page, fuzzed, example):
    finding = next(each for each in fuzzed["result"]["findings"] if each["verdict"] == "real_bug")
    page.goto(f"/finding?id={finding['id']}&task={fuzzed['job_id']}")
    page.get_by_role("link", name="Check a fix").click()
    expect(page.get_by_label("Finding", exact=True)).to_have_value(finding["id"])
    attach(page, "Upload an archive", example)
    start_task(page)
    expect(figure(page, "Outcome")).to_have_text("Still crashes")
    inspect(page, "replay")

    page.goto(f"/task?id={fuzzed['job_id']}")
    page.get_by_role("link", name="Run again").click()
    expect(page.get_by_label("Stop at the first real bug")).to_be_checked()
    expect(page.get_by_label("Workers")).to_have_value("1")


def test_a_question_about_a_task_gets_a_page_of_its_own(task):
    task.get_by_role("link", name="Ask the model").click()
    task.get_by_label("Question", exact=True).fill("Is it <b>bad</b>?")
    start_task(task)
    expect(panel(task, "The model's answer")).to_contain_text(f"Is it <b>bad</b>?{MODEL_SAYS}")
    inspect(task, "answer")


def test_a_failed_task_leads_with_the_cause_and_the_remedy(page, site, tmp_path):
    (tmp_path / "prose").mkdir()
    (tmp_path / "prose/README").write_text("No code.")
    upload = site.upload(archive_of(tmp_path / "prose", tmp_path / "prose"))
    job = site.ended(site.submit({"code_url": upload, "model": "none"}))
    page.goto(f"/task?id={job['job_id']}")
    alert = page.locator("main").get_by_role("alert").first
    for part in ("message", "remedy"):
        expect(alert).to_contain_text(job["error"][part].replace("`", ""))
    assert alert.bounding_box()["y"] < page.get_by_role("tablist").bounding_box()["y"]
    inspect(page, "failed")
    alert.get_by_role("link", name="Read its log").click()
    expect(panel(page, "analysis-1-0")).to_be_visible()


def test_an_address_that_leads_nowhere_says_so(page):
    page.goto("/task?id=00000000")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("There is no task")
    page.goto("/elsewhere")
    expect(page.get_by_text("There is no page at this address")).to_be_visible()
