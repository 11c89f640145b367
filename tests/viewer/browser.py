"""The page, in Chromium. `make viewer` runs these."""

import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import axoncore

from .models import X, pricer, steered

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "Put chromium on PATH; on Debian, `apt-get install chromium`."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def visit(browser):
    """Open a viewer's page. It must raise nothing, break no policy and ask no other server."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:

        def visit(api):
            page, home = context.new_page(), f"{api.viewer.url}/"
            page.on("pageerror", faults.append)
            page.on("console", lambda m: m.text.startswith("Failed to load") or faults.append(m))
            page.on("request", lambda r: r.url.startswith(home) or faults.append(r))
            page.goto(home)
            expect(page.locator("main")).to_be_visible()
            return page

        yield visit
    assert not faults


def printed(values, decimals=2, unit=""):
    return [f"{value:z.{decimals}f}{unit}".replace("-", "\N{MINUS SIGN}") for value in values]


def degrees(vector):
    return np.degrees(np.arctan2(vector[1], vector[0]))


def centre(locator):
    box = locator.bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=4)
    page.mouse.up()


def test_a_sequence_plays_and_each_module_shows_its_vectors(visit, api, model):
    page = visit(api)
    page.fill("#sample", "1")
    page.select_option("#speed", "50")
    page.click("#play")
    expect(page.locator("#sample-about")).to_have_text("6 of 6 steps, labelled right")
    with axoncore.Stream(model) as stream:
        result, layers = stream.feed(X[1]), stream.state.layers
    expect(page.locator("#outputs output")).to_have_text(printed(result.outputs[-1]))
    expect(page.locator("#prediction")).to_have_text(result.labels[-1])
    angles = printed(map(degrees, (layers[1].intrinsic, layers[1].q, layers[1].p)), 1, "°")
    assert len(set(angles)) == 3
    expect(page.locator("#vectors dd:not(.quiet)")).to_have_text(angles)
    expect(page.locator("#scene .neuron")).to_have_count(12)
    expect(page.locator("#scene .path")).to_have_count(6)

    page.get_by_role("button", name="motor").click()
    expect(page.locator("#scene .neuron")).to_have_count(8)
    angles = printed([degrees(layers[2].p)], 1, "°")
    expect(page.locator("#vectors dd:not(.quiet)")).to_have_text(angles)


def test_dragging_the_knob_repeats_the_step_and_dragging_the_scene_does_not(visit, api):
    page = visit(api)
    outputs, knob = page.locator("#outputs output"), page.locator("#knob")
    plain = api.post("step", json={"x": [1, -1, 0.5]}).json()["answers"][0]["outputs"]
    expect(outputs).to_have_text(printed(plain))  # the page follows other clients

    middle, first = centre(page.locator(".disc")), centre(knob)
    drag(page, middle, middle + np.array([90, 30]))
    middle, start = centre(page.locator(".disc")), centre(knob)
    assert np.abs(start - first).max() > 20 and not api.get("view").json()["unturned"]

    drag(page, start, 2 * middle - start)
    expect(page.locator("#degrees")).to_contain_text("180°")
    expect(page.locator("#undo")).to_be_enabled()
    with axoncore.Viewer(steered()) as twin:
        api.post(f"{twin.url}/api/turn", json={"degrees": 180})
        turned = api.post(f"{twin.url}/api/step", json={"x": [1, -1, 0.5]}).json()["answers"][0]
    assert printed(turned["outputs"]) != printed(plain)
    expect(outputs).to_have_text(printed(turned["outputs"]))
    expect(page.locator("#steps")).to_have_text("mean to step 1")
    page.click("#undo")
    expect(outputs).to_have_text(printed(plain))


def test_a_reward_moves_the_directions_and_the_download_has_them(visit, serve, model, tmp_path):
    page = visit(api := serve(model))
    page.locator("#fields input").first.fill("1.5")
    page.click("#step")
    page.select_option("#rewarded", "shown")
    page.click("#give")
    expect(page.locator("#rewards")).to_contain_text("1 reward so far")
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(tmp_path / "learned.axon")
    with axoncore.Stream(model) as stream:
        stream.feed([1.5, 0, 0])
        stream.reward(1, layer=1)
        learned = axoncore.load(tmp_path / "learned.axon").network.layers
        for index, directions in stream.directions.items():
            np.testing.assert_allclose(learned[index].directions, directions, atol=1e-4)

    api.viewer.close()
    expect(page.locator("#offline")).to_be_visible()


def test_a_regression_on_a_table(visit, serve):
    model = pricer()
    table = pd.DataFrame({"area": [0.5, -1.0], "town": ["Ayr", "Ely"], "price": [900.5, 1100.5]})
    prices = [f"{price:,.5g}" for price in axoncore.predict(model, table, on="float").labels]
    page = visit(serve(model, table, on="float"))
    expect(page.locator("#polarization")).to_be_hidden()
    page.click("#next")
    expect(page.locator("#prediction")).to_have_text(prices[0])
    page.get_by_label("area").fill("-1")
    page.get_by_label("town").select_option("ely")
    page.click("#step")
    expect(page.locator("#prediction")).to_have_text(prices[1])

    page.get_by_label("area").fill("-1.79e308")
    page.click("#step")
    expect(page.locator("#error")).to_contain_text("overflow")


def test_names_stay_text_and_fit_a_phone(visit, serve):
    names = [f"<img src=x onerror=alert({k})><b id=made>{'wide' * 20}" for k in range(3)]
    page = visit(serve(steered(tuple(names), names), axoncore.load_data(X[:3], names)))
    page.click("#next")
    expect(page.locator("#prediction")).to_have_text(re.compile("^<img"))
    expect(page.locator("#modules button")).to_have_text(names[1:])
    expect(page.locator("#outputs .name")).to_have_text(names)
    expect(page.locator("img, #made")).to_have_count(0)
    for width in (1400, 800, 340):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_another_site_s_page_can_neither_drive_nor_frame_it(browser, api, tmp_path):
    url = api.viewer.url
    api.post("step", json={"x": [1, 2, 3]})
    (tmp_path / "index.html").write_text(f'<iframe src="{url}"></iframe>')
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site, browser.new_page() as page:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}")
        site.shutdown()
        outcomes = page.evaluate(
            """(url) => Promise.allSettled([
                fetch(`${url}/api/state`),
                fetch(`${url}/api/reset`, {method: "POST", mode: "no-cors"}),
                fetch(`${url}/api/reset`, {
                    method: "POST", headers: {"Content-Type": "application/json"}, body: "{}"}),
            ]).then((all) => all.map((each) => each.status))""",
            url,
        )
        assert outcomes == ["rejected"] * 3
        assert page.frames[1].locator("#scene").count() == 0
    assert api.get("state").json()["steps"] == 1
