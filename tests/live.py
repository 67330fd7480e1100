"""`make live`: `doctor --live`, then one small job on the real API. It costs money, so pytest does not collect it."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.config.loading import load_settings
from tierwork.workers.live_check import versions
from tierwork.workers.providers.registry import Providers

BUDGET_USD = 2
TASK = "total() in cart.py ignores each line's quantity. Fix that."
CHECK = "python3 -B -m unittest"
FILES = {
    "cart.py": "def total(lines):\n    return sum(price for price, quantity in lines)\n",
    "test_cart.py": (
        "import unittest\n\nfrom cart import total\n\n\nclass Total(unittest.TestCase):\n"
        "    def test_quantities_count(self):\n        self.assertEqual(total([(2, 3), (5, 1)]), 11)\n"
    ),
}


def main():
    try:
        settings = load_settings()
        Providers(settings).require_credentials()
    except TierworkError as error:
        print(f"Nothing was run. {error}")
        return 0 if error.code == "no-key" else 1
    folder = Path(tempfile.mkdtemp(prefix="tierwork-live-"))
    for name, text in FILES.items():
        (folder / name).write_text(text)
    author = ["-c", "user.name=Tierwork", "-c", "user.email=tierwork@localhost", "-c", "commit.gpgsign=false"]
    for arguments in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Add a cart"]):
        subprocess.run(["git", *arguments], cwd=folder, check=True)

    def tierwork(*arguments):
        return subprocess.run([Path(sys.executable).with_name("tierwork"), *arguments], cwd=folder).returncode

    if tierwork("doctor", "--live"):
        print("The job was not run. To report this, paste the output above.")
        return 1
    print(f"\nRunning one job in {folder}, for at most ${BUDGET_USD}.", flush=True)
    limits = ["--budget", str(BUDGET_USD), "--set", "deadline=900", "--set", "protected=test_cart.py"]
    if tierwork("run", TASK, "--check", CHECK, "--unattended", *limits):
        print(f"To report this, paste the output above, that of `tierwork log JOB`, and: {versions(settings.provider)}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
