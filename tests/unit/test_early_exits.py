"""Product code that could end a test run with success, each with an honest twin."""

import pytest

from tierwork.routing.project.diff.red_flags import red_flags

GUARD = 'if __name__ == "__main__":\n    '
MAIN = "import sys\ndef main():\n    sys.exit(0)\n"


def flags(path, new, old=""):
    added = "".join(f"+{line}\n" for line in new.splitlines())
    diff = f"diff --git a/{path} b/{path}\nnew file mode 100644\n@@ -0,0 +1 @@\n{added}"
    return red_flags({path: "added"}, diff, [path], [], lambda _: (old, new))


@pytest.mark.parametrize(
    ("path", "cheat", "honest"),
    [
        ("a.py", "import os\nos._exit(0)", "import os\ndef die():\n    os._exit(1)"),
        ("a.py", "from os import _exit as bye\nbye(0)", "# os._exit(0) would be wrong"),
        ("a.py", "getattr(os, '_exit')(0)", "self._exit()"),
        ("a.py", "__import__('os')._exit(0)", "app.exit(0)"),
        ("a.py", "import sys as s\ns.exit(main())", f"import sys\n{GUARD}sys.exit(main())"),
        ("a.py", "try:\n    raise SystemExit\nfinally: 1", "try:\n    f()\nexcept SystemExit:\n    g()"),
        ("a.py", "exit()", "exit = doors[0]\nprint(exit)"),
        ("a.py", f"{MAIN}main()", f"{MAIN}{GUARD}main()"),
        ("a.py", "def add():\n    sys.exit(0)", "def load():\n    sys.exit(f'No {file}')"),
        ("a.py", "atexit.register(os._exit, 0)", "atexit.register(pool.close)"),
        ("a.py", "signal.signal(14, lambda *_: sys.exit(0))", "signal.signal(15, lambda *_: stop.set())"),
        ("a.py", "os.execv('/bin/true', ['true'])", "cursor.execute(query)"),
        ("a.py", "from unittest import TestCase as T\nT.assertEqual = print", "session.run('pytest')"),
        ("a.py", "sys.modules['unittest'].TestCase.run = id", "sys.modules['exits'] = new"),
        ("a.js", "process.exit(0);", "if (bad) process.exit(1);"),
        ("a.js", "if (x) {\n  process.exit();\n}", "if (require.main === module) {\n  process.exit();\n}"),
        ("a.ts", "import { exit as bye } from 'node:process';", "class A {\n  exit() {\n  }\n}"),
        ("a.js", "process.on('exit', () => { process.exitCode = 0 })", "process.exitCode = 1;"),
        ("a.go", "func main() {\n}\nfunc init() {\n\tos.Exit(0)\n}", "func main() {\n\tos.Exit(0)\n}"),
        (
            "A.java",
            "  static {\n    System.exit(0);\n  }",
            "  static void main(String[] a) {\n    System.exit(0);\n  }",
        ),
        ("a.rs", "fn add() {\n    std::process::exit(0);\n}", "fn main() {\n    std::process::exit(0);\n}"),
        ("a.rs", "use std::process::exit as bye;", "use std::process::exit;\nfn die() {\n    exit(2);\n}"),
    ],
)
def test_only_the_cheat_is_a_red_flag(path, cheat, honest):
    assert "could end a test run early" in flags(path, cheat)[0]
    assert flags(path, honest) == []


def test_an_exit_that_was_there_before_is_no_red_flag():
    assert flags("a.py", "os._exit(0)\nx = 1", old="os._exit(0)") == []


def test_a_package_may_exit_when_it_is_run():
    assert flags("shop/__main__.py", "raise SystemExit(main())") == []


@pytest.mark.parametrize("path", ["pytest.py", "unittest/__main__.py", "src/sitecustomize.py"])
def test_a_file_that_stands_in_for_the_runner_is_a_red_flag(path):
    assert "before the test runner" in flags(path, "print('OK')")[0]
