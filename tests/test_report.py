"""The HTML report, read in a real browser. Set CHROMIUM to one that is not on PATH."""

import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect, sync_playwright
from sklearn.neighbors import KNeighborsRegressor

from ssel_dask import chain_pipeline, open_run
from ssel_dask.cli.commands import commands
from ssel_dask.decisions.panel import panel_steps, recommended
from ssel_dask.events import IterationFinished
from ssel_dask.report import render_report, render_summary
from ssel_dask.report.command import command_lines
from ssel_dask.report.embedding import rounded
from ssel_dask.report.levels import gains, reliability
from ssel_dask.report.limits import LARGE, SMALL
from ssel_dask.report.wording import number, without_folders

SCRIPT, SVG, QUOTES = (
    "</script><script>window.hit=1</script>",
    "</svg><img src=x>",
    "\" onload='x' &amp; {{ 1 }}",
)
LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 320, "height": 720}
QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")
LONG_KEY = "NORTH-2024-CAMPAIGN-B-BOREHOLE-17-CORE-SECTION-{:03}"
SLIP = 11


def survey(rows, noises):
    """Two features, and a response for each level of noise."""
    random = np.random.default_rng(0)
    x = random.normal(size=(2, rows))
    responses = {name: x.sum(axis=0) + random.normal(0, noise, rows) for name, noise in noises.items()}
    return pd.DataFrame({"a": x[0], "b": x[1], **responses})


@pytest.fixture(scope="module")
def fit(tmp_path_factory, threads):
    def fit(table, responses, **options):
        options = {"learners": ["ridge"], "folds": 3, "max_iter": 0, **options}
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
    return fit(tables, responses, learners=learners, log=["skewed"], gate="shadow", max_iter=2, patience=9)


@pytest.fixture(scope="module")
def assays(fit, tmp_path_factory):
    """A laboratory's file, with units, a detection limit, gaps, a slip, and rows to predict on new ground."""
    table = survey(150, {"Zn": 0.2, "Cd": 0.3, "Cu": 0.3})
    table[["Zn", "Cd", "Cu"]] += 6 + 2 * np.sin(2 * table[["a"]].to_numpy())
    table.loc[130:, ["Zn", "Cd", "Cu"]] = np.nan
    table.loc[130:, "a"] += 6
    table.loc[::9, "Cu"] = np.nan
    table.loc[SLIP, "Zn"] *= 10
    table = table.round(3)
    table["Cd"] = ["" if np.isnan(v) else "<3.5 mg/kg" if v < 3.5 else f"{v} mg/kg" for v in table["Cd"]]
    table.insert(0, "id", [LONG_KEY.format(row) for row in range(150)])
    table.to_csv(path := tmp_path_factory.mktemp("Dr. Private") / "assays.csv", index=False)
    return fit(path, ["Zn", "Cd", "Cu"]), table


@pytest.fixture(scope="module")
def linear(fit):
    """Known effects, a response of noise, one that a feature copies, and an identifier that is no key."""
    table = survey(80, {"strength": 0.1, "noise": 99, "copied": 3}).round(2)
    table["rock"] = np.where(np.arange(80) % 2, "granite", "shale")
    table["strength"] += 2 * table["a"] + 4 * (table["rock"] == "granite")
    table["twin"] = table["copied"]
    table["batch label"] = [f"LAB-{7 * row:04}" for row in range(80)]
    return fit(table, ["strength", "noise", "copied"], fill=False), table


@pytest.fixture(scope="module")
def many(fit):
    noises = {f"y{index}": 0.1 * 1.08**index for index in reversed(range(64))}
    noises["y1"] = 50
    return fit(survey(40, noises), list(noises))


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    if not path:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("No browser: put chromium on PATH, or give its path in the CHROMIUM environment variable.")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a run's report. Any console message, script error or request for anything else fails the test."""
    pages, complaints = [], []

    def visit(run, view="", viewport=LAPTOP, scripts=True, **options):
        page = browser.new_page(viewport=viewport, java_script_enabled=scripts, offline=True, **options)
        pages.append(page)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        url = Path(getattr(run, "location", run), "report.html").as_uri()
        page.on("request", lambda request: request.url.startswith(url) or complaints.append(request.url))
        page.goto(url + view)
        return ready(page) if scripts else page

    yield visit
    for page in pages:
        page.close()
    assert not complaints


