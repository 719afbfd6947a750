"""A test never loses its labels in silence."""

# Labels of all: unsanitized

import runpy

import pytest
from support import ROOT

label_comments = runpy.run_path(ROOT / "tests/register.py")["label_comments"]
# In two parts, or this file would have misplaced labels itself.
SLOW = "Labels" + ": slow"


def test_labels_are_for_the_test_below_them(tmp_path):
    source = tmp_path / "a_test.cpp"
    source.write_text(f"TEST(A, Quick) {{}}\n// Why.\n// {SLOW}\nTEST_P(A,\n       Long) {{}}\n")
    assert label_comments(source) == {"A.Long": ["slow"]}


@pytest.mark.parametrize("comment", [f"// Why. {SLOW}", f"// {SLOW}\n// Why.", f"// {SLOW}\n"])
def test_misplaced_labels_are_refused(tmp_path, comment):
    source = tmp_path / "a_test.cpp"
    source.write_text(f"\n{comment}\nTEST(A, Long) {{}}\n")
    with pytest.raises(SystemExit, match=r"a_test\.cpp:2: labels need a line of their own"):
        label_comments(source)
