import sys

import pytest

from tierwork.routing.project.project_commands.expressions import Context, best_row

OWN = sys.version_info.minor
VALUES = {"matrix.db": "Postgres", "matrix.slow": "false", "runner.os": "Linux", "env.KEY": "${{ secrets.KEY }}"}


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("matrix.db", "Postgres"),
        ("matrix['db']", "Postgres"),
        ("matrix.absent", ""),
        ("'It''s && so'", "It's && so"),
        ("matrix.db == 'sqlite' && 'file' || matrix.db == 'postgres' && 'server' || 'other'", "server"),
        ("!matrix.slow == true", "true"),
        ("startsWith(matrix.db, 'post') && !contains(runner.os, 'win')", "true"),
        ("secrets.URL || 'localhost'", "localhost"),
    ],
)
def test_an_expression_has_githubs_value(expression, value):
    assert Context(VALUES).fill(f"${{{{ {expression} }}}}") == value


@pytest.mark.parametrize(
    "expression",
    [
        "secrets.URL",
        "env.KEY",
        "hashFiles('a')",
        "github.ref == 'main' && 'one' || 'other'",
        "contains('a')",
        "__import__('os')",
        "1 +",
        "(" * 900,
        "!" * 900 + "1",
    ],
    ids=lambda text: text[:20],
)
def test_an_expression_whose_value_is_unknown_stays(expression):
    assert Context(VALUES).fill(f"${{{{ {expression} }}}}") == f"${{{{ {expression} }}}}"


@pytest.mark.parametrize(
    ("condition", "is_skipped"),
    [
        ("${{ matrix.absent }}", True),
        ("matrix.db == 'mysql' || matrix.slow", True),
        ("github.ref == 'main' && runner.os != 'Linux'", True),
        ("failure()", True),
        ("always()", False),
        ("github.ref == 'main' || matrix.slow", False),
        (None, False),
    ],
)
def test_a_step_is_skipped_only_if_it_is_known_not_to_run(condition, is_skipped):
    assert Context(VALUES).skips({"if": condition}) == is_skipped


@pytest.mark.parametrize(
    ("matrix", "row"),
    [
        ({"python": [f"3.{OWN - 2}", f"3.{OWN + 1}", f"3.{OWN + 2}"]}, {"python": f"3.{OWN + 1}"}),
        ({"db": ["mariadb:11", "mysql:8"], "django": ["main", "4.2", "5.2"]}, {"db": "mysql:8", "django": "5.2"}),
        ({"os": ["windows-latest"], "include": [{"os": "ubuntu-latest"}]}, {"os": "ubuntu-latest"}),
        ({"db": ["a", "b"], "exclude": [{"db": "a"}], "include": [{"db": "b", "port": "1"}]}, {"db": "b", "port": "1"}),
    ],
)
def test_the_entry_of_a_matrix_is_one_that_suits_this_machine(matrix, row):
    assert best_row(matrix) == row


def test_nothing_is_known_of_a_matrix_that_is_made_at_run_time():
    assert not Context({"matrix.case": "${{ fromJson(needs.a.outputs.b) }}"}).skips({"if": "matrix.case.kind == 'a'"})