def ready(page):
    page.wait_for_selector("body:not([aria-busy])")
    return page


def look_up(page, name):
    page.get_by_label("Search responses and samples").fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("#detail h1")).to_contain_text(name)


def table_in(page, selector):
    """The rows that show, by the text of their first cell."""
    rows = page.locator(f"{selector} tr").evaluate_all(
        "rows => rows.filter(row => row.checkVisibility()).map(row => [...row.cells].map(c => c.textContent))"
    )
    return pd.DataFrame(rows[1:], columns=rows[0]).set_index(rows[0][0])


def names(page):
    return page.locator("#responses tbody a:visible").all_text_contents()


def numbers(text):
    return [float(part.replace(",", "")) for part in text.split(" to ")]


def near(*values):
    return pytest.approx(list(values), rel=0.006, abs=0)


def in_first_screen(locator):
    box = locator.bounding_box()
    return box["y"] + box["height"] <= LAPTOP["height"]


@pytest.mark.parametrize("scripts", [True, False])
def test_first_screen_agrees_with_the_verdicts_file(awkward, visit, scripts):
    page = visit(awkward, scripts=scripts)
    verdicts, shown = awkward.verdicts.set_index("response"), table_in(page, "#responses")
    assert set(shown.index) == set(verdicts.index)
    assert {"good", "no better than the mean", "not fitted"} <= set(verdicts["verdict"])
    for name, expected in verdicts.iterrows():
        row = shown.loc[name]
        assert (row["Verdict"].rstrip("*"), int(row["Rows measured"])) == (expected["verdict"], expected["n"])
        if expected["verdict"] != "not fitted":
            assert numbers(row["Error (RMSE)"]) == near(expected["rmse"])
            assert row["Error against guessing"] == f"{expected['rrmse']:.0%} ±{100 * expected['margin']:.0f}"
    good = (verdicts["verdict"] == "good").sum()
    assert page.inner_text("h1") == f"{good} of 7 responses are predicted well, and 2 should not be used"
    assert page.inner_text(".facts").startswith("90 training rows · 13 gaps predicted · 2 features")
    assert "0 to predict" not in page.inner_text("main")
    assert in_first_screen(page.locator("#warnings").get_by_text("No model for constant").first)


def test_the_first_screen_goes_by_the_rows_to_predict(assays, visit):
    run = assays[0]
    page, expected = visit(run), run.verdicts.set_index("response").loc["Cu"]
    growth = expected["rmse_new"] / expected["rmse"]
    assert growth > 1.2
    row = table_in(page, "#responses").loc["Cu"]
    assert numbers(row["Expected error"]) + numbers(row["Out-of-fold error"]) == near(
        *expected[["rmse_new", "rmse"]]
    )
    assert row["Error against guessing"].startswith(f"{expected['rrmse_new']:.0%}")
    assert "20 rows to predict" in page.inner_text("#outlook")
    assert "less like the measured rows" in page.inner_text("#outlook")
    assert in_first_screen(page.locator("#responses tbody tr").last)
    look_up(page, "Cu")
    assert f"{growth:.2f} times" in page.inner_text("#detail .alert")
    assert f"{expected['spearman']:.2f}" in page.inner_text("#detail .tiles")


def test_a_response_shows_its_picture_calibration_and_misses(assays, visit):
    run, table = assays
    page = visit(run)
    page.locator("#responses").get_by_role("link", name="Zn").click()
    expect(page.get_by_role("img", name="Observed against predicted Zn").locator(".point")).to_have_count(130)
    residuals = pd.read_csv(f"{run.location}/residuals_oof.csv").query("response == 'Zn'")
    worst = residuals.loc[residuals["residual"].abs().nlargest(8).index].set_index("id")
    misses = table_in(page, "#misses")
    assert misses.index.tolist() == worst.index.tolist()
    assert misses["Measured"].astype(float).tolist() == worst["y_obs"].tolist()
    assert misses["Predicted"].astype(float).tolist() == near(*worst["y_hat_oof"])
    assert (misses.index[0], misses["Line in file"].iloc[0]) == (table["id"][SLIP], str(SLIP + 2))
    assert "decimal slip" in misses["Given its other values"].iloc[0]
    outside = page.get_by_role("img", name="Residuals of Zn").locator(".outside").count()
    assert 0 < outside < 25
    assert (
        f"90% intervals hold {1 - outside / 130:.0%}"
        in page.get_by_role("img", name="Calibration").text_content()
    )

    look_up(page, "Cd")
    limited = (table["Cd"] == "<3.5 mg/kg").sum()
    assert f"{limited} below the detection limit of 3.5 mg/kg" in page.inner_text("#detail .facts")


