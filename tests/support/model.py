"""A scripted model behind the real SDK. It refuses what the API refuses, and keeps a bill."""

import itertools
import json
import threading
import time
import uuid
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace

from support.content_rules import objection_to_content
from tierwork.config.providers import Endpoint, ProviderSettings
from tierwork.workers.providers.anthropic import AnthropicProvider
from tierwork.workers.providers.replay_server import Response, Server, events, refusal

KEY = "sk-ant-test-0123456789abcdef"
TIERS = {"low": 1, "medium": 3, "high": 5}  # USD per million input tokens
FACTORS = {"input": 1, "output": 5, "cache_read": 0.1, "cache_write": 1.25}
EFFORTS = ("low", "medium", "high", "xhigh", "max")
OVERLOAD = 'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}\n\n'
THOUGHT = {"type": "thinking", "thinking": "", "signature": "signed"}


@dataclass(frozen=True)
class Reply:
    content: tuple = ()
    stop: str = "tool_use"
    tokens: int = 40
    delay: float = 0
    usage: dict = field(default_factory=dict)
    cut: bool = False  # the stream ends before its last events
    overloaded: bool = False  # the same, but with an error event
    stop_details: dict | None = None

    def __add__(self, other):
        """Both calls in one reply."""
        return Reply(self.content + other.content)


def tool(name, /, **given):
    return Reply(({"type": "tool_use", "name": name, "input": given},))


def text(words, stop="end_turn"):
    return Reply(({"type": "text", "text": words},), stop)


def bash(command):
    return tool("bash", command=command)


def write(path, content="x\n"):
    return tool("write_file", path=path, content=content)


def finish(summary="Done.", **more):
    return tool("finish", summary=summary, **more)


def verdict(passed, *findings, **more):
    """A pass is a sure one, with one requirement that the reviewer read."""
    usual = {"requirements": [{"text": "All that was asked", "met": True}], "confidence": 0.97} if passed else {}
    return tool("submit_verdict", passed=passed, findings=list(findings), **usual | more)


def declined(category="cyber", explanation="It could enable cyber harm."):
    return Reply(stop="refusal", stop_details={"type": "refusal", "category": category, "explanation": explanation})


def bad_request(message, code=None):
    error = {"type": "invalid_request_error", "message": message, **({"details": {"error_code": code}} if code else {})}
    return Response(json.dumps({"type": "error", "error": error}), 400)


def stream_error(kind, message):
    """An error that comes after the reply has started."""
    start, *_ = events([], "end_turn", {"input_tokens": 10, "output_tokens": 1})
    error = json.dumps({"type": "error", "error": {"type": kind, "message": message}})
    return Response(f"{start}event: error\ndata: {error}\n\n")


def blocked():
    return stream_error("invalid_request_error", "Output blocked by content filtering policy")


def provider_at(server, api_key=KEY):
    return AnthropicProvider(Endpoint("test", ProviderSettings(base_url=server.url, api_key=api_key)))


class Gate:
    """A step that keeps its first call waiting until `open`."""

    def __init__(self, reply):
        self.reply, self._reached, self._opened = reply, threading.Event(), threading.Event()

    def __call__(self, call):
        if not self._reached.is_set():
            self._reached.set()
            self._opened.wait(120)
        return self.reply

    def reached(self):
        assert self._reached.wait(60), "the call never came"

    def open(self):
        self._opened.set()


@dataclass
class Call:
    speaker: str  # a subtask's id, `review of` and an id, `@profile` or `@plan`
    job: str
    body: dict  # without its cache markers, and with the system prompt as one text
    sent: dict
    at: float = field(default_factory=time.monotonic)
    cost: float = 0

    @property
    def tier(self):
        return self.body["model"].split("-")[0]

    @property
    def turn(self):
        return sum(message["role"] == "assistant" for message in self.body["messages"])

    @property
    def tools(self):
        return {tool["name"] for tool in self.body["tools"]}

    @property
    def prompt(self):
        """All the text that the model is given."""
        blocks = [
            block for message in self.body["messages"] if message["role"] == "user" for block in message["content"]
        ]
        return "\n\n".join([self.body["system"], *(str(block.get("text") or block.get("content")) for block in blocks)])

    @property
    def results(self):
        return [
            block for message in self.body["messages"] for block in message["content"] if block["type"] == "tool_result"
        ]


