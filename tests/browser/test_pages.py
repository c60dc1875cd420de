"""The site and an answer's report, in a browser that can reach only loopback."""

import subprocess
import sys

import pytest

from voxelbridge import literature
from voxelbridge.classroom.parameters import LESSONS
from voxelbridge.core.paths import ROOT

pytestmark = pytest.mark.slow


def test_site_has_figures_maths_and_search(page, web):
    subprocess.run([sys.executable, ROOT / "tools/build_site.py", web.directory], check=True)
    for name in LESSONS:
        page.goto(f"{web.url}/notebooks/{name}.html")
        images = page.eval_on_selector_all(
            "article img", "all => all.map(i => [i.naturalWidth, i.alt])"
        )
        assert len(images) >= 2
        assert all(width and alt for width, alt in images)
        assert page.locator("math").first.bounding_box()["width"] > 0
        prose = " ".join(
            page.locator("article :is(p, li), article > div > div > table").all_inner_texts()
        )
        assert not {"$", "\\"} & set(prose), name
    page.goto(f"{web.url}/reference/vision.html")
    assert (
        '"quick"' in page.locator("li", has_text="Sets the sizes.").first.inner_text().split(":")[1]
    )
    page.get_by_placeholder("Search").press_sequentially("Talairach", delay=50)
    page.locator(".md-search-result__link[href*='07_explore_literature']").first.wait_for()
    assert not page.errors


def test_report_viewer_redraws_on_click(page, web):
    corpus = literature.simulate_corpus(200)
    model = literature.Text2Map("smoke").fit(corpus.titles, corpus.maps())
    answer = literature.Librarian(model, corpus).ask("listening to music")
    literature.write_report(answer, web.directory / "answer.html")
    page.goto(f"{web.url}/answer.html")
    canvas = page.frame_locator("iframe").locator("canvas")
    before = canvas.screenshot()
    canvas.click(position={"x": 80, "y": 100})
    assert canvas.screenshot() != before
    assert not page.errors