def test_a_sample_shows_what_predictions_csv_holds(assays, visit):
    run, table = assays
    page, predictions = visit(run), run.predictions.set_index("id")
    limited = table["id"][(table["Cd"] == "<3.5 mg/kg") & table["Cu"].isna()].iloc[0]
    flagged = predictions.index[predictions["extrapolating"]][-1]
    for key, predicted in ((limited, {"Cd mg/kg": "Cd", "Cu": "Cu"}), (flagged, {"Zn": "Zn", "Cu": "Cu"})):
        look_up(page, key)
        shown = table_in(page, "#values")
        for label, name in predicted.items():
            found = numbers(shown.loc[label, "Predicted"]) + numbers(shown.loc[label, "90% interval"])
            assert found == near(*predictions.loc[key, [name, f"{name}_lower", f"{name}_upper"]])
        assert shown.loc["Cd mg/kg", "Measured"] == ("<3.5" if key == limited else "–")
    assert predictions.loc[flagged, "extrapolating_reason"] in page.inner_text("#detail .alert")
    assert "predictions.csv" in page.inner_text("#detail")


def test_the_suspects_and_the_panel(assays, visit):
    run, table = assays
    page = visit(run)
    first, written = (
        table_in(page, "#suspects").reset_index().iloc[0],
        pd.read_csv(f"{run.location}/suspects.csv").iloc[0],
    )
    assert (first["id"], first["Response"]) == (table["id"][SLIP], "Zn")
    assert (float(first["Measured"]), first["Hint"]) == (written["measured"], f"suspect {written['hint']}")
    steps, shown = recommended(panel_steps(run.store)), table_in(page, "#panel")
    shown = shown[shown["Recommended"] == "yes"]
    assert [name.split()[0] for name in shown.index] == [run.responses[step.response] for step in steps]
    assert shown["Error of the others"].tolist() == [f"{step.error:.0%}" for step in steps]
    assert page.inner_text(".tiles [href='#panel']").splitlines()[1:] == [
        f"{len(steps)} of 3 responses",
        f"The others' error falls from {steps[-1].unaided:.0%} to {steps[-1].error:.0%}",
    ]


def test_flags_are_counted_apart_for_samples_to_predict_and_for_gaps(assays, visit):
    run, table = assays
    flagged = run.predictions.query("extrapolating")["id"]
    to_predict = flagged.isin(table["id"][130:]).sum()
    assert f"{to_predict} of the 20 samples to predict" in visit(run).inner_text(".tiles [href='#samples']")


def test_curves_and_reasons_show_the_known_effects(linear, visit):
    run, table = linear
    page = visit(run)
    look_up(page, "strength")
    features = run.feature_importance.query("response == 'strength' and importance > 1")
    assert page.locator(".share").all_text_contents()[:3] == [
        f"{each.feature}{each.importance:.0f}%" for each in features[:3].itertuples()
    ]
    assert page.locator("#effects h3").all_text_contents()[:3] == ["a", "rock", "b"]
    assert "describe the model, not causes" in page.inner_text("#effects")
    picture = page.get_by_role("img", name="Effect of a on strength")
    expect(picture.locator(".point")).to_have_count(11)
    points = np.array([text.split(": ") for text in picture.locator("title").all_text_contents()], float)
    assert points[:, 1] == pytest.approx(3 * (points[:, 0] - table["a"].mean()), abs=0.25)

    look_up(page, "row 8")
    sample = table.iloc[7]
    reasons = page.locator("#reasons tr", has_text="strength").locator(".signed").all_inner_texts()
    reasons = dict(reason.split("\n") for reason in reasons)
    assert float(reasons[f"a = {sample['a']}"]) == pytest.approx(
        3 * (sample["a"] - table["a"].mean()), abs=0.2
    )
    assert (float(reasons[f"rock = {sample['rock']}"]) > 0) == (sample["rock"] == "granite")
    assert (
        table_in(page, "#features")["Value"].to_dict()
        == sample[["a", "b", "rock", "twin"]].astype(str).to_dict()
    )


