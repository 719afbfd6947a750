# Labels of all: slow

import re
import signal
import socket

import pytest
from playwright.sync_api import expect
from support import eventually

INSTRUMENT = {
    "camera": {"driver": "instrument", "fps": 100},
    "simulator": {"beads": 4, "roi": 32, "pixel_um": 0.3, "z_min_um": 2, "z_max_um": 9},
    "instrument": {"address": "127.0.0.1:0", "stuck": 2, "magnet_mm": 0},
    "tracking": {"roi": 32, "backend": "cpu"},
}


@pytest.fixture
def token(tmp_path):
    token = "a-secret-of-some-length"
    (tmp_path / "token").write_text(token)
    return token


def on_field(page, run, x_px, y_px):
    box, status = page.locator("#field").bounding_box(), run.first_status
    scale = min(box["width"] / status["width"], box["height"] / status["height"])
    return {
        "x": box["width"] / 2 + (x_px + 0.5 - status["width"] / 2) * scale,
        "y": box["height"] / 2 + (y_px + 0.5 - status["height"] / 2) * scale,
    }


def click(page, run, tool, *place):
    page.locator("#tools").get_by_text(tool).click()
    page.locator("#field").click(position=on_field(page, run, *place))


def shows_colour(page, run, place, name):
    """Whether the bead's mark on the image has the colour of that name in the legend."""
    script = """([from, to, name]) => {
      const key = document.querySelector(`#legend .${name}`);
      const wanted = getComputedStyle(key, '::before').color.match(/\\d+/g);
      const pen = document.getElementById('field').getContext('2d');
      const {data} = pen.getImageData(from.x, from.y, to.x - from.x, to.y - from.y);
      return data.some((_, i) => i % 4 === 0 && wanted.every((value, k) => data[i + k] == value));
    }"""
    corners = [on_field(page, run, place[0] + step, place[1] + step) for step in (-22, 22)]
    return page.evaluate(script, [*corners, name])


def test_an_experiment_is_run_from_the_page(start, page):
    run = start(INSTRUMENT)
    page.goto(run.url)
    expect(page.locator("#no-bead")).to_be_visible()
    expect(page.locator("#valid")).to_have_text("0 of 0")
    click(page, run, "Add", 24, 24)
    expect(page.locator("#valid")).to_have_text("1 of 1")
    page.click("#find")
    expect(page.locator("#valid")).to_have_text("4 of 4")
    click(page, run, "Remove", 72, 24)
    expect(page.locator("#valid")).to_have_text("3 of 3")
    assert eventually(lambda: shows_colour(page, run, (72, 72), "flat"))

    page.get_by_text("Move the stage by hand").click()
    page.fill("#plane-z", "-0.6")
    for plane in range(12):
        z_um = page.input_value("#plane-z")
        page.fill("[name=piezo_um]", z_um)
        page.press("[name=piezo_um]", "Enter")
        eventually(lambda z_um=z_um: run.client.camera()["piezo_um"]["value"] == float(z_um))
        settled = run.client.status()["frame"] + 5
        run.frames_until(lambda frame, settled=settled: frame.frame > settled)
        page.get_by_text("Add plane").click()
        expect(page.locator("#stack")).to_contain_text(f"has {10 * plane + 10} frames")
        expect(page.locator("#plane")).not_to_have_attribute("aria-busy", "true")
    run.client.set_camera("piezo_um", 0)
    page.click("#calibrate")
    expect(page.locator("#z-now")).to_contain_text("nm")
    expect(page.locator("#table")).to_be_visible()
    click(page, run, "Reference", 24, 24)
    expect(page.locator("#state")).to_have_text("valid, reference")

    name = '<img src=x onerror="x()">&amp;'
    page.get_by_text("Measure", exact=True).click()
    page.fill("#name", name)
    page.click("#record")
    expect(page.locator("#recording")).to_contain_text(f"Recording {name}-")
    click(page, run, "Select", 72, 72)
    assert eventually(lambda: shows_colour(page, run, (72, 72), "valid"))
    assert not shows_colour(page, run, (72, 72), "lost")
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.sendto(b"break 3", ("127.0.0.1", int(re.search(r"commands at \S+:(\d+)", run.log())[1])))
    expect(page.locator("#state")).to_have_text("lost")
    assert eventually(lambda: shows_colour(page, run, (72, 72), "lost"))
    assert not shows_colour(page, run, (72, 72), "valid")
    page.click("#record")
    expect(page.locator("#recording")).to_contain_text(f"Saved {name}-")
    assert page.locator("img").count() == 0
    assert run.recording().valid[[0, -1]].tolist() == [[True] * 3, [True, True, False]]

    run.process.send_signal(signal.SIGSTOP)
    expect(page.locator("#alarm")).to_contain_text("connection is lost")
    assert eventually(lambda: not shows_colour(page, run, (24, 24), "valid"))
    run.process.send_signal(signal.SIGCONT)
    expect(page.locator("#alarm")).to_be_hidden()
    run.stop()


