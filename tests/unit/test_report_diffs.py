from tierwork.orchestrator.reports.report_diffs import read_diff, read_file
from tierwork.routing.project.diff.parse import parse_diff


def new_file(name, *lines):
    head = f"diff --git a/{name} b/{name}\nnew file mode 100644\n--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n"
    return parse_diff(head + "".join(f"+{line}\n" for line in lines))


def test_a_file_that_holds_a_patch_is_one_file():
    (file,) = read_diff(new_file("a b/ü.patch", "diff --git a/x b/x", "--- a/x", "@@ -1 +1 @@"), 100).files

    assert (file.name, file.note, file.added, file.removed) == ("a b/ü.patch", "new", 3, 0)
    assert [run.kind for run in file.runs] == ["hunk", "added"]


def test_what_is_cut_from_a_large_patch_is_counted():
    patch = new_file("long", *["x" * 10_000] * 999) + [new_file(f"short-{n}", "x")[0] for n in range(60)]

    diff = read_diff(patch, 500)

    assert (diff.files[0].added, diff.files[0].lines_left_out) == (999, 600)
    assert diff.files[0].runs[1].text.endswith("x … and 9,501 more characters")
    assert (len(diff.files), diff.files_left_out) == (50, 11)


def test_a_later_part_of_a_file_goes_on_with_its_line_numbers():
    hunks = "@@ -3,2 +3,3 @@\n same\n+new\n same\n@@ -40 +41 @@ def f():\n-old\n\\ No newline at end of file\n+new\n"
    changed = parse_diff(f"diff --git a/a b/a\n--- a/a\n+++ b/a\n{hunks}")

    file = read_file(changed, read_diff(changed, 100).files[0].key, start=3, lines=100)

    assert [(run.old, run.new) for run in file.runs] == [(4, 5), (None, None), (40, None), (None, None), (None, 41)]
