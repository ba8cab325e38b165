"""The HTML report, read in a real browser. Set CHROMIUM to one that is not on PATH."""

import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.neighbors import KNeighborsRegressor

from ssel_dask import chain_pipeline, open_run
from ssel_dask.cli.commands import commands
from ssel_dask.events import IterationFinished
from ssel_dask.report import render_report, render_summary
from ssel_dask.report.axes import linear_axis, log_axis
from ssel_dask.report.command import command_lines
from ssel_dask.report.selection import MOST_PICTURED
from ssel_dask.report.wording import number
from ssel_dask.store.stages import Stage

SCRIPT, SVG, QUOTES = "<script>window.hit=1</script>", "</svg><img src=x>", "\" onload='x' &amp; {{ 1 }}"
LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 375, "height": 720}
ROWS = "table.verdicts tbody tr:visible"
QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")


def survey(rows, noises):
    """Two features, and a response for each level of noise."""
    random = np.random.default_rng(0)
    x = random.normal(size=(2, rows))
    responses = {name: x.sum(axis=0) + random.normal(0, noise, rows) for name, noise in noises.items()}
    return pd.DataFrame({"a": x[0], "b": x[1], **responses})


@pytest.fixture(scope="module")
def fit(tmp_path_factory, threads):
    def fit(table, responses, **options):
        options = {"learners": ["ridge"], "folds": 3, "max_iter": 1, **options}
        return chain_pipeline(table, responses, tmp_path_factory.mktemp("run"), client=threads, **options)

    return fit


@pytest.fixture(scope="module")
def awkward(fit):
    """Markup in every kind of name, odd units, gaps, two datasets, a user's learner and a constant."""
    table = survey(90, {SCRIPT: 0.2, SVG: 1.2, QUOTES: 0.3, "long" * 30: 0.3, "skewed": 0.3, "noise": 99})
    table[QUOTES] *= 1e-12
    table["skewed"] = np.exp(2 * table["skewed"])
    table["constant"] = 1.0
    table.loc[::7, SCRIPT] = np.nan
    responses = list(table.columns[2:])
    table = table.rename(columns={"a": f"a{SVG}"}).assign(id=[f"<img src={row}>" for row in range(90)])
    learners = {f"learner{SVG}": KNeighborsRegressor(1), "ridge": "ridge"}
    tables = {f"dataset{SVG}": table, "other": table.drop(columns="b")}
    return fit(tables, responses, learners=learners, log=["skewed"], gate="shadow")


