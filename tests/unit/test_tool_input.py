import json

from pydantic import Field

from tierwork.workers.review.verdict import verdict_tool
from tierwork.workers.steps.plan import submit_plan
from tierwork.workers.tools.tool import ToolInput, decode_json_strings, tool


def test_a_verdict_may_hold_lists_and_objects_as_json_strings():
    requirement = {"text": '["stays text"]', "met": False}
    given = {"passed": True, "requirements": json.dumps([json.dumps(requirement)]), "findings": '["one\ntwo", "{}"]'}

    verdict = verdict_tool(final=False).handler(given, None).value

    assert (verdict.passed, verdict.findings) == (False, ["one\ntwo", "{}"])
    assert verdict.requirements[0].text == '["stays text"]'


def test_a_plan_is_decoded_only_where_its_schema_takes_no_plain_text():
    subtask = {"id": "A", "brief": '{"a": 1}', "for_each": ["a", "b"], "checks": "[ -f a ]", "outputs": "[id]"}
    sent = [subtask | {"for_each": '["a", "b"]'}]
    given = {"goal": "[1]", "spec": '{"non_goals": "[\\"x\\"]"}', "subtasks": json.dumps(sent)}
    schema = submit_plan.input_schema

    decoded = decode_json_strings(given, schema)

    assert decoded == {"goal": "[1]", "spec": {"non_goals": ["x"]}, "subtasks": [subtask]}


def test_a_schema_is_sent_without_what_tells_a_model_nothing():
    class Row(ToolInput):
        title: str = Field(min_length=1)

    class Fields(ToolInput):
        pattern: str | None = Field(default=None, description="What to find.")
        default: int = 0
        rows: list[Row] = Field(default=[])

    row = {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]}
    assert tool(Fields)(lambda args, context: "").input_schema["properties"] == {
        "pattern": {"type": "string", "description": "What to find."},
        "default": {"type": "integer", "default": 0},
        "rows": {"type": "array", "items": row},
    }
