"""The manual agrees with the program, and a run serves it. MkDocs checks the links between its pages."""

# Labels of all: unsanitized

import http.client
import json
import re
import runpy
import shlex
import subprocess

import pytest
from playwright.sync_api import expect
from support import BUILD, PROGRAM, ROOT

DECLARATIONS = BUILD / "bin/beadloop-declarations"
PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]


@pytest.fixture(scope="module")
def commands():
    return {each["name"]: each for each in json.loads(subprocess.check_output([DECLARATIONS]))["commands"]}


def test_the_references_are_those_of_the_declarations():
    for path, text in runpy.run_path(ROOT / "manual/references.py")["pages"](DECLARATIONS).items():
        assert path.read_text() == text, "run manual/references.py"


def test_each_help_has_its_example_once(commands):
    for name, command in commands.items():
        assert subprocess.check_output([PROGRAM, name, "--help"], text=True).count(command["example"]) == 1


def test_every_command_that_is_shown_has_the_flags_that_it_takes_and_needs(commands):
    shown = [
        line for page in PAGES for line in re.findall(r"(?m)^ {4,}\S*beadloop ([a-z].*)", page.read_text())
    ]
    assert len(shown) > 2 * len(commands)
    for line in shown:
        name, *words = shlex.split(line, comments=True)
        flags = {each["name"]: each for each in commands[name]["settings"] if each["name"].startswith("--")}
        needed = {flag for flag, each in flags.items() if each["by_default"] == "required"}
        assert needed <= {word for word in words if word.startswith("--")} <= set(flags), line


def test_the_readme_and_the_code_name_only_pages_that_exist():
    readme = re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text())
    assert {f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")} - set(readme) <= {"docs/index.md"}
    named = subprocess.check_output(
        ["git", "grep", "-hoE", r"docs/[a-z/-]+\.md", ":!tests/samples"], cwd=ROOT, text=True
    )
    assert [path for path in readme + named.split() if not (ROOT / path).exists()] == []


def test_the_page_leads_to_a_manual_that_is_searched_without_the_internet(start, footage, page):
    run = start(footage.settings)
    page.goto(run.url)
    page.goto(run.url + page.get_by_role("link", name="Manual").get_attribute("href"))
    page.get_by_placeholder("Search").press_sequentially("rmem_max")
    page.locator(".md-search-result__link[href*=troubleshooting]").first.click()
    expect(page.locator("h1").last).to_contain_text("Troubleshooting")
    page.goto(run.url + "manual/method.html")
    expect(page.locator("math[display=block]").first).to_be_visible()
    assert page.locator("article img").first.evaluate("image => image.decode().then(() => image.width)") > 0


def test_the_manual_needs_no_token_and_nothing_else_is_served_with_it(start, footage, tmp_path):
    token = "a-secret-of-some-length"
    (tmp_path / "token").write_text(token)
    run = start(footage.settings, {"control": {"token_file": "token"}}, token=token)
    for path, status in {
        "/manual/source/examples/rig.toml.txt": 200,
        "/manual/../../../CMakeCache.txt": 404,
        f"/manual/{tmp_path}/token": 404,
        "/manual/../api/status": 404,
        "/manual/assets": 404,
    }.items():
        connection = http.client.HTTPConnection("127.0.0.1", run.port)
        connection.request("GET", path)
        assert connection.getresponse().status == status, path
        connection.close()
