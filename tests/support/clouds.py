"""Bedrock, Vertex and Foundry on loopback, in front of the scripted model, with dummy credentials."""

import json
import re
import threading
from dataclasses import replace
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.model import KEY
from tierwork.workers.providers.replay_server import Server, refusal

SECRET = "dummy-cloud-secret-0123456789"
GOOGLE_TOKEN = "ya29.dummy-access-token-0123456789"
VERTEX_PATH = r"/v1/projects/shop/locations/global/publishers/anthropic/models/([^:]+):(streamRawPredict|rawPredict)"
TIER_OF = {"claude-haiku-5-5": "low", "claude-sonnet-5-6": "medium", "claude-opus-5-6": "high"}


@cache
def _private_key():
    from cryptography.hazmat.primitives.asymmetric import rsa
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    return rsa.generate_private_key(65537, 2048).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


class _Tokens(BaseHTTPRequestHandler):
    """Google's token service. It is also the proxy and the metadata service, to note any request that strays."""

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"] or 0))
        if self.path != "/token":
            self.server.strays.append(self.path)
        granted = self.path == "/token" and not self.server.revoked
        self.send_response(200 if granted else 400)
        self.end_headers()
        body = {"access_token": GOOGLE_TOKEN, "expires_in": 3600} if granted else {"error": "invalid_grant"}
        self.wfile.write(json.dumps(body).encode())

    do_GET = do_PUT = do_CONNECT = do_POST

    def log_message(self, *arguments):
        pass


class Cloud:
    """Sets a user up with the default models on a cloud. It refuses what lacks that cloud's form or credentials."""

    def __init__(self, user, model):
        self.user, self.model, self.name = user, model, None
        self.api, self.tokens = Server(self._respond), ThreadingHTTPServer(("127.0.0.1", 0), _Tokens)
        self.tokens.strays, self.tokens.revoked = [], False
        threading.Thread(target=self.tokens.serve_forever, args=(0.05,), daemon=True).start()
        self.key_file = user.folder / "keys" / "cloud"
        self.key_file.parent.mkdir()

    def use(self, name):
        """Returns the names of the variables that give the credentials."""
        self.name, env, host = name, self.user.env, f"127.0.0.1:{self.tokens.server_port}"
        for variable in [variable for variable in env if variable.startswith(("ANTHROPIC_", "TIERWORK_TIERS_"))]:
            del env[variable]
        # No client may look for a metadata service, or leave this machine.
        env |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"http://{host}"}
        env |= {"NO_GCE_CHECK": "true", "GCE_METADATA_HOST": host, "GCE_METADATA_IP": host}
        env |= {"HTTP_PROXY": f"http://{host}", "HTTPS_PROXY": f"http://{host}", "NO_PROXY": "127.0.0.1"}
        env["TIERWORK_PROVIDER"] = name
        if name == "bedrock":
            self.key_file.write_text(f"[default]\naws_access_key_id = DUMMY\naws_secret_access_key = {SECRET}\n")
            env |= {"ANTHROPIC_BEDROCK_MANTLE_BASE_URL": self.api.url, "AWS_REGION": "us-east-1"}
            credentials = {"AWS_SHARED_CREDENTIALS_FILE": str(self.key_file)}
        elif name == "vertex":
            account = {"type": "service_account", "project_id": "shop", "client_email": "worker@example.com"}
            account |= {"private_key": _private_key().decode(), "token_uri": f"http://{host}/token", "note": SECRET}
            self.key_file.write_text(json.dumps(account))
            env |= {"ANTHROPIC_VERTEX_BASE_URL": f"{self.api.url}/v1", "CLOUD_ML_REGION": "global"}
            credentials = {"GOOGLE_APPLICATION_CREDENTIALS": str(self.key_file)}
        else:
            env["ANTHROPIC_FOUNDRY_BASE_URL"] = self.api.url
            credentials = {"ANTHROPIC_FOUNDRY_API_KEY": SECRET}
        env |= credentials
        return list(credentials)

    def close(self):
        self.api.server_close()
        self.tokens.shutdown()
        self.tokens.server_close()

    def _respond(self, request):
        path, model, given = request.path, request.body.get("model", ""), request.headers.get("authorization", "")
        if self.name == "bedrock":
            signed = re.match(r"AWS4-HMAC-SHA256 Credential=DUMMY/\d+/us-east-1/bedrock-mantle/", given)
            allowed = signed or given == f"Bearer {SECRET}"
            model = model.removeprefix("anthropic.") if model.startswith("anthropic.") else ""
        elif self.name == "vertex":
            allowed, named = given == f"Bearer {GOOGLE_TOKEN}", re.fullmatch(VERTEX_PATH, path)[1]
            path, model = ("/v1/messages/count_tokens", model) if named == "count-tokens" else ("/v1/messages", named)
        else:
            allowed = request.headers.get("api-key") == SECRET
        if not allowed:
            return refusal(403, f"not allowed: {request.headers.get('api-key') or given}")
        if model not in TIER_OF:
            return refusal(404, "no such model")
        headers = {**request.headers, "authorization": f"Bearer {KEY}"}
        body = {**request.body, "model": f"{TIER_OF[model]}-model"}
        return self.model.server.respond(replace(request, path=path, headers=headers, body=body))
