import json
import re
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import binomtest
from small_bench import command
from stored_runs import classified, stored_run

import labctl
from labctl.reports.gather import headline
from labctl.reports.health import Trace, health_of
from labctl.reports.scores import scores_of
from labctl.reports.text import run_text


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text, self.figures = set(), [], "", {}
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.links += [attributes[key] for key in ("src", "href") if key in attributes]
        if tag == "img":
            svg = ElementTree.fromstring(b64decode(attributes["src"].partition(",")[2]))
            self.figures[attributes["alt"]] = " ".join(svg.itertext())

    def handle_data(self, data):
        self.text += data


def drawn(run):
    figure = Figure()
    headline(run).draw(figure)
    return figure.axes


def test_a_curve_pools_repeats_and_leaves_training_images_out(tmp_path):
    steps = [
        classified({"exposure": "1 s", "repeat": 0}, range(2), model_accuracy=1.0),
        classified({"exposure": "200 ms", "repeat": 0}, range(10), model_accuracy=0.7),
        classified({"exposure": "200 ms", "repeat": 1}, range(6), model_accuracy=0.9),
        classified({"exposure": "1 s", "repeat": 1}, range(20), split="train"),
    ]
    (axes,) = drawn(stored_run(tmp_path, steps))
    curve, _, (bars,) = axes.containers[0]
    assert curve.get_xydata().tolist() == [[0.2, 60], [1, 90]]
    # The second showing of 20 images does not make them 40.
    expected = binomtest(12, 20).proportion_ci(method="wilson")
    assert bars.get_segments()[0][:, 1] == pytest.approx(100 * np.array(expected))
    (model,) = (line for line in axes.lines if line.get_linestyle() == "--")
    assert model.get_ydata() == pytest.approx([80, 100])


def test_two_sweeps_over_the_same_values_make_a_map(tmp_path):
    steps = [
        classified({"trained": a, "light": b}, range(a + 3 * b), count=10)
        for b in (2, 0, 1)
        for a in (1, 2, 0)
    ]
    axes = drawn(stored_run(tmp_path, steps))[0]
    assert (axes.get_ylabel(), axes.get_xlabel()) == ("trained", "light")
    assert axes.images[0].get_array().round().tolist() == [
        [100, 70, 40],
        [90, 60, 30],
        [80, 50, 20],
    ]


def test_measurements_before_and_after_a_change_are_not_pooled(tmp_path):
    run = stored_run(tmp_path, [classified({}, range(10)), classified({})])
    assert [score.accuracy for score in scores_of(run)] == [0.5, 1]
    assert drawn(run)[0].containers[0][0].get_xdata().tolist() == [50, 100]


def test_the_terminal_lists_each_shuffled_sweep_in_order(tmp_path):
    shown = ["1 s", "40 ms", "200 ms", "200 ms", "40 ms"]
    run = stored_run(tmp_path, [classified({"exposure": value}, count=1) for value in shown])
    listed = re.findall(r"exposure = (\d+ m?s)", run_text(run, 1))
    assert listed == ["40 ms", "200 ms", "1 s", "40 ms", "200 ms"]


def test_the_page_of_an_unfinished_run_stands_alone_and_keeps_text_as_text(tmp_path):
    markup = "<script>alert(1)</script>"
    run = stored_run(
        tmp_path,
        [classified({"note": markup}, [1, 3, 5], finished=False)],
        classes=(r"$\frac$", "猫<b>\x07"),
        description=markup,
        events=[("retry", f"camera: {markup}")],
    )
    done = command("report", run.folder, "--json")
    assert json.loads(done.stdout)["report"] == str(run.folder / "report.html")
    page = Page(run.folder / "report.html")
    assert all(link.startswith("data:") for link in page.links)
    assert "script" not in page.tags
    for text in (f"camera: {markup}", "unfinished (stopped)", "85.0%", "17 of 20", "labctl 0.1.0"):
        assert text in page.text
    assert "SIMULATED. Nothing on this page was measured" in page.text
    confusion, misread, timing, drift = page.figures.values()
    assert all("SIMULATED" in figure for figure in (confusion, misread, timing, drift))
    assert r"$\frac$" in confusion
    assert misread.count("→") == 3


def test_timing_and_drift_are_those_of_the_stored_points(tmp_path):
    health = health_of(stored_run(tmp_path, [classified({}, count=5)]))
    assert health.dropped == 5
    assert health.dwells == {40: 10, 80: 5}
    assert health.maps.extremes == pytest.approx([10**2 / (3 * 2**2 + 4**2)] * 2)
    assert health.drift.extremes == pytest.approx([5, 5])


def test_a_long_trace_stays_small_and_keeps_its_outlier():
    trace = Trace(100_000)
    for n in range(100_000):
        trace.add(n, 9.0 if n == 54_321 else 1.0)
    assert len(trace.bins) <= 400
    assert trace.extremes == (1, 9)


def test_a_comparison_tells_measured_from_simulated(tmp_path):
    steps = [classified({"depth": depth}, count=2) for depth in (0, 1)]
    runs = [
        stored_run(tmp_path, steps[:n], level=level) for n, level in [(1, "real"), (2, "dry-run")]
    ]
    page, *files = labctl.report(runs, tmp_path / "out", figures="pdf")
    shown = Page(page)
    assert "PARTLY SIMULATED. Not measured on a bench: B." in shown.text
    assert re.search(r"A \(measured\).*B \(simulated\)", shown.figures["Accuracy"], re.DOTALL)
    assert {"accuracy.pdf", "A-map-timing.pdf", "B-accuracy.pdf"} <= {file.name for file in files}
    assert all(b"/FontFile2" in file.read_bytes() for file in files), "no TrueType font"
    with pytest.raises(labctl.InputError, match=r"exists\. Add --overwrite"):
        labctl.report(runs, tmp_path / "out")


def test_a_measured_run_without_points_has_a_page_with_no_mark(tmp_path):
    run = stored_run(tmp_path, [classified({}, count=0, finished=False)], level="real")
    (path,) = labctl.report(run.folder, tmp_path / "page.html")
    assert "Nothing has been measured" in Page(path).text
    assert "SIMULATED" not in Page(path).text


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--figures", "gif"], "not 'gif'"), (["nowhere"], "not a run folder")],
)
def test_bad_requests_are_refused(tmp_path, options, message):
    done = command("report", stored_run(tmp_path, []).folder, *options)
    assert done.exit_code == 2
    assert message in done.stderr