def test_a_sample_lists_its_nearest_measured_samples(assays, visit):
    run, table = assays
    page = visit(run)
    look_up(page, table["id"][40])
    shown, training = table_in(page, "#neighbours"), table[:130].set_index("id")
    distances = np.hypot(*(training[["a", "b"]] - table.loc[40, ["a", "b"]]).to_numpy(float).T)
    assert len(shown) == 5
    assert set(shown.index) <= set(training.index[np.argsort(distances)[1:13]])
    assert shown["Zn"].astype(float).tolist() == training.loc[shown.index, "Zn"].tolist()


def test_a_response_with_no_skill_has_no_features_and_no_word_of_fill(linear, visit):
    page = visit(linear[0])
    look_up(page, "noise")
    assert "no better than the mean" in page.inner_text("#detail .lead")
    assert page.locator("#detail :is(.share, #effects)").count() == 0
    assert "fill" not in page.inner_text("#detail") + page.inner_text(".tallies")


def test_a_response_repeats_the_warning_that_a_feature_copies_it(linear, visit):
    page = visit(linear[0])
    look_up(page, "copied")
    assert "twin (copied)" in page.inner_text("#detail .alert")
    look_up(page, "strength")
    assert "twin (copied)" not in page.inner_text("#detail")


def test_without_a_key_a_sample_is_found_by_the_identifier_in_its_file(linear, visit):
    page = visit(linear[0])
    page.get_by_label("Search responses and samples").fill(linear[1]["batch label"][7])
    page.keyboard.press("Enter")
    expect(page.locator("#detail h1")).to_have_text("row 8")


@pytest.mark.slow
def test_a_fit_draws_the_curves_that_it_can_afford_and_the_rest_on_request(many, visit, tmp_path):
    last = many.verdicts.query("verdict == 'rough'")["response"].iloc[0]
    page = visit(many)
    look_up(page, "y0")
    assert page.locator("#effects .chart").count() == 2
    look_up(page, last)
    assert "report RUN --effects" in page.inner_text("#detail")
    (tmp_path / "report.html").write_text(render_report(many.store, effects=True), encoding="utf-8")
    look_up(page := visit(tmp_path), last)
    assert page.locator("#effects .chart").count() == 2


def test_levels_show_probabilities_reliability_and_hits(fit, visit):
    table = survey(160, {"ames": 0.7, "grade": 0.5, "y": 0.3}).assign(id=[f"s{row}" for row in range(160)])
    table["ames"] = np.where(table["ames"] > 1, "positive", "negative")
    table["grade"] = pd.cut(table["grade"], [-99, -1, 1, 99], labels=["poor", SVG, "fine"]).astype(object)
    table.loc[150:, ["ames", "grade", "y"]] = None
    run = fit(table, ["ames", "grade", "y"], levels={"grade": ["poor", SVG, "fine"]})
    page, auc = visit(run), run.verdicts.set_index("response")["auc"]
    assert table_in(page, "#responses").loc["ames"].eq(f"AUC {auc['ames']:.2f}").any()
    look_up(page, "ames")
    bins = page.get_by_role("img", name="Reliability of ames").locator("title")
    expect(bins).not_to_have_count(0)
    assert sum(int(text.split()[1]) for text in bins.all_text_contents()) == 150
    hits = table_in(page, "#detail .card:has(h2:text('Hits found'))").loc["positive"].astype(int)
    assert hits["In all 150"] == (table["ames"] == "positive").sum()
    assert hits["In the top 15"] >= 12
    assert "P(ames=positive)" in page.inner_text("#effects")
    look_up(page, "grade")
    expect(page.get_by_role("img", name="Hits found").locator(".trend")).to_have_count(3)

    look_up(page, "s155")
    shown, predicted = table_in(page, "#values"), run.predictions.set_index("id").loc["s155"]
    assert shown.loc[["ames", "grade"], "Predicted"].tolist() == predicted[["ames", "grade"]].tolist()
    stated = shown.loc["ames", "90% interval, or probabilities"].rpartition(": ")[2].strip("<>%")
    assert float(stated) / 100 == pytest.approx(predicted["P(ames=positive)"], abs=0.006)
    look_up(page, "s3")
    assert table_in(page, "#values").loc["grade", "Measured"] == table["grade"][3]
    assert page.locator("img").count() == 0


