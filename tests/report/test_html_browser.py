"""The report in headless Chromium."""

import shutil

import numpy as np
import pytest
from support import airline, panel_frame, seasonal_series

import lagwise as lw

NAMES = ["<script>alert(1)</script>", "=1+1", '"><img src=x>', "{{ 1 + 1 }} <!--", "华东区 自行车", "서울 자전거"]
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found:
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=FLAGS)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    series = {f"sku-{i}": seasonal_series(48, seed=i) * 1.2**i / 1000 for i in range(60)}
    series |= {name: seasonal_series(48) * 100 * (9 - i) for i, name in enumerate(NAMES)}
    series |= {"empty": np.full(48, np.nan), "falling": np.linspace(600, 5, 48)}
    frame = panel_frame(series).rename({"y": "<i>units"})
    paths = {kind: tmp_path_factory.mktemp(kind) / "report.html" for kind in ("forecast", "backtest", "diagnosis")}
    lw.write_report(frame, paths["forecast"], 12, lw.AutoETS())
    lw.write_report(lw.backtest(frame, [lw.AutoETS(), lw.Naive()], 6), paths["backtest"])
    lw.write_report(lw.diagnose(airline(), season=12), paths["diagnosis"])
    return paths


@pytest.fixture
def visit(browser, reports):
    """Opens a report. Any message, error, dialog or request for anything else fails the test."""
    events, pages = [], []

    def open_report(kind="forecast", width=1200, **settings):
        page, address = browser.new_page(viewport={"width": width, "height": 800}, **settings), reports[kind].as_uri()
        for name in ("console", "pageerror", "dialog"):
            page.on(name, lambda event: events.append(event))
        page.on("request", lambda request: request.url == address or events.append(request))
        page.goto(address)
        pages.append(page)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert not events


def column(page, number):
    return page.locator(f"#table tbody td:nth-child({number})").all_inner_texts()


@pytest.mark.parametrize(
    ("kind", "width"), [("forecast", 360), ("backtest", 360), ("diagnosis", 360), ("diagnosis", 1200)]
)
def test_it_draws_within_the_screen(visit, kind, width):
    page = visit(kind, width)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("#overview path.forecast").bounding_box()["width"] > width / 12
    assert page.eval_on_selector_all("svg path", "paths => paths.every(path => path.getTotalLength() >= 0)")
    assert page.eval_on_selector_all("a", "links => links.every(link => document.querySelector(link.hash))")


def test_it_sorts_as_numbers_with_blanks_last_and_turns_pages(visit):
    page = visit()
    for _ in range(2):
        page.click("#table th:has-text('Forecast total')")
    totals = column(page, 2)
    while page.is_enabled("#next"):
        page.click("#next")
        totals += column(page, 2)
    assert len(totals) == 68
    assert totals.pop() == ""
    numbers = [float(text.replace(",", "").replace("−", "-")) for text in totals]
    assert numbers == sorted(numbers)
    assert numbers[0] < 0


def test_it_searches_and_filters(visit):
    page = visit()
    page.fill("#search", "SKU-")
    page.click("#table th:has-text('Series')")
    assert column(page, 1) == [f"sku-{i}" for i in range(15)]
    page.fill("#search", "nothing like it")
    assert page.inner_text("#count") == "No series matches."
    page.fill("#search", "")
    page.select_option("#filter", label="Below zero")
    assert column(page, 1) == ["falling"]
    page.click(".chips a:has-text('No forecast')")
    assert column(page, 1) == ["empty"]


def test_names_stay_text(visit):
    page = visit()
    for name in NAMES:
        page.fill("#search", name)
        assert column(page, 1) == [name]
        page.click("#table tbody a")
        assert page.inner_text("article:target h3") == name
    assert "<i>units" in page.inner_text("h1")
    assert page.locator("script, img").count() == 2


def test_it_reads_without_scripts(visit):
    assert column(visit(java_script_enabled=False), 1)[: len(NAMES)] == NAMES


def test_printing_unfolds_the_checks_and_the_table(visit):
    page, count = visit(), "[document.querySelectorAll('details[open]').length, byId('table').tBodies[0].rows.length]"
    page.evaluate(f"addEventListener('beforeprint', () => window.printed = {count})")
    page.pdf(page_ranges="1")
    assert page.evaluate("printed") == [page.locator("details").count(), 68]
    assert page.evaluate(count) == [0, 15]
