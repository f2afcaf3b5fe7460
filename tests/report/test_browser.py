"""The reports in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from svyblend.report.comparison import render_comparison_report
from svyblend.report.run import render_run_report

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH.")

HOSTILE = ["<b>x</b>", "=1+1", 'a"; b', "</svg><script>document.title = 1</script>", "$x^2$ {{ 7 * 7 }}"]
QUESTION = "<i>Thinking about the last twelve months</i>, how often have you " + "really " * 8 + "tried?"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def hostile(blend):
    def change(probability, nonprobability, study):
        for frame in (probability, nonprobability):
            frame[QUESTION] = [HOSTILE[row % len(HOSTILE)] for row in range(len(frame))]
        study["covariates"][QUESTION] = study["outcomes"][QUESTION] = "nominal"
        study["study"]["name"] = study["disclosure"]["sponsor"] = HOSTILE[0]

    sections = {"estimates": {"by": [QUESTION]}, "select": {"max_variables": 5}}
    return {method: blend(method, change, **sections) for method in ("auto", "matching")}


@pytest.mark.parametrize(("report", "charts"), [("auto", 5), ("matching", 4), ("comparison", 1)])
def test_it_opens_cleanly_and_labels_stay_text(browser, hostile, tmp_path, report, charts):
    if report == "comparison":
        tables = {method: result.tables for method, result in hostile.items()}
        markup = render_comparison_report(hostile["auto"].study, tables)
    else:
        provenance = {"by": HOSTILE[0], "inputs": [{"file": HOSTILE[3], "sha256": "0" * 64}]}
        markup = render_run_report(hostile[report].study, hostile[report].tables, provenance)
    (path := tmp_path / "report.html").write_text(markup, encoding="utf-8")

    page, complaints, requests = browser.new_page(viewport={"width": 1000, "height": 800}), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")

    assert complaints == [] and requests == [path.as_uri()]
    assert page.locator("svg[role=img]").count() == charts
    drawn = "all => all.map(svg => svg.getBBox().width > 100 && svg.getBoundingClientRect().height > 20)"
    assert all(page.eval_on_selector_all("svg", drawn))
    assert page.locator("script, b, td i").count() == 0
    text = page.inner_text("body")
    assert all(label in text for label in [*HOSTILE, QUESTION])
    spilling = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).length"
    assert page.eval_on_selector_all("html, .listing", spilling) == 0
    page.close()
