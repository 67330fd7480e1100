"""The subtask that resolves the conflicts of an update's merge, before any other work begins."""

from collections.abc import Sequence

from tierwork.orchestrator.git.merging import BranchMerge
from tierwork.orchestrator.model.states import SubtaskKind
from tierwork.orchestrator.plans.schema import Plan, SubtaskSpec
from tierwork.routing.project.paths import is_a

RESOLVER = "resolve-conflicts"
_MOST_LISTED = 200


def about(merge: BranchMerge) -> str:
    """For everyone who works on the update."""
    text = f"{merge.name} has just been merged into this branch. What it brought is wanted, and must not be undone."
    if merge.conflicts:
        text += " Its conflicts are resolved before any planned subtask starts, so a plan needs no subtask for them."
    if merge.commits:
        text += f"\nThese commits of the branch (<) and of {merge.name} (>) changed the files in conflict:\n"
        text += "".join(f"{line}\n" for line in merge.commits)
    return text


def resolver(merge: BranchMerge, checks: Sequence[str] = ()) -> SubtaskSpec:
    """It always gets a verdict, since checks seldom notice that one side's change was dropped."""
    files = [f"- {path}" for path in merge.conflicts[:_MOST_LISTED]]
    if more := merge.conflicts[_MOST_LISTED:]:
        files.append(f"- and {len(more):,} more")
    paragraphs = [
        f"Merging {merge.name} into the branch left conflicts in these files:\n" + "\n".join(files),
        f"Git calls the branch `HEAD` and {merge.name} `onto`:\n" + "\n".join(merge.report.split("\n")[:_MOST_LISTED]),
        "Resolve each so that the intent of both sides is kept, and leave no conflict marker. The lines after "
        "`|||||||` are what both sides began with. A binary file, or one that a side deleted or renamed, may have no "
        "markers: decide what should be there, which may be what git left.",
        f"In your checkout, `git show HEAD~2:PATH` prints the branch's version of a file, and `git show HEAD~1:PATH` "
        f"that of {merge.name}.",
    ]
    if any(is_a("locks", path) for path in merge.conflicts):
        paragraphs.append(
            f"Do not merge a lock file by hand. Take that of {merge.name}, and have its tool add what the manifest "
            "still needs. If the tool cannot run here, say so."
        )
    name = f"Resolve the conflicts with {merge.name}"
    return SubtaskSpec(id=RESOLVER, name=name, brief="\n\n".join(paragraphs), checks=list(checks), review="always")


def planned_kind(spec: SubtaskSpec, merge: BranchMerge | None) -> SubtaskKind:
    """A plan file has only the id to tell the resolver by."""
    if merge and merge.conflicts and spec.id == RESOLVER:
        return SubtaskKind.RESOLVER
    return SubtaskKind.COMMAND if spec.run else SubtaskKind.AGENT


def resolved_first(plan: Plan, merge: BranchMerge | None) -> Plan:
    """The plan with all its work after the resolver, if there are conflicts left."""
    if not merge or merge.resolved:
        return plan
    first = next((spec for spec in plan.subtasks if spec.id == RESOLVER), resolver(merge))
    others = [
        spec.model_copy(update={"deps": spec.deps or [RESOLVER]}) for spec in plan.subtasks if spec.id != RESOLVER
    ]
    return plan.model_copy(update={"subtasks": [first.model_copy(update={"deps": []}), *others]})
