from tierwork.orchestrator.reports.report_diffs import read_diff


def new_file(name, *lines):
    head = f"diff --git a/{name} b/{name}\nnew file mode 100644\n--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n"
    return (head + "".join(f"+{line}\n" for line in lines)).encode()


def test_a_file_that_holds_a_patch_is_one_file():
    (file,) = read_diff(new_file("a b/ü.patch", "diff --git a/x b/x", "--- a/x", "@@ -1 +1 @@"), 100).files

    assert (file.name, file.note, file.added, file.removed) == ("a b/ü.patch", "new", 3, 0)
    assert [kind for kind, _ in file.runs] == ["hunk", "added"]


def test_what_is_cut_from_a_large_patch_is_counted():
    patch = new_file("long", *["x" * 10_000] * 999) + b"".join(new_file(f"short-{n}", "x") for n in range(60))

    diff = read_diff(patch, 500)

    assert (diff.files[0].added, diff.files[0].lines_left_out) == (999, 600)
    assert diff.files[0].runs[1][1].endswith("x … and 9,501 more characters")
    assert (len(diff.files), diff.files_left_out) == (50, 11)