def test_only_a_deliberate_action_moves_the_magnet(start, page):
    run = start(INSTRUMENT)
    page.goto(run.url)
    page.fill("[name=magnet_mm]", "6")
    page.press("[name=magnet_mm]", "Enter")
    expect(page.locator("[data-axis=magnet_mm] output")).to_have_text("6")
    moves = []
    page.on("request", lambda request: request.method != "GET" and moves.append(request.url.split("/")[-1]))
    box = page.locator("[name=magnet_mm]")
    for key in ("Enter", "Control+z", "Control+z", "ArrowDown", "1", "Tab"):
        box.press(key)
        page.click("h1")
    box.fill("16")
    box.press("Enter")
    page.press("#sweep-from", "Enter")
    page.get_by_text("Measure", exact=True).click()
    page.click("#run-protocol")
    expect(page.locator("#question")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator("#question")).to_be_hidden()
    # Stop stays within reach of an open question.
    page.click("#run-protocol")
    expect(page.locator("#question")).to_be_visible()
    page.click("#stop")
    eventually(lambda: page.wait_for_timeout(10) or "stop" in moves)
    assert moves == ["check", "check", "stop"]
    assert run.client.axes()["magnet_mm"] == pytest.approx(6, abs=1e-3)


def test_the_table_sorts_and_removes_the_ticked(start, page):
    run = start(INSTRUMENT)
    run.client.find_beads()
    page.goto(run.url)
    page.get_by_text("Beads", exact=True).click()
    expect(page.locator("#ticked")).to_contain_text("2 stuck")
    for _ in range(2):
        page.get_by_text("x and y, nm").click()
    numbers = page.locator("#rows td:nth-child(2)")
    assert sorted(numbers.all_inner_texts()[:2]) == ["2", "3"]
    numbers.first.click()
    for key in ("Space", "ArrowDown", "Space"):
        page.keyboard.press(key)
    expect(page.locator("#number")).to_have_value(numbers.all_inner_texts()[1])
    page.click("#remove-ticked")
    page.click("#yes")
    expect(page.locator("#valid")).to_have_text("2 of 2")
    assert [bead["bead"] for bead in run.client.beads()] == [0, 1]


def test_only_a_refusal_of_the_present_token_asks_again(start, page, token):
    run = start({**INSTRUMENT, "control": {"token_file": "token"}}, token=token)
    # The first answer about the beads, a refusal, waits until the test lets it through.
    page.add_init_script("""{
      const plain = fetch;
      window.fetch = (url, options) => {
        const answer = plain(url, options);
        if (url !== 'api/beads') return answer;
        window.fetch = plain;
        return answer.then(late => new Promise(give => window.letThrough = () => give(late)));
      };
    }""")
    page.goto(run.url)
    page.wait_for_function("() => 'letThrough' in window")
    for typed in ("a-wrong-token", token):
        page.fill("#token", typed)
        page.press("#token", "Enter")
    expect(page.locator("#valid")).to_have_text("0 of 0")
    page.evaluate("() => new Promise(done => { letThrough(); setTimeout(done); })")
    assert page.locator("#login").is_hidden()


def test_no_view_of_one_bead_stands_under_the_number_of_another(start, page):
    run = start(INSTRUMENT)
    run.client.add_beads([(24, 24), (72, 72)])
    page.goto(run.url)
    names = ("picture", "x-plot", "y-plot", "z-plot", "allan-plot")
    views = [page.locator(f"#{name}") for name in names]
    for view in views:
        expect(view).to_be_visible()
    page.evaluate("""() => {
      const plain = fetch;
      const released = new Promise(release => window.letThrough = release);
      window.fetch = (url, options) =>
          /image|trace|allan/.test(url) ? released.then(() => plain(url, options)) : plain(url, options);
    }""")
    page.click("#next")
    expect(page.locator("#number")).to_have_value("1")
    assert [name for name, view in zip(names, views, strict=True) if view.is_visible()] == []
    page.evaluate("letThrough()")
    for view in views:
        expect(view).to_be_visible()


def test_a_thousand_saturated_beads_behind_a_token(start, page, token):
    simulator = {
        "beads": 1000,
        "roi": 16,
        "background": 0.95,
        "z_min_um": 2,
        "z_max_um": 3,
        "frames_per_plane": 2,
    }
    run = start(
        {
            "camera": {"driver": "simulator", "fps": 20},
            "simulator": simulator,
            "tracking": {"roi": 16},
            "control": {"token_file": "token"},
        },
        token=token,
    )
    run.client.add_beads([(12 + 24 * (i % 32), 12 + 24 * (i // 32)) for i in range(1000)])
    page.goto(run.url)
    page.fill("#token", token)
    page.press("#token", "Enter")
    expect(page.locator("#valid")).to_contain_text("of 1000")
    expect(page.locator("#saturation")).to_contain_text("Saturated")
    click(page, run, "Select", 12 + 24 * 5, 12 + 24 * 20)
    expect(page.locator("#number")).to_have_value("645")
    with page.expect_request(re.compile(r"image\?left=[1-9]\d+&top=[1-9]\d+&width=\d{3}&")):
        page.mouse.wheel(0, -500)
    page.fill("[name=fps]", "500")
    page.press("[name=fps]", "Enter")
    expect(page.locator("#refusal")).to_have_text("'fps' must be a number from 0.01 to 20")
