"""A real task of each other kind, from its form to its result."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser.looking import attach, button, figure, inspect, open_tab, panel, start_task
from tests.support import audits, kernels
from tests.support.model_server import ModelServer


def finished(page, site):
    job = site.ended(start_task(page))
    assert job["status"] == "success", job["error"]
    return job["result"]


def test_a_static_function_gets_a_harness(new_site, visit, example):
    page = visit(site := new_site())
    page.goto("/new?kind=harness")
    attach(page, "Upload an archive", example)
    page.get_by_label("Function", exact=True).fill("read_quoted")
    button(page, "More options").click()
    page.get_by_label("Length of the trial").fill("1s")
    inspect(page, "harness-form")
    result = finished(page, site)

    expect(panel(page, "read_quoted")).to_contain_text("Reaches the function")
    expect(page.get_by_text("{covered} of {total}".format(**result["function_coverage"]), exact=True)).to_be_visible()
    expect(page.get_by_role("group", name=f"Lines of {result['harness']}")).to_be_visible()
    inspect(page, "harness")
    panel(page, "read_quoted").get_by_role("link", name="src/parse.c").click()
    expect(page.locator(".row[aria-current]")).to_contain_text("read_quoted(")
    open_tab(page, "Knowledge")
    page.get_by_label("Artifact").select_option("source.txt")
    expect(panel(page, "source.txt")).to_contain_text("read_quoted(")
    inspect(page, "knowledge")


def test_an_audit_leads_with_what_is_reachable_and_links_its_call_path_to_the_code(new_site, visit, tmp_path):
    (tmp_path / "shop.zip").write_bytes(audits.zipped(audits.APP))
    with audits.Index() as index:
        advisories = audits.advisory_zip(tmp_path / "all.zip", index.publish_examples())
        site = new_site(HARROW_PACKAGE_INDEX=index.url)
        page = visit(site)
        page.goto("/new?kind=audit")
        attach(page, "Upload an archive", tmp_path / "shop.zip")
        attach(page, "Upload the zip", advisories)
        expect(page.get_by_label("Advisories")).to_have_value("all.zip")
        inspect(page, "audit-form")
        finished(page, site)
        assert index.requests

    listed = panel(page, "Advisories").get_by_role("link")
    expect(listed).to_have_text([re.compile(end) for end in ("1.1Reachable$", "no fixUnknown$", "1.1Unreachable$")])
    expect(panel(page, "TEST-1")).to_contain_text("Upgrade scroll from 1.0 to 1.1")
    inspect(page, "audit")
    listed.nth(1).click()
    expect(panel(page, "TEST-3")).to_contain_text("What leaves it in doubt")
    with page.expect_download() as download:
        page.get_by_role("link", name="OpenVEX").click()
    assert len(json.loads(download.value.path().read_text())["statements"]) == 3

    listed.first.click()
    page.get_by_role("link", name="app.py:7").click()
    expect(page.locator(".row[aria-current]")).to_contain_text("return scroll.load(text)")
    open_tab(page, "Dependencies")
    expect(page.get_by_role("row", name="quill")).to_contain_text("ledger")
    inspect(page, "dependencies")


@pytest.fixture
def rewriter():
    added = f'seq_puts(m, "Patched: yes\\n");\n{kernels.FIRST_LINE_OF_MEMINFO}'
    edit = {"file": kernels.MEMINFO, "old": kernels.FIRST_LINE_OF_MEMINFO, "new": added}
    with ModelServer(rewrite_patch={"explanation": "The member has another name.", "edits": [edit]}) as model:
        yield model


def test_a_kernel_fix_is_rewritten_verified_and_shown_beside_its_original(new_site, visit, rewriter, tmp_path):
    page = visit(site := new_site(**rewriter.environment))
    kernels.lend_kernel(site.home)
    patch, check = kernels.meminfo_fix()
    (tmp_path / "meminfo.patch").write_text(patch.replace("i.totalram", "i.came_later"))
    page.goto("/new?kind=livepatch")
    page.get_by_label("Kernel", exact=True).fill(kernels.release())
    page.get_by_label("Fixes").fill("something")
    button(page, "Start task").click()
    expect(page.get_by_label("Fixes")).to_have_accessible_description(re.compile("is not a CVE id"))
    page.get_by_label("Fixes").fill("")
    attach(page, "Add patch files", tmp_path / "meminfo.patch")
    button(page, "More options").click()
    page.get_by_label("Check", exact=True).fill(check)
    inspect(page, "livepatch-form")
    finished(page, site)

    expect(figure(page, "Verified")).to_have_text("1")
    module = panel(page, "Module for meminfo.patch")
    expect(module).to_contain_text("meminfo_proc_show")
    expect(module).to_contain_text("failed before, passed with the patch, failed after reverting")
    expect(panel(page, "Fixes")).to_contain_text("Needs review")
    expect(panel(page, "The original patch")).to_contain_text("i.came_later")
    expect(panel(page, "The rewritten patch").locator(".row.covered").last).to_contain_text("Patched: yes")
    inspect(page, "livepatch")
    with page.expect_download() as download:
        module.get_by_role("link", name="Download module").click()
    assert download.value.path().read_bytes().startswith(b"\x7fELF")
