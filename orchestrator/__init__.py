"""Plans, the store, the canvas and git trees. `Client` and what it returns and raises are the public Python API."""

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.client import Client
from tierwork.orchestrator.outputs.details import FleetStatus, JobDetails, JobEvent, JobSummary, TranscriptMessage
from tierwork.orchestrator.outputs.status import JobStatus

__all__ = [
    "Client",
    "FleetStatus",
    "JobDetails",
    "JobEvent",
    "JobStatus",
    "JobSummary",
    "TierworkError",
    "TranscriptMessage",
]