@pytest.fixture(scope="module")
def many(fit):
    noises = {f"y{index}": 0.1 * 1.15**index for index in range(36)}
    return fit(survey(60, noises), list(noises), max_iter=0)


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    if not path:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("No browser: put chromium on PATH, or give its path in the CHROMIUM environment variable.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a run's report. Any console message, script error or request for anything else fails the test."""
    pages, complaints = [], []

    def visit(run, viewport=LAPTOP, scripts=True):
        page = browser.new_page(viewport=viewport, java_script_enabled=scripts, offline=True)
        pages.append(page)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        url = Path(run.location, "report.html").as_uri()
        page.on("request", lambda request: request.url == url or complaints.append(request.url))
        page.goto(url)
        return page

    yield visit
    for page in pages:
        page.close()
    assert not complaints


def cells(page):
    return [row.locator("th, td").all_text_contents() for row in page.locator(ROWS).all()]


def names(page):
    return page.locator(f"{ROWS} th").all_text_contents()


def in_first_screen(locator):
    box = locator.bounding_box()
    return box["y"] + box["height"] <= LAPTOP["height"]


@pytest.mark.parametrize("scripts", [True, False])
def test_first_screen_agrees_with_the_verdicts_file(awkward, visit, scripts):
    page = visit(awkward, scripts=scripts)
    verdicts = pd.read_csv(f"{awkward.location}/verdicts.csv", index_col="response")
    shown = {name: rest for name, *rest in cells(page)}
    assert set(shown) == set(verdicts.index)
    assert {"good", "rough", "no better than the mean", "not fitted"} <= set(verdicts["verdict"])
    for name, expected in verdicts.iterrows():
        verdict, error, relative, interval, measured, *_ = shown[name]
        assert (verdict, int(measured)) == (expected["verdict"], expected["n"])
        if verdict != "not fitted":
            assert float(error.replace(",", "")) == pytest.approx(expected["rmse"], rel=0.006, abs=0)
            assert relative == f"{expected['rrmse']:.0%}"
            assert interval.startswith("± ")
    good = (verdicts["verdict"] == "good").sum()
    assert page.inner_text("h1") == f"{good} of 7 responses are predicted well, and 2 should not be used"
    assert in_first_screen(page.locator(ROWS).last)
    assert in_first_screen(page.locator("#warnings").get_by_text("No model for constant").first)
    assert in_first_screen(page.get_by_text("Scores are out-of-fold"))


def test_users_text_stays_text(awkward, visit):
    page = visit(awkward)
    assert page.evaluate("window.hit") is None
    assert page.locator("script").count() == 1
    assert page.locator("img, [onload]").count() == 0
    assert {SCRIPT, SVG, QUOTES} <= set(page.locator("#accuracy h3").all_text_contents())
    assert page.get_by_role("img", name=QUOTES).count() == 1
    for section, text in {
        "accuracy": "Largest misses: <img src=",
        "convergence": f"dataset{SVG}",
        "influence": f"a{SVG}",
        "overfit": f"learner{SVG}",
        "gaps": SCRIPT,
        "reproduce": f"learner{SVG}",
    }.items():
        assert text in page.inner_text(f"#{section}")


def test_the_policy_refuses_requests(awkward, browser):
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(Path(awkward.location, "report.html").as_uri())
        refused = page.evaluate("""() => new Promise((resolve) => {
            document.addEventListener("securitypolicyviolation", (e) => resolve(e.effectiveDirective));
            Object.assign(new Image(), {src: "verdicts.csv", onerror: () => setTimeout(resolve, 2000)});
        })""")
    assert refused == "img-src"


def test_a_phone_needs_no_sideways_scrolling(awkward, visit):
    page = visit(awkward, PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert page.locator("table.verdicts").bounding_box()["width"] < PHONE["width"]
    assert in_first_screen(page.locator(ROWS).first)
    assert in_first_screen(page.locator(".warning-link"))


def test_paging_search_filter_and_sort_reach_every_response(many, visit):
    page, verdicts = visit(many), many.verdicts
    seen, onward = names(page), page.get_by_label("Next page")
    assert len(seen) < len(verdicts)
    while onward.is_enabled():
        onward.click()
        seen += names(page)
    assert sorted(seen) == sorted(many.responses)

    page.get_by_label("Find a response").fill("Y35")
    assert names(page) == ["y35"]
    page.get_by_label("Find a response").fill("[")
    assert (names(page), page.inner_text("output")) == ([], "No response matches")
    page.get_by_label("Find a response").fill("")

    for _ in range(2):
        page.get_by_role("button", name="Error (RMSE)").click()
    assert names(page)[:3] == verdicts.nlargest(3, "rmse")["response"].tolist()
    page.get_by_label("Verdict", exact=True).select_option(label="rough")
    assert set(names(page)) == set(verdicts.query("verdict == 'rough'")["response"])


def test_without_scripts_every_verdict_shows_and_pictures_are_a_stated_subset(many, visit):
    page = visit(many, scripts=False)
    ranked = names(page)
    assert sorted(ranked) == sorted(many.responses)
    pictured = page.locator("#accuracy h3").all_text_contents()
    assert (len(pictured), pictured[0], pictured[-1]) == (MOST_PICTURED, ranked[0], ranked[-1])
    assert set(page.locator("#accuracy .verdict").all_text_contents()) == set(many.verdicts["verdict"])
    assert f"Shown for {MOST_PICTURED} of 36" in page.inner_text("#accuracy")
    assert "stopped after iteration 0" in page.inner_text("#convergence")


def test_it_is_rebuilt_the_same_anywhere_without_models(awkward, tmp_path, monkeypatch):
    copy = shutil.copytree(awkward.location, tmp_path / "moved")
    monkeypatch.delattr(Stage, "model")
    report = render_report(open_run(copy).store)
    assert report == (copy / "report.html").read_text(encoding="utf-8")
    assert awkward.location not in report


def test_many_rows_are_sampled(fit):
    report = render_report(fit(survey(20_000, {"y": 0.3}), ["y"], max_iter=0).store)
    assert "The response is predicted well" in report
    assert "of 20,000 rows" in report
    assert len(report) < 100_000


def test_the_commands_repeat_the_run(fit, tmp_path):
    table = survey(40, {"1,2-DCE": 0.3, "it's": 0.3}).abs().assign(depth=range(40)).round(3)
    table.to_csv(path := tmp_path / "soil.csv", index=False)
    options = {"ignore": "depth", "log": ["it's"], "bounds": {"1,2-DCE": (-1, None)}, "max_companions": None}
    run = fit(path, ["1,2-DCE", "it's"], seed=3, **options).resume(1)
    blanks = {"TABLE": str(path), "RUN": str(tmp_path / "again")}
    for command in command_lines(run.store):
        words = [blanks.get(word, word) for word in shlex.split(command)[1:]]
        commands.main([*words, "--quiet"], standalone_mode=False)
    assert render_report(open_run(blanks["RUN"]).store) == render_report(run.store)


def test_estimators_get_no_command(awkward):
    assert command_lines(awkward.store) == []


def test_the_notebook_summary_leaves_its_host_alone(awkward, many, browser):
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        host = '<table class="verdicts" id="host"><tr class="v0"><td><b class="verdict">host</b></table>'
        page.set_content(host)
        before = page.locator("#host").bounding_box()
        page.set_content(host + awkward._repr_html_())
        assert page.locator("#host").bounding_box() == before
        assert page.locator("script, img").count() == 0
        assert set(page.locator(".ssel-dask tbody th").all_text_contents()) == set(awkward.responses)
    assert "has all 36" in render_summary(many.store)


def test_the_notebook_summary_of_an_unfinished_run(tmp_path, threads):
    def interrupt(event):
        if isinstance(event, IterationFinished):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        chain_pipeline(
            survey(30, {"y": 1}), ["y"], tmp_path, learners=["ridge"], client=threads, listener=interrupt
        )
    assert "This run is interrupted" in render_summary(open_run(tmp_path).store)


@pytest.mark.parametrize(
    ("low", "high"), [(0, 0), (5, 5), (-3, 7), (1e-14, 3e-14), (-2e18, 9e18), (3e14, 3e14 + 4e9), (0, 1e-5)]
)
def test_ticks_are_short_distinct_and_inside_at_any_scale(low, high):
    axes = [linear_axis(low, high, (0, 100)), *([log_axis(low, high, (0, 100))] if low > 0 else [])]
    assert len(axes[0].ticks) >= 2
    for axis in axes:
        labels = [label for _, label in axis.ticks]
        assert len(set(labels)) == len(labels)
        assert all(len(label) <= 6 for label in labels)
        assert 0 < axis.place(low) <= axis.place(high) < 100


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (0.13456, "0.135"), (9.999, "10.0"), (12345, "12,300"), (2.861e8, "2.86e8"), (np.nan, "–")],
)
def test_numbers_have_three_significant_digits(value, text):
    assert number(value) == text
