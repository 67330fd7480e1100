"""Plans, the store, the canvas and git trees. `Client` and what it returns and raises are the public Python API."""

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.client import Client
from tierwork.orchestrator.outputs.status import JobStatus

__all__ = ["Client", "JobStatus", "TierworkError"]
