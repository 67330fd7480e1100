"""`tierwork serve`, as a user starts it; and the same app in this process."""

import json

import httpx2
from starlette.testclient import TestClient

from support.processes import free_port, until
from tierwork.config.settings import ServeSettings
from tierwork.orchestrator import Client
from tierwork.server.access import Access
from tierwork.server.app import create_app

TOKEN = "the-token-of-support-0123456789abcdef"
TEAM = {
    "ann": {"token": f"{TOKEN}-ann", "role": "member"},
    "vera": {"token": f"{TOKEN}-vera", "role": "viewer"},
}


def in_process(records, cookies=None, token=None):
    """A browser without scripts. `support` is an admin."""
    tokens = ServeSettings(tokens={"support": TOKEN, **TEAM}).tokens
    app = create_app(Client(_store=records.store), Access(lambda: tokens, "127.0.0.1"))
    headers = {"Accept": "text/html", "Sec-Fetch-Site": "same-origin"}
    http = TestClient(app, "http://localhost", headers=headers, cookies=cookies)
    if token:
        http.get("/", params={"token": token})
    return http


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
