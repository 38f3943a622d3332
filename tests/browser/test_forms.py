"""Forms and lists, on a server whose queue is paused, so that nothing that is submitted runs."""

import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from control_plane.api.access import Access
from control_plane.cli.durations import parse_duration
from tests.browser.looking import attach, button, figure, inspect, panel, start_task
from tests.support.browser import TOKEN, Site
from tests.support.model_server import KEY, ModelServer, Status


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with closing(Site(tmp_path_factory.mktemp("forms") / "home", HARROW_MAX_RUNNING_TASKS="0")) as site:
        yield site


def expect_fault(page, label, text):
    field = page.get_by_label(label, exact=True)
    expect(field).to_have_accessible_description(re.compile(text))
    expect(field).to_have_attribute("aria-invalid", "true")
    expect(field).to_be_focused()


def test_faults_are_shown_at_their_fields_and_several_repositories_make_a_batch(page, site, example):
    page.goto("/new")
    button(page, "Start task").click()
    expect_fault(page, "Repositories", "Give a git URL")
    attach(page, "Upload an archive", example, example)
    sources = page.get_by_label("Repositories")
    expect(sources).to_have_value("inifile.tar.gz\ninifile.tar.gz (2)")
    uploaded = sources.input_value()

    page.get_by_label("Time limit").fill("1:30")
    button(page, "Start task").click()
    expect_fault(page, "Time limit", "like 90s")
    page.get_by_label("Time limit").fill("")

    sources.fill(f"{uploaded}\n\n /no/such/folder ")
    button(page, "Start task").click()
    expect_fault(page, "Repositories", "^/no/such/folder: This is neither")
    sources.fill(uploaded)

    button(page, "More options").click()
    page.get_by_label("Workers").fill("1,000")
    button(page, "More options").click()
    button(page, "Start task").click()
    expect_fault(page, "Workers", "^Input should be less than or equal to 256$")
    inspect(page, "new-task")
    page.get_by_label("Workers").fill("2")

    batch = site.job(start_task(page))
    assert [child["spec"]["workers"] for child in batch["children"]] == [2, 2]
    expect(page.get_by_role("heading", level=1)).to_have_text("Batch of 2 tasks")
    inspect(page, "batch")
    button(page, "Stop").click()
    expect(page.get_by_role("table").get_by_text("Stopped")).to_have_count(2)


def test_tasks_are_searched_filtered_and_paged_through_the_address(page, site, example):
    upload = site.upload(example)
    site.submit(*({"code_url": upload, "repository": f"example.org/Paged/{number}"} for number in range(30)))
    page.goto("/")
    expect(figure(page, "Queued")).to_have_text(str(site.call("GET", "/system")["tasks"]["queued"]))
    page.get_by_role("link", name="All tasks").click()
    names = page.get_by_role("table", name="Tasks", exact=True).get_by_role("link")
    page.get_by_role("searchbox").press_sequentially("org/paged", delay=50)
    page.wait_for_url(re.compile("search=org%2Fpaged$"))
    expect(names).to_have_count(25)
    inspect(page, "tasks")
    button(page, "Older").click()
    oldest = [f"example.org/Paged/{number}" for number in (4, 3, 2, 1, 0)]
    expect(names).to_have_text(oldest)
    page.reload()
    expect(names).to_have_text(oldest)
    page.get_by_label("Filter by status").select_option("Failed")
    expect(page.get_by_text("No task matches")).to_be_visible()
    page.go_back()
    button(page, "Newer").click()
    expect(names.first).to_have_text("example.org/Paged/29")


def test_budgets_are_read_as_the_command_line_reads_them(page, site):
    page.goto("/settings")
    budgets = panel(page, "Budgets")
    for typed in ("90", "1h30m", " 2 Days 3 sec ", ".5w", "1.25s", "Unlimited"):
        budgets.get_by_label("Longest round").fill(typed)
        button(budgets, "Save").click()
        expect(budgets.get_by_role("status")).to_have_text("Saved")
        assert site.call("GET", "/config")["default_budgets"]["run_time_budget"] == parse_duration(typed)
    for typed, fault in (("1h30", "like 90s"), ("5 furlongs", "like 90s"), ("400d", "less than or equal")):
        budgets.get_by_label("Longest round").fill(typed)
        button(budgets, "Save").click()
        expect_fault(page, "Longest round", fault)


def test_the_models_key_goes_in_and_never_comes_back_and_the_connection_is_tested(page, site):
    page.goto("/settings")
    form = panel(page, "Model")
    with ModelServer(["ready", Status(401, "Wrong key")]) as model:
        for label, value in (("Model", "scripted"), ("Address", model.url), ("API key", KEY)):
            form.get_by_label(label, exact=True).fill(value)
        expect(button(form, "Test connection")).to_be_disabled()
        button(form, "Save").click()
        button(form, "Test connection").click()
        expect(form.get_by_role("alert")).to_contain_text("scripted answers")
        inspect(page, "settings")
        button(form, "Test connection").click()
        expect(form.get_by_role("alert")).to_contain_text("Wrong key")
    expect(form.get_by_label("API key")).to_have_value("")
    assert site.call("GET", "/config")["model_api_key_set"]
    assert KEY not in page.content() + str(site.call("GET", "/config"))
    button(form, "Remove key").click()
    expect(form.get_by_label("API key")).to_have_attribute("placeholder", "Not set")
    site.call("PUT", "/config", json={"model": None})


def test_the_keyboard_skips_to_the_content_and_a_chosen_theme_is_remembered(page):
    page.goto("/new")
    expect(page.get_by_label("Repositories")).to_be_visible()
    for key in ("Tab", "Enter", "Tab", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.get_by_role("radio", name="Function harness")).to_be_checked()
    page.keyboard.press("Tab")
    expect(page.get_by_label("Repositories")).to_be_focused()
    for _ in ("light", "dark"):
        page.get_by_role("button", name="Theme").press("Enter")
    page.reload()
    expect(page.locator("html.dark")).to_be_attached()


def test_the_link_that_the_server_prints_signs_in_and_an_expired_one_says_so(site, visit):
    page = visit(site, signed_in=False)
    page.goto("/signin?ticket=1.expired")
    expect(page.get_by_text("That sign-in link has expired.")).to_be_visible()
    page.goto(f"/signin?ticket={Access(TOKEN).issue('link')}")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
