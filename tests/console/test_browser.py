"""The console as an operator uses it, in Chromium."""

import json
import re

import numpy as np
import pytest
from console_rig import PATIENCE, chromium, wait_for
from playwright.sync_api import expect
from programs import needs_program

import labctl
from labctl.alignment.shelf import Shelf
from labctl.engine.job import load_backend

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    needs_program("chromium")
    expect.set_options(timeout=1000 * PATIENCE)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, console):
    """Fails the test if a script does, or if the page breaks its own content security policy."""
    problems = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(1000 * PATIENCE)
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("console", lambda m: "Security Policy" in m.text and problems.append(m.text))
        page = context.new_page()
        page.goto(console.address)
        yield page
    assert not problems


def enter(page, selector, text):
    page.fill(selector, text)
    page.keyboard.press("Enter")


def centroid_column(page):
    found = re.match(r"Centroid \(([\d.]+)", page.inner_text("#spot"))
    return float(found[1]) if found else np.nan


def test_aligning(page, console, home, monkeypatch):
    expect(page.locator("#simulated")).to_contain_text("SIMULATED")
    page.click("#align-start")
    enter(page, "#power", "1 W")
    expect(page.locator("#notice")).to_contain_text("20 mW")
    enter(page, "#power", "5 mW")
    enter(page, "#exposure", "100 ms")
    expect(page.locator("#next-step")).to_contain_text("All mirrors of input are off")
    expect(page.locator("#masks")).to_contain_text("afnn (shipped)")
    expect(page.locator("#masks")).not_to_contain_text("trained-")
    expect(page.locator("#pattern-role")).to_contain_text("input")
    page.select_option("#pattern-kind", "spot")
    expect(page.locator("#panels")).to_contain_text("DMD · spot")
    expect(page.locator("#next-step")).to_have_text("Open the beam")
    page.click("#shutter")
    expect(page.locator("#beam")).to_contain_text("BEAM OPEN")
    wait_for(lambda: abs(centroid_column(page) - 1019.5) < 2)

    # Two equal lenses image the DMD upside down: 20 mirrors of 7.56 µm, on pixels of 5.5 µm.
    page.keyboard.press("Shift+ArrowRight")
    page.keyboard.press("Shift+ArrowRight")
    expect(page.locator("[name=x]")).to_have_value("151.2 um")
    wait_for(lambda: abs(centroid_column(page) - (1019.5 - 151.2 / 5.5)) < 2)
    page.click("#save-centre")
    expect(page.locator("[name=x]")).to_have_value("0 um")
    monkeypatch.setenv("LABCTL_HOME", str(home))
    (saved,) = Shelf.of(load_backend(console.folder / "bench.yaml", "dry-run", None)).current()
    assert saved.facts["placement/input"][:2, 2] == pytest.approx([959.5 + 20, 539.5])

    expect(page.locator("#saturated")).to_be_hidden()
    enter(page, "#exposure", "1 s")
    expect(page.locator("#saturated")).to_be_visible()
    enter(page, "#exposure", "10 ms")

    # Another page does not keep the beam open for the one that opened it.
    other = page.context.new_page()
    other.goto(console.address + "#calibrations")
    expect(other.locator("#beam")).to_contain_text("BEAM OPEN")
    expect(other.locator("tr", has_text="hand-centre input")).to_contain_text("fresh")
    page.close()
    expect(other.locator("#beam")).to_contain_text("BEAM BLOCKED")

    other.click("nav >> text=Align")
    other.get_by_text("Open beam").click()
    expect(other.locator("#beam")).to_contain_text("BEAM OPEN")
    other.keyboard.press("Escape")
    expect(other.locator("#beam")).to_contain_text("BEAM BLOCKED")
    expect(other.locator("#align-start")).to_be_enabled()


def test_run_pause_resume_stop_and_report(page, console):
    protocol = console.folder / "classify.yaml"
    text = protocol.read_text(encoding="utf-8")
    described = re.sub(r"(?m)^description:.*", f"description: {json.dumps(MARKUP)}", text)
    (console.folder / "marked.yaml").write_text(described, encoding="utf-8")
    page.click("nav >> text=Run")
    page.select_option("#protocol", "marked.yaml")
    expect(page.locator("#description")).to_have_text(MARKUP)
    page.click("#check")
    expect(page.locator("#estimate")).to_contain_text("500 points")

    page.fill("[name=images]", "400")
    page.click("#start")
    page.click("#start")
    part = {n: page.locator(f"[data-part={n}]") for n in ("status", "points", "pause", "resume")}
    expect(page.locator("[data-part=read]")).to_contain_text("read as")
    expect(page.locator("#beam")).to_contain_text("BEAM OPEN")
    part["pause"].click()
    expect(part["status"]).to_have_text("paused")
    expect(page.locator("#beam")).to_contain_text("BEAM BLOCKED")

    (folder,) = labctl.find_runs(console.folder / "runs")
    run = labctl.open_run(folder)
    points = run.points
    right = sum(p.label == p.prediction and not p.flags for p in points)
    expect(page.locator("[data-part=interval]")).to_contain_text(f"{right} of {len(points)} right")
    assert sum(int(n or 0) for n in page.locator(".confusion .right").all_inner_texts()) == right
    expect(page.locator("[data-part=timing]")).to_contain_text("Maps every 20.0 ms")
    expect(page.locator("[data-part=total]")).to_have_text("of 400 points")

    part["resume"].click()
    expect(part["points"]).not_to_have_text(str(len(points)))
    page.click("[data-part=stop]")
    expect(part["status"]).to_have_text("stopped")
    expect(page.locator("#queue")).to_contain_text("The queue is held")
    assert run.status == "stopped"
    assert labctl.find_runs(console.folder / "runs") == [folder]

    # A stopped run goes on in a new process, and the button that is always there stops it.
    stored = len(run.points)
    part["resume"].click()
    wait_for(lambda: len(run.points) > stored)
    page.click("nav >> text=Calibrations")
    page.click("#block")
    wait_for(lambda: run.status == "stopped")
    expect(page.locator("#beam")).to_contain_text("BEAM BLOCKED")

    page.click("nav >> text=Past runs")
    with page.context.expect_page() as opened:
        page.click("#past >> text=Report")
    expect(opened.value.locator("body")).to_contain_text(MARKUP)
    assert opened.value.locator("img").first.evaluate("image => image.decode().then(() => true)")
    assert opened.value.evaluate("origin") == "null"


def test_a_page_of_another_origin_is_refused_even_with_the_token(browser, console):
    with browser.new_context() as context:
        page = context.new_page()
        # The foreign page is made up inside the browser.
        elsewhere = console.origin.replace("127.0.0.1", "localhost")
        page.route(
            f"{elsewhere}/", lambda route: route.fulfill(body="<p>", content_type="text/html")
        )
        page.goto(elsewhere)
        opened = page.evaluate(
            """address => new Promise(done => {
                const socket = new WebSocket(address.replace("http", "ws") + "link");
                socket.onopen = () => done(true);
                socket.onclose = () => done(false);
            })""",
            console.address,
        )
        assert not opened
        with page.expect_response(console.address + "align/start") as answer:
            page.evaluate(
                """action => {
                    const form = Object.assign(document.createElement("form"), { action });
                    form.method = "post";
                    document.body.append(form);
                    form.submit();
                }""",
                console.address + "align/start",
            )
        assert answer.value.status == 403
