import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.plans.files import dump_plan, parse_plan, read_plan
from tierwork.orchestrator.plans.graph import layers

PLAN = "goal: Café\nsubtasks:\n  - {id: 1, brief: Write it}\n  - {id: 2, brief: Print it, deps: [1], tier: low}\n"
FIELDS = {
    "goal": "Café",
    "subtasks": [{"id": 1, "brief": "Write it"}, {"id": 2, "brief": "Print it", "deps": [1], "tier": "low"}],
}
SPEC_KIT = """\
# Tasks: Shop

<!-- - [ ] T900 An example from the template -->
## Phase 1: Setup

- [X] T001 Make folders
- [ ] T002 [P] Add a linter
- [x] T003 [P] Add a formatter
- [ ] T004 [P] Add CI

## Phase 2: Basket

**Goal**: People can buy.

* [ ] **T005** [P] [US1] Add the model
  in src/basket.py
* [ ] T006 [P] [US1] Add the service (depends on T001, T005)
* [ ] T007 [P] Add a page
* [ ] T008 [P] Add a style
* [ ] T009 Wire it up

## Dependencies

- T005-T007 before styling (T008)

```
- [ ] T901 An example in a block
```
## Checklist

- [ ] Every task names a file
"""


@pytest.fixture
def read(tmp_path):
    def read(content, name="plan.yaml", tag=None):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_plan(tmp_path / name, tag)

    return read


def task(id, *dependencies, **fields):
    return {"id": id, "title": f"Task {id}", "dependencies": dependencies, "priority": "high", **fields}


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (PLAN.replace("\n", "\r\n").encode("utf-8-sig"), "plan.YML"),
        (PLAN.encode("utf-16"), "plan"),
        (PLAN.replace("tier: low", "Tier: Low").replace("[1]", "'1'"), "plan.yaml"),
        (f"---\n{PLAN}setup:\nweb: No\n---\n", "plan.yaml"),
        (json.dumps(FIELDS, indent="\t"), "plan.json"),
        (json.dumps(FIELDS, indent="\t"), "plan.txt"),
    ],
)
def test_a_plan_as_people_save_and_type_it(read, content, name):
    assert read(content, name) == parse_plan(FIELDS)


@pytest.mark.parametrize("id", ["1.10", "010", "no", "2026-01-02", "1e3", "1:30", "0x1F"])
def test_an_id_stays_as_typed(read, id):
    assert read(f"subtasks:\n  - id: {id}\n    run: true").subtasks[0].id == id


def test_json_keeps_a_numbers_digits_and_an_escaped_emoji(read):
    (subtask,) = read(r'{"subtasks": [{"id": 1.10, "brief": "\ud83d\ude00"}]}', "plan.json").subtasks

    assert (subtask.id, subtask.brief) == ("1.10", "😀")


