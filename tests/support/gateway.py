"""A real LiteLLM proxy on loopback, in front of a scripted server of OpenAI's chat completions."""

import itertools
import json
import os
import subprocess

from support.processes import free_port, is_listening, program, until
from tierwork.workers.providers.replay_server import Response, Server

GATEWAY_KEY, UPSTREAM_KEY = "sk-gateway-0123456789", "sk-upstream-0123456789"


def upstream_error(status, message):
    return Response(json.dumps({"error": {"message": message, "type": "invalid_request_error"}}), status)


class Upstream:
    """A reasoning model. `scripts` has the replies for whoever is offered that tool, each a call or a `Response`."""

    def __init__(self):
        self.scripts, self.requests, self._ids = {}, [], itertools.count()
        self.finish_reason = "tool_calls"
        self.server = Server(self._respond)

    def _respond(self, request):
        if not request.path.startswith("/v1/chat/completions"):
            return upstream_error(404, "Not Found")
        self.requests.append(request)
        offered = [tool["function"]["name"] for tool in request.body.get("tools", [])]
        step = next(self.scripts[name] for name in offered if name in self.scripts).pop(0)
        return step if isinstance(step, Response) else self._stream(*step)

    def _stream(self, name, given):
        arguments = given if isinstance(given, str) else json.dumps(given)
        call = {"index": 0, "id": f"call_{next(self._ids)}", "type": "function", "function": {"name": name}}
        pieces = [{"index": 0, "function": {"arguments": piece}} for piece in (arguments[:5], arguments[5:])]
        deltas = [{"role": "assistant", "reasoning_content": "Let me think."}]
        deltas += [{"tool_calls": [piece]} for piece in (call, *pieces)]
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": self.finish_reason}]})
        usage = {"prompt_tokens": 1000, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 600}}
        chunks.append({"choices": [], "usage": usage | {"total_tokens": 1050}})
        common = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "reasoner"}
        lines = [*(json.dumps(common | chunk) for chunk in chunks), "[DONE]"]
        return Response("".join(f"data: {line}\n\n" for line in lines), headers={"content-type": "text/event-stream"})


class LiteLLM:
    def __init__(self, folder, upstream_url):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        route = {"model": "hosted_vllm/reasoner", "api_base": f"{upstream_url}/v1", "api_key": UPSTREAM_KEY}
        config = {
            "model_list": [{"model_name": "reasoner", "litellm_params": route}],
            "general_settings": {"master_key": GATEWAY_KEY},
            "router_settings": {"num_retries": 0, "disable_cooldowns": True},
        }
        (folder / "config.yaml").write_text(json.dumps(config))
        command = [program("litellm"), "--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        # Whatever else it would download stays on this machine.
        env |= {"HTTP_PROXY": upstream_url, "HTTPS_PROXY": upstream_url, "NO_PROXY": "127.0.0.1"}
        with (folder / "log").open("w") as log:
            self._process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
        try:
            until(lambda: is_listening(port) or self._process.poll() is not None, 180)
            assert self._process.poll() is None, (folder / "log").read_text()
        except BaseException:
            self.stop()
            raise

    def stop(self):
        self._process.kill()
        self._process.wait()
