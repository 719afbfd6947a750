"""Writes docs/generated from the declarations of the flags, the keys, the routes and the Python package.

After changing one, build and run:

    python3 manual/references.py build/bin/beadloop-declarations
"""

import ast
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "clients/python/beadloop"
NOTICE = "<!-- manual/references.py writes this page from the declarations in the code. -->"

Declared = dict[str, Any]


def sentence(text: str) -> str:
    return text if text.endswith(".") else f"{text}."


def table(first_heading: str, settings: list[Declared]) -> str:
    lines = [f"| {first_heading} | Takes | Default | Meaning |", "|---|---|---|---|"]
    for s in settings:
        takes = s["takes"].replace(", in which each is ", "; each is ").replace(" in quotes", "")
        by_default = s["by_default"].strip("[]")
        lines.append(f"| `{s['name']}` | {takes} | {by_default} | {sentence(s['meaning'])} |")
    return "\n".join(lines)


def flags_page(commands: list[Declared]) -> Iterator[str]:
    yield "# Flags"
    yield "`beadloop COMMAND --help` prints the same. [Commands](../commands.md) says what each is for."
    for command in commands:
        yield from (f"## {command['name']}", sentence(command["meaning"]), f"    {command['example']}")
        yield table("Argument", command["settings"])


def camera_settings(tables: list[Declared]) -> list[Declared]:
    """Each key of [camera] once, with the drivers that take it."""
    of_driver = {t["name"].split()[1]: t["settings"] for t in tables if t["name"].startswith("[camera]")}
    merged: dict[str, Declared] = {}
    # The real cameras come first, so that their ranges and defaults are shown.
    for driver in sorted(of_driver, key=lambda name: (name != "genicam", name)):
        for setting in of_driver[driver]:
            merged.setdefault(setting["name"], setting | {"drivers": []})["drivers"].append(driver)
    for setting in merged.values():
        if len(setting["drivers"]) < len(of_driver):
            setting["meaning"] = f"{sentence(setting['meaning'])} Drivers: {', '.join(setting['drivers'])}"
    return list(merged.values())


def keys_page(tables: list[Declared]) -> Iterator[str]:
    yield "# Keys of a configuration"
    yield "[Configuration](../configuration.md) says what each table is for."
    yield from ("## `[camera]`", table("Key", camera_settings(tables)))
    for each in sorted(tables, key=lambda t: str(t["name"]).strip("[]")):
        if not each["name"].startswith("[camera]"):
            yield from (f"## `{each['name']}`", table("Key", each["settings"]))


def routes_page(routes: list[Declared]) -> Iterator[str]:
    yield "# Routes"
    yield "Each is under `/api/`. [Controlling a run](../control.md#requests) says how to call one."
    for route in routes:
        yield from (f"## {route['name']}", route["meaning"])
        if route["settings"]:
            yield table(
                "In the query" if route["name"].startswith("GET") else "In the body", route["settings"]
            )


def signature(function: ast.FunctionDef) -> str:
    """With its defaults, and without its types."""
    arguments = function.args
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    words = ast.unparse(arguments).split(", ")
    return ", ".join(word for word in words if word not in ("self", "cls", "/"))


def members(body: list[ast.stmt]) -> Iterator[tuple[str, str]]:
    """Each public method and field of a class, with its docstring."""
    for node, after in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.FunctionDef) and (not node.name.startswith("_") or node.name == "__init__"):
            is_property = any(ast.unparse(each) == "property" for each in node.decorator_list)
            yield node.name + ("" if is_property else f"({signature(node)})"), ast.get_docstring(node) or ""
            if node.name == "__init__":
                yield from members(node.body)
        elif isinstance(node, ast.AnnAssign | ast.Assign):
            target = ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0])
            said = after.value if isinstance(after, ast.Expr) else None
            text = str(said.value) if isinstance(said, ast.Constant) else ""
            is_field = node.col_offset == len("    ") or target.startswith("self.")
            if is_field and not (name := target.removeprefix("self.")).startswith("_"):
                yield name, text


def members_table(of_class: str, own: list[tuple[str, str]]) -> str:
    lines = ["| Member | Meaning |", "|---|---|"]
    if plain := [f"`{member}`" for member, text in own if not text and "(" not in member]:
        lines.append(f"| {', '.join(plain)} | |")
    for member, text in own:
        if text or "(" in member:
            lines.append(f"| `{member.replace('__init__', of_class)}` | {' '.join(text.split())} |")
    return "\n".join(lines)


def python_page() -> Iterator[str]:
    def parsed(module: str) -> ast.Module:
        return ast.parse((PACKAGE / f"{module}.py").read_text(encoding="utf-8"))

    package = parsed("__init__")
    yield from ("# The Python package", "[Python](../python.md) shows how to use it.")
    yield ast.get_docstring(package) or ""
    public = {}
    for line in package.body:
        if isinstance(line, ast.ImportFrom) and line.module:
            for node in parsed(line.module).body:
                if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name in [
                    n.name for n in line.names
                ]:
                    public[node.name] = node
    for name, node in sorted(public.items(), key=lambda item: item[0].lower()):
        yield f"## {name}"
        if isinstance(node, ast.FunctionDef):
            yield f"    beadloop.{name}({signature(node)})"
        yield ast.get_docstring(node) or ""
        if isinstance(node, ast.ClassDef) and (own := list(members(node.body))):
            yield members_table(name, own)


def pages(program: str | Path) -> dict[Path, str]:
    """The text that each file should have."""
    declared = json.loads(subprocess.check_output([program]))
    parts = {
        "flags": flags_page(declared["commands"]),
        "keys": keys_page(declared["tables"]),
        "routes": routes_page(declared["routes"]),
        "python": python_page(),
    }
    return {
        ROOT / f"docs/generated/{name}.md": "\n\n".join([*filter(None, blocks), NOTICE]) + "\n"
        for name, blocks in parts.items()
    }


if __name__ == "__main__":
    for path, text in pages(sys.argv[1]).items():
        path.write_text(text, encoding="utf-8")