def test_subtasks_may_share_fields_through_an_anchor(read):
    plan = read("subtasks:\n  - &first {id: A, brief: Do it, tier: high}\n  - {id: B, <<: *first}")

    assert [(subtask.id, subtask.tier) for subtask in plan.subtasks] == [("A", "high"), ("B", "high")]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("subtasks:\n  - id: A\n    brief: x\n    chekcs: y", "line 4, subtask A, chekcs: .* 'checks'"),
        ("subtasks:\n  - id: A\n    brief: x\n    tier: huge", "line 4, subtask A, tier: .* not 'huge'"),
        ("subtasks:\n  - {id: A, brief: x}\n  - brief: y", "line 3, subtask number 2, id"),
        ("subtasks:\n  - id: A\n    brief: x\n    brief: y", "line 4: the key 'brief' is there twice"),
        ("subtasks:\n  - id: A\n    brief: x\n    Brief: y", "line 4, .* twice"),
        ("subtasks:\n  - id: A\n    brief: Note: this", "line 3: .* quotes"),
        ("subtasks:\n  - id: A\n    run: ! grep TODO a.py", "line 3: .* quotes"),
        ("subtasks:\n  - id: A\n    brief: x\n    outputs: [{item}]", "line 4, subtask A, outputs: .* quotes"),
        ("subtasks:\n  - id: A\n    brief: x\n    outputs: *.py", "line 4: .* quotes"),
        ("subtasks:\n\t- id: A", "line 2: .* spaces"),
        ("goal: x\nsubtasks: \x00", "line 2"),
        ("goal: x\nsubtasks: caf\xe9".encode("latin-1"), "line 2: this is not UTF-8"),
        ("tasks:\n  - {id: A, brief: x}", "Did you mean 'subtasks'"),
        (f"{PLAN}---\n{PLAN}", "line 6: a second document"),
        ("- {id: A, brief: x}", "needs a key `subtasks`"),
        (" \n", "is empty"),
        ('{"subtasks": [{"id": "A", "run": "x", "run": "y"}]}', "'run' is there twice .* 'A'"),
        pytest.param("[" * 100_000, "deeper than", id="deep JSON"),
        pytest.param("a: " + "[" * 60, "deeper than", id="deep YAML"),
        ("a: &a [*a]", "names no anchor"),
        pytest.param(
            "k0: &k0 [x]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(40)),
            "aliases written out",
            id="aliases",
        ),
        pytest.param(json.dumps({"subtasks": [{}] * 10_001}), "limit of 10,000", id="subtasks"),
    ],
)
def test_a_fault_names_the_file_and_the_place(read, content, said):
    with pytest.raises(TierworkError, match=f"plan.yaml.*{said}") as caught:
        read(content)

    assert caught.value.code == "invalid-plan"


def test_broken_json_names_its_line(read):
    with pytest.raises(TierworkError, match="line 2: this is not valid JSON"):
        read('{"goal": "x"\n"subtasks": []}', "plan.json")


@pytest.mark.parametrize("wrap", [list, json.dumps], ids=["list", "list in a string"])
def test_a_models_fault_names_the_subtask_by_id(wrap):
    with pytest.raises(TierworkError, match=r"^subtask T-7, outputs: '\.\./x'"):
        parse_plan({"subtasks": wrap([{"id": "T-7", "brief": "x", "outputs": ["../x"]}])})


def test_a_dumped_plan_is_tidy():
    plan = parse_plan({"subtasks": [{"id": "A", "deps": ["B"], "brief": "One\nTwo é", "review": "auto"}], "goal": "G"})

    assert dump_plan(plan) == "goal: G\nsubtasks:\n- id: A\n  deps: [B]\n  brief: |-\n    One\n    Two é\n"


def test_any_dumped_plan_reads_back_equal(read):
    tricky = st.sampled_from(["null", "~", "no", "1.10", "! x", "<<", "[]", " a\n b\n\n", "\x85", "a: #b", "a?", "-"])

    @settings(derandomize=True, max_examples=100, deadline=None, database=None)
    @given(st.lists(st.text() | tricky | st.text(" \n\t:#-?a'\"")))
    def holds(texts):
        plan = parse_plan({"goal": "".join(texts), "subtasks": [{"id": "010", "run": "true", "steps": texts}]})
        assert read(dump_plan(plan)) == plan

    holds()


def test_what_is_left_of_a_task_master_plan(read):
    children = [{"id": 1, "title": "Laid", "status": "done"}, {"id": 2, "title": "Paint", "details": None}]
    tasks = [
        task(1, status="Done"),
        task("2", 1, details="Use oak.", testStrategy="It stands.", subtasks=children),
        task(3, "2.2", 4),
        task(4, status="cancelled"),
    ]
    two, three = read(json.dumps({"tasks": tasks}), "tasks.json").subtasks

    assert (two.id, two.deps, two.steps, two.acceptance, three.deps) == ("2", [], ["Paint"], "It stands.", ["2"])
    assert "Use oak." in two.brief


