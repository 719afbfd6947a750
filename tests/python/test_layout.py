"""No folder uses one above it. The table is that of docs/architecture.md."""

# Labels of all: unsanitized

import re

from support import ROOT


def table():
    text = (ROOT / "docs/architecture.md").read_text().split("## Layout")[1].split("\n## ")[0]
    rows = re.findall(r"(?m)^\| `([a-z-]+)/` \|.*\|(.*)\|$", text)
    return {folder: set(re.findall(r"[a-z-]+", uses)) for folder, uses in rows if folder != "tests"}


def test_each_folder_includes_only_what_it_may_use():
    uses = table()
    headers = {folder: [path.as_posix() for path in (ROOT / folder).rglob("*.*")] for folder in uses}
    reach, checked = {}, 0
    for folder, direct in uses.items():
        assert direct <= set(reach), f"{folder} uses a folder that is listed after it"
        reach[folder] = direct.union({folder}, *(reach[other] for other in direct))
        for source in headers[folder]:
            if not re.search(r"\.(c|cpp|h|hpp|inl|cu|cuh|cl)$", source):
                continue
            for name in re.findall(r'(?m)^#include "(.*)(?<!\.inc)"', (ROOT / source).read_text()):
                owners = {own for own, paths in headers.items() if any(p.endswith("/" + name) for p in paths)}
                assert owners & reach[folder], f"{source} includes {name}"
                checked += 1
    assert checked > 500