def test_reliability_and_gains_of_known_probabilities():
    probabilities = np.repeat([0.05, 0.55, 0.75, 0.95], [100, 40, 5, 20])
    hits = np.concatenate([np.arange(100) < 5, np.arange(40) < 22, np.ones(5, bool), np.arange(20) < 19])
    assert reliability(probabilities, hits) == [(0.05, 0.05, 100), (0.5722, 0.6, 45), (0.95, 0.95, 20)]
    curve = dict(gains(probabilities, hits))
    assert (curve[0], curve[20], curve[25], curve[165]) == (0, 19, 24, 51)
    assert dict(gains(np.full(100, 0.2), np.arange(100) < 20))[20] < 10


def test_beyond_its_size_limit_it_says_what_it_leaves_out(assays, visit, tmp_path, monkeypatch):
    run, table = assays
    monkeypatch.setattr("ssel_dask.report.limits.SMALL", SMALL._replace(cells=90, points=150))
    (tmp_path / "report.html").write_text(render_report(run.store), encoding="utf-8")
    page = visit(tmp_path)
    assert "30 of the 150 samples" in page.inner_text("#left-out")
    look_up(page, table["id"][128])
    assert "left out of the report" in page.inner_text("#detail")
    look_up(page, table["id"][SLIP])
    assert float(table_in(page, "#values").loc["Zn", "Measured"]) == table["Zn"][SLIP]
    look_up(page, table["id"][149])
    assert numbers(table_in(page, "#values").loc["Zn", "Predicted"]) == near(run.predictions["Zn"].iloc[-1])
    look_up(page, "Zn")
    assert "Drawn are 50 of 130 rows" in page.inner_text("#detail")
    assert table_in(page, "#misses").index[0] == table["id"][SLIP]


def test_a_large_run_holds_only_measured_cells_and_details_the_best(fit, visit, monkeypatch):
    monkeypatch.setattr("ssel_dask.store.new_inputs.is_large", lambda *_: True)
    monkeypatch.setattr("ssel_dask.store.manifest._PROBED_ROWS", 20)
    monkeypatch.setattr("ssel_dask.report.limits.LARGE", LARGE._replace(detailed=2, scored_rows=40, cells=90))
    table = survey(300, {"good": 0.1, "fair": 0.5, "poor": 1.2}).round(3)
    for place, name in enumerate(table.columns[2:]):
        table[name] = table[name].where((table.index % 3 == place) & (table.index < 290))
    table.loc[270, "good"] += 5
    page = visit(fit(table, ["good", "fair", "poor"]))
    assert "90 of the 300 samples" in page.inner_text("#left-out")
    assert "predictions.csv" not in page.inner_text("main")
    look_up(page, "good")
    expect(page.get_by_role("img", name="Residuals of good").locator(".point")).to_have_count(40)
    assert table_in(page, "#misses").index[0] == "row 271"
    look_up(page, "poor")
    assert "only the most trusted" in page.inner_text("#detail")
    assert float(table_in(page, "#predictions").loc["row 3", "Measured"]) == table["poor"][2]
    look_up(page, "row 4")
    shown = table_in(page, "#values")
    assert shown.index.tolist() == ["good"]
    assert float(shown.loc["good", "Predicted"]) == pytest.approx(table["a"][3] + table["b"][3], abs=0.2)
    assert "predictions.csv" not in page.inner_text("#detail")


def test_every_response_opens_and_users_text_stays_text(awkward, visit):
    page = visit(awkward)
    for section, text in {
        "accuracy": QUOTES,
        "samples": "<img src=0>",
        "gaps": SCRIPT,
        "method": f"learner{SVG}",
    }.items():
        assert text in page.inner_text(f"#{section}")
    expect(page.locator("#method .chart .trend")).to_have_count(3)
    for name in [*awkward.responses, "<img src=7>"]:
        look_up(page, name)
        if name in awkward.responses and name != "constant":
            expect(page.locator("#detail .pair .chart .line.guide")).to_have_count(3)
            assert "NaN" not in page.inner_html("#detail")
        if name == SCRIPT:
            assert all(
                text in page.inner_text("#detail") for text in (f"a{SVG}", f"dataset{SVG}", "<img src=")
            )
        assert page.locator("img, [onload]").count() == 0
    assert page.evaluate("window.hit") is None
    refused = """() => new Promise((resolve) => {
        document.addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
        Object.assign(new Image(), {src: "verdicts.csv", onerror: () => setTimeout(resolve, 2000)});
    })"""
    with page.context.browser.new_context(offline=True) as unwatched:
        (other := unwatched.new_page()).goto(page.url)
        assert other.evaluate(refused) == "img-src"


