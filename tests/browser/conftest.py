from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect

from tests.support.browser import EXAMPLE, Site, archive_of, chromium, new_page
from tests.support.model_server import ModelServer

PATIENCE_MS = 240_000
MODEL_SAYS = '<img src="x" onerror="alert(1)"> I would rather not say.'

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def new_site(tmp_path):
    with ExitStack() as cleanup:
        yield lambda **variables: cleanup.enter_context(closing(Site(tmp_path / "home", **variables)))


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Shared. Its model answers every question with markup."""
    home = tmp_path_factory.mktemp("site") / "home"
    with (
        ModelServer(MODEL_SAYS, review_code={"answer": MODEL_SAYS}) as model,
        closing(Site(home, **model.environment)) as site,
    ):
        yield site


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    return archive_of(EXAMPLE, tmp_path_factory.mktemp("example") / "inifile")


@pytest.fixture(scope="session")
def fuzzed(site, example):
    """The job view of a real task that found the example's bug."""
    job = site.ended(site.submit({"code_url": site.upload(example), "stop_on_first": True, "workers": 1}))
    assert job["status"] == "success", job["error"]
    return job


@pytest.fixture
def visit(browser):
    """`visit(site)` gives a page. The test fails if it throws, breaks the content policy or reaches another host."""
    pages, faults = [], []

    def open_page(site, **options):
        page = new_page(browser, site, **options)
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("dialog", lambda dialog: (faults.append(f"a dialog: {dialog.message}"), dialog.dismiss()))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(f"{site.url}/") or faults.append(request.url))
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.context.close()
    assert not faults


@pytest.fixture
def page(visit, site):
    return visit(site)