class FakeModel:
    """With no script, agents finish, reviewers pass, and the profile is a confident medium_change."""

    def __init__(self, key=KEY):
        self.key = key
        self.calls, self.refreshes, self.objections = [], [], []
        self._scripts, self._interjections, self._ids = {}, defaultdict(deque), itertools.count()
        self.inference_geo = "global"  # the workspace's default
        self.data_retention = True  # the `high` models need it
        self.request_ids = []
        self.profile()
        self.server = Server(self._respond_with_id)

    def script(self, speaker, *steps, tier=None):
        """Step n answers turn n of any conversation, so a resumed attempt and a fix round go on where they were.

        A step is a Reply, an HTTP `refusal`, or a function from the Call to either. The speaker `*` is any agent.
        """
        self._scripts[speaker, tier] = steps

    def interject(self, speaker, *steps):
        """Each of these answers one call, before the script is looked at."""
        self._interjections[speaker] += steps

    def profile(self, **axes):
        self.script(
            "@profile", tool("submit_profile", **{"category": "medium_change", "risk": "R1", "confidence": 0.9, **axes})
        )

    def plan(self, *subtasks, **fields):
        self.script("@plan", tool("submit_plan", goal="Tidy the shop", subtasks=list(subtasks), **fields))

    def of(self, speaker):
        return [call for call in self.calls if call.speaker == speaker]

    @property
    def bill(self):
        return sum(call.cost for call in [*self.calls, *self.refreshes])

    def _respond_with_id(self, request):
        self.request_ids.append(request_id := f"req_{uuid.uuid4().hex}")
        response = self._respond(request)
        return replace(response, headers={"request-id": request_id, **response.headers})

    def _respond(self, request):
        body = request.body
        if request.headers.get("authorization") != f"Bearer {self.key}":
            return refusal(401, "invalid x-api-key")
        model = body.get("model") or request.path.rpartition("/")[2]
        if model.split("-")[0] not in TIERS:
            return refusal(404, f"model: {model}")
        if not body:
            return Response(json.dumps({"type": "model", "id": model}))
        if "count_tokens" in request.path:
            return Response(json.dumps({"input_tokens": len(json.dumps(body)) // 4}))
        call = Call(request.speaker, request.headers["x-tierwork-job"], body := _unmarked(body), request.body)
        if "submit_profile" in call.tools:
            call.speaker = "@profile"
        (self.calls if body["max_tokens"] else self.refreshes).append(call)
        if objection := _objection(body["messages"]) or objection_to_content(body) or _objection_to_refresh(body):
            self.objections.append(objection)
            return refusal(400, objection)
        if body.get("output_config", {}).get("effort", "medium") not in EFFORTS:
            self.objections.append("unknown effort")
            return bad_request(f"output_config.effort: Input should be one of {EFFORTS}")
        if call.tier == "high" and not self.data_retention:
            return bad_request("To access this model, your organization or workspace must have data retention enabled.")
        if not body["max_tokens"]:
            return _refreshed(call)
        step = self._step(call)
        step = step(call) if callable(step) else step
        return self._stream(call, step) if isinstance(step, Reply) else step

    def _step(self, call):
        if self._interjections[call.speaker]:
            return self._interjections[call.speaker].popleft()
        speakers = [call.speaker, "*"] if "finish" in call.tools else [call.speaker]
        keys = [key for key in itertools.product(speakers, (call.tier, None)) if key in self._scripts]
        steps = self._scripts[keys[0]] if keys else ()
        if call.turn < len(steps):
            return steps[call.turn]
        if "finish" in call.tools:
            return finish()
        return steps[-1] if steps else verdict(True)

    def _stream(self, call, reply):
        time.sleep(reply.delay)
        quarter = len(json.dumps(call.body)) // 16
        counts = {"input": 2 * quarter, "cache_read": quarter, "cache_write": quarter}
        counts["output"] = min(reply.tokens, call.body["max_tokens"])
        call.cost = sum(TIERS[call.tier] * FACTORS[name] * count for name, count in counts.items()) / 1e6
        call.cost *= 1.1 if self.inference_geo == "us" else 1
        usage = {
            "inference_geo": self.inference_geo,
            "input_tokens": counts["input"],
            "output_tokens": counts["output"],
            "cache_read_input_tokens": counts["cache_read"],
            "cache_creation_input_tokens": counts["cache_write"],
            **reply.usage,
        }
        blocks = [{"id": f"toolu_{next(self._ids)}", **block} if "input" in block else block for block in reply.content]
        stream = list(events([THOUGHT, *blocks], reply.stop, usage, reply.stop_details))
        if reply.overloaded:
            stream[-2:] = [OVERLOAD]
        return Response("".join(stream[:-2] if reply.cut else stream))


def _unmarked(body):
    assert json.dumps(body).count('"cache_control": {') <= 4, "the API takes four cache markers"

    def plain(block):
        return {name: value for name, value in block.items() if name != "cache_control"}

    messages = [{**message, "content": list(map(plain, message["content"]))} for message in body["messages"]]
    return {**body, "system": "\n\n".join(block["text"] for block in body["system"]), "messages": messages}


def _refreshed(call):
    """`max_tokens: 0` reads the prompt from the cache, and has no reply."""
    tokens = len(json.dumps(call.body)) // 4
    call.cost = TIERS[call.tier] * FACTORS["cache_read"] * tokens / 1e6
    usage = {"input_tokens": 0, "output_tokens": 0, "cache_read_input_tokens": tokens}
    message = {"type": "message", "role": "assistant", "content": [], "stop_reason": "max_tokens", "usage": usage}
    return Response(json.dumps(message))


def _objection_to_refresh(body):
    needs_output = (
        body.get("stream")
        or body.get("thinking", {}).get("type") == "enabled"
        or body.get("output_config", {}).get("format")
        or body.get("tool_choice", {}).get("type") in ("any", "tool")
    )
    return "max_tokens: must be at least 1" if needs_output and not body["max_tokens"] else None


def _objection(messages):
    paused = messages[-1]["content"] and messages[-1]["content"][-1]["type"] == "server_tool_use"
    if messages[0]["role"] != "user" or (messages[-1]["role"] != "user" and not paused):
        return "a conversation starts and ends with the user"
    unanswered = []
    for message in messages:
        content = message["content"]
        signed = max((number for number, block in enumerate(content) if block["type"] == "thinking"), default=0)
        if not content or any(block["type"] == "text" and not block["text"].strip() for block in content[signed:]):
            return "empty content"
        if [block.get("tool_use_id") for block in content[: len(unanswered)]] != unanswered:
            return "tool results must come first in the next message"
        if message["role"] == "assistant" and content[0] != THOUGHT:
            return "a thinking block was changed"
        unanswered = [block["id"] for block in content if block["type"] == "tool_use"]
    return None
