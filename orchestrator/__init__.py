"""Plans, the store, the canvas and git trees. `Client` and what it returns and raises are the public Python API."""

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.client import Client
from tierwork.orchestrator.outputs.details import (
    FleetStatus,
    JobDetails,
    JobEvent,
    JobPage,
    JobSummary,
    ModelCall,
    TranscriptMessage,
    WorkerStatus,
)
from tierwork.orchestrator.outputs.status import JobStatus
from tierwork.orchestrator.store.fleet import QueueState
from tierwork.orchestrator.waiting import Delivery

__all__ = [
    "Client",
    "Delivery",
    "FleetStatus",
    "JobDetails",
    "JobEvent",
    "JobPage",
    "JobStatus",
    "JobSummary",
    "ModelCall",
    "QueueState",
    "TierworkError",
    "TranscriptMessage",
    "WorkerStatus",
]
