"""The HTML report and the search box."""

import html
import re

from voxelbridge import literature


def test_write_report_self_contained_and_escaped(planted, tmp_path):
    query = 'Pain <script>alert(1)</script> painful heat " $\\frac$'
    answers = [planted.ask(query, force=True), planted.ask("pain", "pain"), planted.ask("")]
    literature.write_report(answers, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<script" not in page
    assert page.count("Pain &lt;script&gt;alert(1)") >= 2  # the query, and a study's title
    assert (page.count("<iframe"), page.count("<img")) == (1, 4)
    assert not re.search(r"""(src|<link[^>]*href)=["']http""", html.unescape(page))


def test_search_box_updates_on_change(planted):
    box = literature.search_box("working memory", planted)
    query, versus, viewer, page = box.children
    query.value, versus.value, viewer.value = "painful heat", "reading words", True
    assert box.answer.texts == ["painful heat", "reading words"]
    assert "<iframe" in page.value
    query.value = ""
    assert "No map is drawn" in page.value
