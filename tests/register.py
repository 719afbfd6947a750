"""Prints the CTest commands that register some tests, with the labels that their sources give them.

A comment `Labels: slow, threads` is for the test below it, and `Labels of all: ...` for its whole file.
`extended on opencl SSSE3` gives a label only to the cases with those parameters.
"""

import argparse
import functools
import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

# A test is also labelled with its folder, its file without "_test", and its parameter, such as "cuda".
LABELS = {
    "extended": "It repeats another at a larger size or on one more back end, so CI leaves it to test-all",
    "slow": "It takes long under a sanitizer, so CI runs it only without one",
    "threads": "It has threads of its own, so CI runs it under the thread sanitizer too",
    "unsanitized": "It cannot run under a sanitizer",
    "own_network": "It has fixed ports or may broadcast, so it gets a network with nothing but loopback",
    "gige": "It speaks GigE Vision, so the thread sanitizer leaves out the races that involve Aravis",
    "many_kernels": "PoCL would take minutes to optimise all the kernels that it builds",
    "cuda_sanitized": "It gives CUDA few frames, so test-cuda-sanitized runs it under NVIDIA's checks",
    "emulated": "It is quick and starts no other program, so test-arm runs it under qemu",
    "slow_emulated": "It takes minutes under qemu",
}
LABEL_COMMENT = re.compile(
    r"(?://|#) Labels of all: (?P<all>.+)|// Labels: (?P<own>.+)\nTEST\w*\((?P<suite>\w+),\s+(?P<test>\w+)\)"
)
OWN_NETWORK = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
RACES_IN_ARAVIS = Path(__file__).parents[1] / "cmake/race-suppressions-gige.txt"

Test = tuple[str, set[str], list[str]]


def labels_in(comments: list[str], parameter: str = "") -> set[str]:
    labels = set()
    for item in (item for comment in comments for item in comment.split(", ")):
        label, _, parameters = item.partition(" on ")
        if label not in LABELS:
            raise SystemExit(f"'{label}' is not a label; the labels are {', '.join(LABELS)}")
        if not parameters or parameter in parameters.split():
            labels.add(label)
    return labels


@functools.cache
def label_comments(source: Path) -> dict[str, list[str]]:
    """The comments for each test by its name, and under "" those for the whole file."""
    text = source.read_text()
    comments: dict[str, list[str]] = {}
    for mention in re.finditer(r"(?m)^.*\bLabels( of all)?:.*$", text):
        comment = LABEL_COMMENT.match(text, mention.start())
        if not comment:
            line = text.count("\n", 0, mention.start()) + 1
            raise SystemExit(f"{source}:{line}: labels need a line of their own, just above their test")
        name = f"{comment['suite']}.{comment['test']}" if comment["own"] else ""
        comments.setdefault(name, []).append(comment["own"] or comment["all"])
    return comments


def labels_of_file(source: Path, parameter: str = "") -> set[str]:
    given = label_comments(source).get("", [])
    stem = source.stem.removesuffix("_test").removeprefix("test_")
    return {source.parent.name, stem} | labels_in(given, parameter)


def google_tests(program: list[str]) -> Iterator[Test]:
    with tempfile.NamedTemporaryFile() as listing:
        command = [*program, "--gtest_list_tests", f"--gtest_output=json:{listing.name}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        suites = json.load(listing)["testsuites"]
    for suite in suites:
        for test in suite["testsuite"]:
            source, (own_name, _, parameter) = Path(test["file"]), test["name"].partition("/")
            given = label_comments(source).get(f"{suite['name']}.{own_name}", [])
            labels = labels_of_file(source, parameter) | labels_in(given, parameter) | {parameter} - {""}
            name = f"{suite['name']}.{test['name']}"
            yield name, labels, [*program, f"--gtest_filter={name}"]


def python_tests(pytest: list[str]) -> Iterator[Test]:
    for source in sorted(Path(__file__).parent.glob("python/test_*.py")):
        yield f"Python.{source.stem}", labels_of_file(source), [*pytest, str(source)]


def print_commands(name: str, labels: set[str], command: list[str]) -> None:
    properties = {"LABELS": ";".join(sorted(labels)), "SKIP_REGULAR_EXPRESSION": r"\[  SKIPPED \]"}
    if "own_network" in labels:
        command = OWN_NETWORK + command
        properties |= {"SKIP_REGULAR_EXPRESSION": "unshare failed", "FAIL_REGULAR_EXPRESSION": "SKIPPED"}
    if "many_kernels" in labels:
        properties["ENVIRONMENT"] = "POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable"
    if "gige" in labels:
        properties["ENVIRONMENT_MODIFICATION"] = f"TSAN_OPTIONS=string_append: suppressions={RACES_IN_ARAVIS}"
    if "python" in labels:
        # The longest start first.
        properties["COST"] = "400"
    print(f"add_test({name}", *(f"[=[{word}]=]" for word in command), ")")
    print(f"set_tests_properties({name} PROPERTIES", *(f"{k} [=[{v}]=]" for k, v in properties.items()), ")")


def main() -> None:
    kinds = {"googletest": google_tests, "pytest": python_tests}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=kinds)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="what runs them")
    arguments = parser.parse_args()
    for test in kinds[arguments.kind](arguments.command):
        print_commands(*test)


if __name__ == "__main__":
    main()