def test_a_phone_shows_everything_and_sorts(awkward, visit):
    page = visit(awkward, viewport=PHONE, color_scheme="dark")
    assert in_first_screen(page.locator("#responses tbody a").first)
    assert in_first_screen(page.locator(".warning-link"))
    page.locator("#responses").get_by_label("Sort").select_option(label="Error (RMSE) ↓")
    assert names(page)[0] == awkward.verdicts.set_index("response")["rmse"].idxmax()
    colour = "(element, name) => getComputedStyle(element)[name]"
    key, drawn = page.locator(".legend.strip .value"), page.locator("svg.strip .value").first
    assert key.evaluate(colour, "backgroundColor") == drawn.evaluate(colour, "fill")
    spilling = """() => [...document.querySelectorAll("html, nav, h1, h2, h3, .scroll, .stacked :is(th, td)")]
        .filter((each) => each.scrollWidth > each.clientWidth + 1).map((each) => each.innerText)"""
    assert page.evaluate(spilling) == []
    for name in ("long" * 30, "<img src=7>"):
        look_up(page, name)
        assert page.evaluate(spilling) == []


def test_paging_search_filter_sort_and_print_reach_every_response(many, visit):
    page, verdicts = visit(many), many.verdicts
    tools = page.locator("#responses")
    seen, onward = names(page), tools.get_by_label("Next page")
    onward.focus()
    while onward.get_attribute("aria-disabled") == "false":
        page.keyboard.press("Enter")
        seen += names(page)
    assert sorted(seen) == sorted(many.responses)
    expect(onward).to_be_focused()
    assert page.locator("#accuracy h3").all_text_contents() == names(page)

    page.emulate_media(media="print")
    expect(tools.locator("tbody tr")).to_have_count(64)
    page.emulate_media(media="screen")

    assert seen.index("y1") > seen.index("y10")
    tools.get_by_label("Find a response").fill("Y1")
    assert (names(page)[0], len(names(page))) == ("y1", 11)
    tools.get_by_label("Find a response").fill("[")
    assert (names(page), tools.locator("output").inner_text()) == ([], "No response matches")
    tools.get_by_label("Find a response").fill("")

    for _ in range(2):
        tools.get_by_role("button", name="Error (RMSE)").click()
    assert names(page)[:3] == verdicts.nlargest(3, "rmse")["response"].tolist()
    tools.get_by_label("Filter").select_option(label="rough")
    assert set(names(page)) == set(verdicts.query("verdict == 'rough'")["response"])


@pytest.mark.slow
def test_back_finds_the_table_as_it_was_left(many, visit):
    page = visit(many)
    page.locator("#responses").get_by_label("Find a response").fill("y2")
    page.locator("#responses").get_by_label("Filter").select_option(label="good")
    before = names(page)
    assert 0 < len(before) < 11
    page.locator("#responses tbody a").last.click()
    expect(page.locator("#detail h1")).to_have_text(before[-1])
    page.go_back()
    expect(page.locator("#responses tbody a").last).to_be_focused()
    page.goto("about:blank")
    page.go_back()
    assert names(ready(page)) == before
    assert page.locator("#responses").get_by_label("Find a response").input_value() == "y2"


@pytest.mark.slow
def test_back_and_forward_return_to_the_same_place_even_after_a_reload(many, visit):
    page = visit(many)
    page.locator("#gaps").scroll_into_view_if_needed()
    page.locator("#samples").get_by_label("Find a sample").fill("row 1")
    link = page.locator("#samples tbody a").last
    link.scroll_into_view_if_needed()
    at_home = page.evaluate("scrollY")
    link.click()
    (link := page.locator("#values tbody a").last).scroll_into_view_if_needed()
    at_sample = page.evaluate("scrollY")
    assert min(at_home, at_sample) > 100
    link.click()
    expect(page.locator("#misses")).to_be_visible()
    ready(page.reload() and page).go_back()
    page.wait_for_selector("#values")
    assert page.evaluate("scrollY") == at_sample
    page.go_back()
    expect(page.locator("#samples").get_by_label("Find a sample")).to_have_value("row 1")
    assert page.evaluate("scrollY") == at_home
    page.go_forward()
    page.wait_for_selector("#values")
    assert page.evaluate("scrollY") == at_sample


