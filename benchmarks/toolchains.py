"""The job that is run on a real project: its commands, and the files that each of four subtasks writes."""

from dataclasses import dataclass
from typing import Any

SUBTASKS = 4


@dataclass(frozen=True)
class Toolchain:
    """In `check` and `files`, NUMBER stands for the subtask's number."""

    name: str
    setup: str
    suite: str | None
    check: str
    files: dict[str, str]

    def check_of(self, number: int) -> str:
        return self.check.replace("NUMBER", str(number))

    def files_of(self, number: int) -> dict[str, str]:
        return {
            path.replace("NUMBER", str(number)): text.replace("NUMBER", str(number))
            for path, text in self.files.items()
        }

    def plan(self) -> dict[str, Any]:
        subtasks = [
            {
                "id": f"{self.name}-{number}",
                "brief": f"Add a function that returns a command named sample{number}, with a test.",
                "outputs": list(self.files_of(number)),
                "checks": [self.check_of(number)],
            }
            for number in range(SUBTASKS)
        ]
        checks = [self.suite] if self.suite else []
        return {"goal": "Add sample commands", "setup": self.setup, "checks": checks, "subtasks": subtasks}


NPM = Toolchain(
    "npm",
    setup="npm ci",
    suite="node --test",
    check="node --test tests/sampleNUMBER.test.js",
    files={
        "lib/sampleNUMBER.js": (
            "import { Command } from './command.js';\n\nexport const sample = () => new Command('sampleNUMBER');\n"
        ),
        "tests/sampleNUMBER.test.js": (
            "import assert from 'node:assert/strict';\n"
            "import { test } from 'node:test';\n"
            "import { sample } from '../lib/sampleNUMBER.js';\n\n"
            "test('the sample has its name', () => assert.equal(sample().name(), 'sampleNUMBER'));\n"
        ),
    },
)
UV = Toolchain(
    "uv",
    setup="uv sync --frozen",
    suite="uv run --no-sync pytest -q",
    check="uv run --no-sync pytest -q tests/test_sampleNUMBER.py",
    files={
        "src/click/sampleNUMBER.py": (
            'from .core import Command\n\n\ndef sample():\n    return Command("sampleNUMBER")\n'
        ),
        "tests/test_sampleNUMBER.py": (
            'from click.sampleNUMBER import sample\n\n\ndef test_name():\n    assert sample().name == "sampleNUMBER"\n'
        ),
    },
)
DJANGO = Toolchain(
    "django",
    setup="uv sync",
    suite="uv run --no-sync python -m django test --settings=settings",
    check="uv run --no-sync python -m django test --settings=settings shop.test_sampleNUMBER",
    files={
        "shop/sampleNUMBER.py": (
            "from shop.models import Order\n\n\ndef large():\n    return Order.objects.filter(total__gt=NUMBER)\n"
        ),
        "shop/test_sampleNUMBER.py": (
            "from django.test import TestCase\n\nfrom shop.sampleNUMBER import large\n\n\n"
            "class Large(TestCase):\n    def test_none(self):\n        self.assertEqual(large().count(), 0)\n"
        ),
    },
)


def files_of(subtask: str) -> dict[str, str]:
    """What the scripted agent of this subtask writes; nothing if it is not from one of these plans."""
    name, _, number = subtask.partition("-")
    return next((one.files_of(int(number)) for one in (NPM, UV, DJANGO) if one.name == name), {})
