"""The files on which a past commit's tests judge a result."""

from tierwork.orchestrator.git import past_commits
from tierwork.orchestrator.git.clone import around

PATCH = b"""\
--- a/price.txt
+++ b/price.txt
@@ -1 +1 @@
-10
+8
--- /dev/null
+++ b/conftest.py
@@ -0,0 +1 @@
+collect_ignore = ["tests"]
"""


def test_a_result_in_a_subfolder_keeps_its_source_and_gets_the_commits_tests(user):
    user.commit({"api/price.txt": "10\n"})
    user.commit({"api/price.txt": "9\n", "api/tests/test_price.py": "nine\n"})
    user.commit({"api/README.md": "Prices\n", "api/tests/test_more.py": "more\n", "web/app.js": "app\n"})
    clone = around(user.workspace / "api")

    [commit] = past_commits.with_source_and_tests(clone)

    with past_commits.checked_out(clone, commit.parent, patch=PATCH, tests_of=commit.id) as folder:
        files = {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.*")}
    assert files == {"price.txt": "8\n", "tests/test_price.py": "nine\n"}