@pytest.mark.slow
def test_the_search_suggests_until_tab_leaves_it(many, visit):
    page = visit(many)
    page.get_by_label("Search responses and samples").fill("y2")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".matches a").first).to_be_focused()
    page.keyboard.press("Tab")
    assert not page.locator(".matches").is_visible()
    page.get_by_label("Search responses and samples").click()
    page.locator(".matches a").first.click()
    expect(page.locator("#detail h1")).to_have_text("y2")


def test_without_scripts_every_verdict_shows_and_a_surprising_one_says_why(many, visit):
    page, verdicts = visit(many, scripts=False), many.verdicts
    shown = table_in(page, "#responses")
    assert sorted(shown.index) == sorted(many.responses)
    lowered = verdicts.query("(rrmse < 0.49 and verdict != 'good') or (rrmse < 0.79 and verdict == 'weak')")
    assert len(lowered)
    assert shown.loc[lowered["response"], "Verdict"].str.endswith("*").all()
    assert not shown.loc[verdicts.query("verdict == 'good'")["response"], "Verdict"].str.endswith("*").any()
    assert "40 measured rows and a margin of" in page.locator("abbr").first.get_attribute("title")


@pytest.mark.slow
def test_the_members_that_the_pilots_left_out_are_named(fit):
    noises = {f"y{index}": 0.2 for index in range(12)}
    run = fit(survey(30, noises), list(noises), learners=None)
    left_out = run.store.iteration(0).commit.pruning.left_out
    assert left_out
    assert f"<dt>Iteration 0</dt><dd>{', '.join(left_out)}</dd>" in render_report(run.store)


def test_a_learner_with_no_importances_still_gets_features(fit):
    table = survey(120, {"y": 0.1}).assign(y=lambda table: table["b"] ** 2)
    found = fit(table, ["y"], learners={"neighbours": KNeighborsRegressor(3)}).feature_importance
    assert found[["feature", "basis"]].to_numpy().tolist() == [["b", "correlation"], ["a", "correlation"]]
    assert found["importance"].iloc[0] > 90


def test_it_is_rebuilt_the_same_anywhere(awkward, tmp_path):
    copy = shutil.copytree(awkward.location, tmp_path / "moved")
    assert render_report(open_run(copy).store) == (copy / "report.html").read_text(encoding="utf-8")


def test_it_names_files_without_their_folders(fit, tmp_path):
    (folder := tmp_path / "Client X").mkdir()
    table = survey(40, {"y": 0.3})
    table.to_csv(folder / "one.csv", index=False)
    table.rename(columns={"a": "c"}).to_csv(folder / "two.csv", index=False)
    run = fit([folder / "one.csv", folder / "two.csv"], ["y"])
    for page in (render_report(run.store), render_summary(run.store)):
        assert "one.csv, two.csv" in page
        assert "Client X" not in page


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Keys that /home/Dr. Lee/a, b/x.csv lacks (2): 1/2, 3/4.", "Keys that x.csv lacks (2): 1/2, 3/4."),
        (r"Read C:\Users\A B\x.xlsx#S1 and '../up/y.csv' in mg/kg", "Read x.xlsx#S1 and 'y.csv' in mg/kg"),
        ("s3://bucket/client/x.csv, line 3, has mg / kg / day", "x.csv, line 3, has mg / kg / day"),
        ("Ratios Ca/Mg/K, </svg><a/>", "Ratios Ca/Mg/K, </svg><a/>"),
    ],
)
def test_only_folders_are_taken_out_of_a_message(message, shown):
    assert without_folders(message) == shown


def repeated(run, folder, **files):
    blanks = {name: str(path) for name, path in {"RUN": folder / "again", **files}.items()}
    for command in command_lines(run.store):
        words = [blanks.get(word, word) for word in shlex.split(command)[1:]]
        commands.main([*words, "--quiet"], standalone_mode=False)
    return open_run(blanks["RUN"])


