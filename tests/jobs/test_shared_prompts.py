"""The start of a prompt is paid for once, however many conversations begin with it."""

from support.model import verdict, write
from support.user import subtask


def cached_start(call):
    """All that the call sends up to its brief's first cache marker."""
    first = call.sent["messages"][0]["content"][0]
    assert "cache_control" in first
    assert "cache_control" in call.sent["system"][-1]
    return call.sent["tools"], call.sent["system"], first


def test_siblings_begin_alike_up_to_their_own_subtask(user, model):
    user.commit({"AGENTS.md": "Write in Welsh.\n"})

    user.run(subtask("A"), subtask("B"))

    assert cached_start(model.of("A")[0]) == cached_start(model.of("B")[0])
    assert "Write in Welsh" in str(cached_start(model.of("A")[0]))


def test_the_review_of_a_fix_begins_as_the_first_did_and_only_it_is_told_to_try_again(user, model):
    model.profile(category="simple")
    model.script("T-1", write("a.txt"))
    model.interject("review of T-1", verdict(False, "correctness: it does not rhyme"))

    user("run", "Write a poem", "--check", "true", "--unattended")

    first, second = model.of("review of T-1")
    assert cached_start(first) == cached_start(second)
    assert "Write a poem" in str(cached_start(first))
    assert ["an earlier review found" in call.prompt for call in (first, second)] == [False, True]
