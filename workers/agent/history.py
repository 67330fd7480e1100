"""Keeps the messages that a model sees within the API's rules. Stored messages are never changed, only copied."""

from tierwork.orchestrator.model.messages import Block

MANY_IMAGES = 20  # past this, the API may refuse a request for the number of its images
MAX_IMAGES = 100
# In base64. A request may have 32 MB, and 20 MB on Bedrock; the rest is left for text and for one more image.
MAX_IMAGE_BYTES = 14_000_000


def append(history: list[Block], role: str, content: list[Block]) -> None:
    """While a server tool's call has no result, the API takes only tool results, so text goes inside the last one."""
    results = [block for block in content if block["type"] == "tool_result"]
    if role == "user" and not results:
        while _awaits_server_tool(history) and history[-1]["role"] == "assistant":
            history.pop()  # no result can carry the text, so the unfinished turn is given up
    if role == "assistant" or len(results) == len(content) or not _awaits_server_tool(history):
        history.append({"role": role, "content": content})
        return
    texts = [block for block in content if block["type"] != "tool_result"]
    *others, last = results or history.pop()["content"]
    history.append({"role": role, "content": [*others, {**last, "content": [*parts(last), *texts]}]})


def cached(block: Block) -> Block:
    """With a marker that has the API cache the prompt up to here. Some gateways drop the marker for a whole request."""
    return {**block, "cache_control": {"type": "ephemeral"}}


def with_cache_marker(history: list[Block]) -> list[Block]:
    *earlier, last = history
    return [*earlier, {**last, "content": [*last["content"][:-1], cached(last["content"][-1])]}]


def parts(block: Block) -> list[Block]:
    """The blocks inside a tool result. Any other block has none."""
    if block["type"] != "tool_result":
        return []
    content = block["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def count_images(messages: list[Block]) -> int:
    return len(_images(messages))


def is_full_of_images(messages: list[Block]) -> bool:
    """Whether one more image could make the request too large."""
    images = _images(messages)
    return len(images) >= MAX_IMAGES or sum(len(image["source"]["data"]) for image in images) >= MAX_IMAGE_BYTES


def can_withdraw_images(history: list[Block]) -> bool:
    """Whether the images to blame for a refused request may be those that no reply has followed yet."""
    return count_images(history[_unanswered(history) :]) > 0 and count_images(history) <= MANY_IMAGES


def withdraw_images(history: list[Block], reason: list[Block]) -> None:
    """Turns the images that no reply has followed yet into tool errors. What a reply has followed must not change."""

    def withdrawn(block: Block) -> Block:
        kept = [part for part in parts(block) if part["type"] != "image"]
        return block if kept == parts(block) else {**block, "content": [*reason, *kept], "is_error": True}

    start = _unanswered(history)
    history[start:] = [{**message, "content": list(map(withdrawn, message["content"]))} for message in history[start:]]


def _images(messages: list[Block]) -> list[Block]:
    blocks = (block for message in messages for block in message["content"])
    return [part for block in blocks for part in parts(block) if part["type"] == "image"]


def _unanswered(history: list[Block]) -> int:
    """Where the messages after the last reply start."""
    return max((number for number, message in enumerate(history, 1) if message["role"] == "assistant"), default=0)


def _awaits_server_tool(history: list[Block]) -> bool:
    blocks = [block for message in history if message["role"] == "assistant" for block in message["content"]]
    calls = {block["id"] for block in blocks if block["type"] == "server_tool_use"}
    return bool(calls - {block.get("tool_use_id") for block in blocks})