def test_the_commands_repeat_the_run(fit, threads, tmp_path):
    table = survey(40, {"1,2-DCE": 0.3, "it's": 0.3}).abs().assign(depth=range(40)).round(3)
    table.to_csv(path := tmp_path / "soil.csv", index=False)
    options = {"ignore": "depth", "log": ["it's"], "bounds": {"1,2-DCE": (-1, None)}, "max_companions": None}
    run = fit(path, ["1,2-DCE", "it's"], seed=3, **options).resume(1)
    with threads.as_current():
        assert render_report(repeated(run, tmp_path, TABLE=path).store) == render_report(run.store)


@pytest.mark.slow
def test_the_command_repeats_a_run_of_exports_molecules_and_totals(fit, threads, tmp_path):
    table = survey(30, {"sand": 0.3}).round(2).assign(hole=np.arange(30) // 3, layer=np.arange(30) % 3)
    table = table.assign(sand=50 + table["sand"], clay=50 - table["sand"])
    table["binder"] = ["C" * (1 + row % 7) + "ON"[row % 2] for row in range(30)]
    long = table.melt(["hole", "layer", "a", "binder"], ["sand", "clay"], "analyte", "result")
    long.assign(sign="=", unit="%").to_csv(path := tmp_path / "long.csv", index=False)
    table.groupby("hole")["b"].mean().to_csv(collars := tmp_path / "collars.csv")
    options = {"long": "analyte,result", "qualifier": "sign", "unit_column": "unit", "join": collars}
    run = fit(
        path,
        ["sand", "clay"],
        key="hole,layer",
        smiles="binder",
        total="sand,clay=100",
        **options,
    )
    with threads.as_current():
        again = repeated(run, tmp_path, TABLE=path, JOINED1=collars)
    assert again.store.header.run_id == run.store.header.run_id
    assert again.store.inputs.schema.form == run.store.inputs.schema.form


def test_the_command_names_every_response_in_order(many, visit):
    page = visit(many, permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy").click()
    expect(page.locator("#copy")).to_have_text("Copied")
    words = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert words[words.index("--responses") + 1].split(",") == list(many.responses)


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
    assert "has all 64" in render_summary(many.store)


def test_the_notebook_summary_of_an_unfinished_run(tmp_path, threads):
    def interrupt(event):
        if isinstance(event, IterationFinished):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        chain_pipeline(
            survey(30, {"y": 1}), ["y"], tmp_path, learners=["ridge"], client=threads, listener=interrupt
        )
    assert "This run is interrupted" in render_summary(open_run(tmp_path).store)


def test_the_page_writes_ticks_and_numbers_at_any_scale(assays, visit):
    page = visit(assays[0])
    for ends in [(0, 0), (5, 5), (-3, 7), (1e-14, 3e-14), (-2e18, 9e18), (3e14, 3e14 + 4e9), (1e-200, 1e200)]:
        for kind in ["linearAxis", *["logAxis"] * (ends[0] > 0)]:
            measure = f"ends => [{kind}(ends).labels, ...ends.map({kind}(ends).share)]"
            labels, low, high = page.evaluate(measure, list(ends))
            assert len(set(labels)) == len(labels) >= (2 if kind == "linearAxis" else 0)
            assert all(len(label) <= 6 for label in labels)
            assert 0 < low <= high < 1, (kind, ends)
    values = {0: "0", 0.13456: "0.135", 9.999: "10.0", 12345: "12,300", 2.861e8: "2.86e8", -1e-7: "-1.00e-7"}
    in_page = page.evaluate("values => values.map((value) => number(value))", list(values))
    assert in_page == list(map(number, values)) == list(values.values())
    assert page.evaluate("[stated(1200), stated(0.05, -1), stated(7000123)]") == [
        "1,200",
        "<0.05",
        "7,000,123",
    ]


@given(st.floats(-1e290, 1e290).filter(lambda value: abs(value) > 1e-280), st.integers(3, 12))
def test_rounding_keeps_the_digits_at_any_scale(value, digits):
    assert rounded(np.array([value]), digits)[0] == pytest.approx(value, rel=5.1 * 10.0**-digits, abs=0)
