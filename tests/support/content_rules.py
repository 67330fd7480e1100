"""What the API refuses of images and server tools."""

import base64
import io
import json

from PIL import Image


def objection_to_content(body):
    if len(json.dumps(body)) > 32_000_000:
        return "request too large"
    names = [tool["name"] for tool in body.get("tools", ())]
    if len(names) != len(set(names)):
        return "tool names must be unique"
    return _objection_to_images(body["messages"]) or _objection_to_server_tools(body["messages"])


def _objection_to_images(messages):
    results = [block for message in messages for block in message["content"] if block["type"] == "tool_result"]
    parts = [part for result in results if isinstance(result["content"], list) for part in result["content"]]
    sources = [part["source"] for part in parts if part["type"] == "image"]
    if len(sources) > 100:
        return "too many images"
    for source in sources:
        if len(source["data"]) > 5 * 2**20:
            return "image exceeds 5 MB"
        try:
            image = Image.open(io.BytesIO(base64.b64decode(source["data"])))
            image.load()
        except OSError:
            return "could not process image"
        if image.get_format_mimetype() != source["media_type"]:
            return "image does not match its media type"
        if max(image.size) > (2000 if len(sources) > 20 else 8000):
            return "image dimensions too large"
    return None


def _objection_to_server_tools(messages):
    pending = set()
    for message in messages:
        for block in message["content"]:
            if pending and message["role"] == "user" and block["type"] != "tool_result":
                return "only tool results may follow a server tool's call that has no result"
            if block["type"] == "server_tool_use":
                pending.add(block["id"])
            pending.discard(block.get("tool_use_id"))
    return None
