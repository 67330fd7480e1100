"""GitHub's published OpenAPI description, which npm fetches once into the user's cache."""

import json
import os
import re
import subprocess
import tarfile
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from openapi_schema_validator import OAS30Validator
from platformdirs import user_cache_path

from support.processes import program

VERSION = "24.0.0"
_EMPTY = {"string": "", "integer": 1, "number": 1, "boolean": False, "array": []}


@cache
def description():
    file = user_cache_path("tierwork-ci", ensure_exists=True) / f"github-openapi-{VERSION}.json"
    if not file.exists():
        with TemporaryDirectory(dir=file.parent) as folder:
            command = [program("npm"), "pack", "--silent", f"@octokit/openapi@{VERSION}"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            with tarfile.open(*Path(folder).glob("*.tgz"), "r|gz") as archive:
                member = next(one for one in archive if one.name.endswith("/api.github.com.json"))
                Path(folder, "file").write_bytes(archive.extractfile(member).read())
            os.replace(Path(folder, "file"), file)
    return json.loads(file.read_bytes())


def _resolved(node):
    while "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        node = description()["components"][kind][name]
    return node


def _validate(value, schema):
    OAS30Validator({**schema, "components": description()["components"]}).validate(value)


class Operation:
    """Raises unless GitHub documents this request."""

    def __init__(self, method, path, query, body):
        paths = description()["paths"]
        matches = [one for one in paths if re.fullmatch(re.sub(r"{.*?}", "[^/]+", one), path)]
        self.path = min(matches, key=lambda one: one.count("{"))
        self._spec = paths[self.path][method.lower()]
        parameters = map(_resolved, self._spec.get("parameters", []))
        schemas = {one["name"]: one["schema"] for one in parameters if one["in"] == "query"}
        for name, value in query.items():
            _validate(int(value) if schemas[name].get("type") == "integer" else value, schemas[name])
        if body is not None:
            schema = self._spec["requestBody"]["content"]["application/json"]["schema"]
            assert body.keys() <= schema["properties"].keys()
            _validate(body, schema)

    def reply(self, status, given):
        """`given`, with the other fields that GitHub always sends."""
        content = _resolved(self._spec["responses"][str(status)]).get("content")
        if not content:
            return given
        schema = content["application/json"]["schema"]
        _validate(whole := _completed(given, schema), schema)
        return whole


def _completed(given, schema):
    schema = _resolved(schema)
    if given is None and schema.get("nullable"):
        return None
    if options := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
        return _completed(given, options[0])
    if isinstance(given, list):
        return [_completed(one, schema["items"]) for one in given]
    if schema.get("type", "object") == "object":
        given, properties = given or {}, schema.get("properties", {})
        return {name: _completed(given.get(name), properties[name]) for name in [*schema.get("required", []), *given]}
    return given if given is not None else schema.get("enum", [_EMPTY[schema["type"]]])[0]
