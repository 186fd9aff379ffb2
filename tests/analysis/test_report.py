import shutil

import numpy as np
import pytest

from orchestrator.ranking.selection import Selection
from orchestrator.ranking.study import Study
from orchestrator.report.parameters import effects
from streamsweep import Grid, InputError, plots, rank, report
from tests.analysis.conftest import HOSTILE, quick, spoil
from tests.support import command


def curves(figure, panel=0):
    return [line.get_xydata() for line in figure.axes[panel].lines]


def test_over_time_shows_the_chosen_setting_with_drifts_and_traces(results):
    sea = results.sel(stream="sea")
    sea = sea.assign(drift_row=("drift", [120, np.nan]), trace_forgetting=sea.period_accuracy * 0 + 0.75)
    figure, best = plots.over_time(sea, top=1), rank(sea).table.config[0]
    np.testing.assert_allclose(curves(figure)[0][:, 0], np.arange(15, 300, 30))
    np.testing.assert_allclose(curves(figure)[0][:, 1], 100 * sea.period_accuracy.sel(config=best).mean("seed"))
    trace, drift = curves(figure, 1)
    assert (set(trace[:, 1]), set(drift[:, 0]), figure.axes[1].get_ylabel()) == ({0.75}, {120}, "forgetting")


def test_by_neurons_holds_the_rest_fixed_and_the_heat_map_chooses_it(results):
    table = 100 * results.accuracy.sel(stream="sea").mean("seed")[:12].values.reshape(2, 3, 2)  # as in the grid
    for by_activation, curve in zip(table, curves(plots.by_neurons(results, "sea", select="hindsight")), strict=False):
        np.testing.assert_allclose(curve, np.c_[[3, 10, 30], by_activation[:, by_activation.max(0).argmax()]])
    figure = plots.heat_map(results, "sea", x="learning_rate", y="neurons", select="hindsight")
    np.testing.assert_allclose(figure.axes[0].collections[0].get_array(), table.max(0))


def test_importance_splits_a_known_variance(results):
    wide, fast = (results.neurons - 10).pipe(np.sign), np.sign(results.learning_rate - 0.01)
    results["are_numbered"] = results.accuracy * 0 + 3 * wide + wide * fast + 2 * fast  # variances 6, 2/3 and 4
    shares = effects(Selection(Study(results, "are_numbered").stream("sea"), "are_numbered", None), "rpl")
    assert shares.index.tolist() == ["neurons", "learning_rate", "activation"]
    np.testing.assert_allclose(shares * (32 / 3), [[6, 6 + 2 / 3], [4, 4 + 2 / 3], [0, 0]], atol=1e-9)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda r: plots.pareto(r), "Name one of the results' streams"),
        (lambda r: plots.heat_map(r, "sea", x="momentum"), "What varies there: activation, learning_rate, neurons"),
        (lambda r: plots.importance(r, "sea", learner="majority"), "What varies there: nothing"),
        (lambda r: plots.by_neurons(r, "sea", x="activation"), "not numbers"),
        (lambda r: plots.critical_difference(r.sel(stream="sea")), "needs two learners"),
        (lambda r: report(r, "results.nc"), "ending in .html"),
    ],
)
def test_what_cannot_be_drawn_is_refused(results, draw, message):
    with pytest.raises(InputError, match=message):
        draw(results)


def test_a_report_of_an_unfinished_run(results, tmp_path):
    spoil(results, "failed", stream=results.stream)
    results["error"] = results.error.astype(object).where(False, "ValueError: <b>")
    page = report(results, tmp_path).read_text()
    assert all(words in page for words in ("78 failed", "ValueError: &lt;b&gt;", "no setting has a score"))


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_a_report_of_one_row(tmp_path):
    results = quick((np.zeros((1, 1)), ["a"]), Grid("rpl", neurons=[2, 3], momentum=[0, 1]))
    for metric in ("accuracy", "kappa"):
        assert "chosen in hindsight" in report(results, tmp_path, metric=metric, plots="png").read_text()


@pytest.fixture(scope="module")
def written(folder):
    done = command("report", folder, "--plots", "pdf")
    assert (done.returncode, done.stdout) == (0, f"{folder / 'report.html'}\n")
    assert all(line.startswith("Drawing stream") for line in done.stderr.splitlines())
    return folder / "report.html"


@pytest.mark.slow
def test_every_plot_is_saved_under_a_safe_name(written):
    files = sorted((written.parent / "plots").iterdir())
    assert len(files) == 3 * 6 + 1
    assert files[0].name == "1-script-alert-1-script-_-x-by-neurons.pdf"
    assert all(file.read_bytes().startswith(b"%PDF") for file in files)


@pytest.mark.slow
def test_in_a_browser(request, results):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    address, requests, problems = request.getfixturevalue("written").as_uri(), [], []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(offline=True)
        page.on("request", lambda request: requests.append(request.url))
        for event in ("pageerror", "console", "dialog"):
            page.on(event, problems.append)
        page.goto(address)

        assert page.title() == "streamsweep report"
        assert page.locator("script").count() == 1
        assert page.locator("h2").all_inner_texts()[:5] == ["Findings", "Across streams", "mixed", "sea", HOSTILE]
        provenance = page.inner_text("#provenance")
        assert all(text in provenance for text in (*results.class_names.values[2], *results.content_hash.values.flat))
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 0).length") == 19

        table = page.locator("#stream-1 .table").last

        def column(n):
            return table.locator(f"tbody tr:visible td:nth-child({n})").all_inner_texts()

        scores = [float(text) for text in column(4)]
        for descending in (False, True):
            table.get_by_role("button", name="kappa_t").click()
            assert [float(text) for text in column(4)] == sorted(scores, reverse=descending)
        table.get_by_role("button", name="choice").click()
        assert column(1) == [*map(str, rank(results.sel(stream="mixed"), top=99).table["rank"]), "", ""]
        table.get_by_role("searchbox").fill("RELU neurons=3")
        assert sorted(column(5)) == [f"rpl activation=relu learning_rate={rate} neurons=3" for rate in (0.003, 0.1)]
        assert table.locator("output").inner_text() == "2 of 15 rows"
    assert problems == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
