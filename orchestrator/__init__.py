"""Plans, the store, the canvas and git trees. `Client` and what it returns and raises are the public Python API."""

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.client import Client
from tierwork.orchestrator.delivery.waiting import Delivery
from tierwork.orchestrator.reports.details import (
    FleetStatus,
    JobDetails,
    JobEvent,
    JobPage,
    JobSummary,
    ModelCall,
    TranscriptMessage,
    WorkerStatus,
)
from tierwork.orchestrator.reports.status import JobStatus
from tierwork.orchestrator.store.fleet import QueueState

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
