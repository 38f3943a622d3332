"""How the dashboard does with 100,000 tasks, a 50 MB log and a 10,000-line source file, in Chromium.

python -m benchmarks.dashboard
"""

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.scheduling import fill, percentiles
from control_plane.service import Service
from control_plane.settings import Settings
from tests.support.browser import EXAMPLE, Site, archive_of, chromium, new_page
from tests.support.large_files import add_large_log, add_large_source

FRAMES, REQUESTS = 300, 30
# Scrolls once a frame. Gives the seconds between frames, and how many frames had no text in the middle of the view.
SCROLL = """async (view, [frames, pixels]) => {
    const { x, y, height } = view.getBoundingClientRect();
    const times = [];
    let blank = 0;
    while (times.length <= frames) {
        times.push(await new Promise(requestAnimationFrame));
        blank += !document.elementFromPoint(x + 200, y + height / 2)?.closest(".row")?.lastChild.textContent;
        view.scrollBy(0, pixels);
    }
    return [times.slice(1).map((time, index) => (time - times[index]) / 1000), blank];
}"""


def timed(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def open_page(page: Page, address: str, text: str) -> None:
    seconds = timed(lambda: (page.goto(address), page.get_by_text(text).first.wait_for()))
    print(f"  opens in {seconds:.2f} s")


def scroll(page: Page, pixels: int) -> None:
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy() -> float:
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return float(next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration"))

    before = busy()
    gaps, blank = page.locator(".mono[role=group]").evaluate(SCROLL, [FRAMES, pixels])
    print(f"  {abs(pixels)} px a frame: {percentiles(gaps)}; {blank} of {FRAMES} blank", end="; ")
    print(f"{(busy() - before) / FRAMES * 1e3:.1f} ms of CPU a frame; {page.locator('.row').count()} rows")


def search(site: Site, text: str) -> None:
    times = [timed(lambda: site.call("GET", "/tasks", params={"search": text, "limit": 25})) for _ in range(REQUESTS)]
    print(f"  search for {text!r}: {percentiles(times)}")


def main(scratch: Path) -> None:
    with closing(Service(Settings(home=scratch / "home"))) as service:
        ids = fill(service)
    with closing(Site(scratch / "home")) as site, chromium() as browser:
        upload = site.upload(archive_of(EXAMPLE, scratch / "inifile"))
        job = site.ended(site.submit({"code_url": upload, "stop_on_first": True}))
        page = new_page(browser, site)
        print(f"{len(ids):,} tasks")
        open_page(page, "/tasks", "lib499")
        for text in ("lib", "lib123", "nothing", ids[0][:8]):
            search(site, text)
        figures = [timed(lambda: site.call("GET", "/system")) for _ in range(REQUESTS)]
        print(f"  the overview's figures: {percentiles(figures)}")
        print("The log")
        open_page(page, add_large_log(site, job), "entry 1000000")
        for pixels in (-100, -500):
            scroll(page, pixels)
        print("The source file")
        open_page(page, add_large_source(job), "step_1")
        for pixels in (100, 500):
            scroll(page, pixels)
    print(f"load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