@pytest.mark.parametrize(
    ("tags", "tag", "chosen"),
    [
        ({"ui": [task("u")], "master": [task("m")]}, None, "m"),
        ({"ui": [task("u")], "master": [task("m")]}, "ui", "u"),
        ({"master": [], "ui": [task("u")]}, None, "u"),
    ],
)
def test_a_task_master_tag_is_chosen(read, tags, tag, chosen):
    content = json.dumps({name: {"tasks": tasks} for name, tasks in tags.items()})

    assert read(content, "tasks.json", tag).subtasks[0].id == chosen


@pytest.mark.parametrize(
    ("content", "tag", "said"),
    [
        ({"ui": {"tasks": [task(1)]}, "api": {"tasks": [task(1)]}}, None, "Choose one with --tag"),
        ({"ui": {"tasks": [task(1)]}}, "api", "no tag 'api'.*'ui'"),
        ({"tasks": [task(1, status="done")]}, None, "nothing to run"),
        ({"master": {"tasks": [task(1, status="done")]}, "ui": {"tasks": [task(1)]}}, None, r"work under \['ui'\]"),
        ({"tasks": [task(7, status="done"), task(7)]}, None, "task 7 .* both finished and open"),
        ({"tasks": [{"title": "No id"}]}, None, r"tasks\.0\.id"),
        (FIELDS, "ui", "has no tags"),
    ],
)
def test_an_unusable_task_master_file_is_refused(read, content, tag, said):
    with pytest.raises(TierworkError, match=said):
        read(json.dumps(content), "tasks.json", tag)


def test_spec_kit_tasks_follow_phases_marks_and_the_text(read):
    plan = read(SPEC_KIT, "tasks.md")

    assert layers(plan.subtasks) == [["T002", "T004"], ["T005", "T007"], ["T006"], ["T008"], ["T009"]]


def test_spec_kit_boxes_as_people_tick_them(read):
    content = (
        "- [✓] T001 Done\n- [ x] T002 Done\n- [✔️] T003 Done\n- [~] T004 Begun\n"
        "- [ ] [P] T005 Open\n- [ ] T005.1 [P] Open\n"
        "## What may run together\n- [P] T001 (done already)\n- [P] T005\n- T090-T099 are in another file\n"
    )

    assert layers(read(content, "tasks.md").subtasks) == [["T004"], ["T005", "T005.1"]]


def test_a_spec_kit_task_knows_its_phase(read):
    brief = read(SPEC_KIT, "tasks.md").subtasks[2].brief

    assert brief.startswith("Add the model\n  in src/basket.py")
    assert "People can buy." in brief


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("# Notes\nJust prose.", "--requirements"),
        ("- [x] T001 Done", "nothing to run"),
        ("- [ ] T001 One\n- [ ] Added later", "line 2: this task has no id"),
        ("- [ ] T001 One\n## Phase 2: Fixes\n- [ ] FIX-1 Two", "line 3: this task has no id"),
        ("T001. One\n\nT002. Two\n## Together\n- [P] T002 (tests)", "line 1: T001 looks like a task"),
        ("- [ ] T001 One\n- [P] T002 Two", "line 2: T002 looks like a task"),
        ("- [ ] T001 One\n- [-] T002 Two", "line 2: T002 looks like a task"),
        ("- [ ] T001 One\n### Task T002: Two", "line 2: T002 looks like a task"),
        ("- [ ] T001 One\n\n| **T002** | Two |", "line 3: T002 looks like a task"),
        ("- [x] T001 One\n- [ ] T001 Two", "line 2: T001 is both ticked and open, here and on line 1"),
        ("- [ ] T001 One\n- [ ] T001 Two", "line 2: T001 is open twice"),
        ("- [ ] T001 One\n```sh\nmake\n- [ ] T002 Two", "line 2: .* never closed"),
    ],
)
def test_an_unusable_spec_kit_file_is_refused(read, content, said):
    with pytest.raises(TierworkError, match=said):
        read(content, "tasks.md")
