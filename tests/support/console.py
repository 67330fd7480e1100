"""`tierwork serve`, as a user starts it."""

import json

import httpx2

from support.processes import free_port, until

TOKEN = "the-token-of-support-0123456789abcdef"


class Console:
    """`http` sends the token of `support`, and `link` signs a browser in. With `token=None`, `serve` makes one."""

    def __init__(self, user, token=TOKEN, **environment):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        tokens = {"TIERWORK_SERVE__TOKENS__SUPPORT": token} if token else {}
        self.command = user.start("serve", "--port", self.port, "--json", **tokens, **environment)
        until(lambda: self.command.stdout.endswith("\n"))
        printed = json.loads(self.command.stdout)
        assert "url" in printed, printed
        self.token = token or printed["url"].partition("?token=")[2]
        self.link = f"{self.url}/?token={self.token}"
        self.http = self.client(Authorization=f"Bearer {self.token}")

    def client(self, **headers):
        return httpx2.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=False)
