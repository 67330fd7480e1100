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
from tierwork.orchestrator.reports.tickets import MergeRecord, TicketStatus
from tierwork.orchestrator.store.fleet import QueueState
from tierwork.orchestrator.store.ticket_list import Outcome, RepositoryStatus

__all__ = [
    "Client",
    "Delivery",
    "FleetStatus",
    "JobDetails",
    "JobEvent",
    "JobPage",
    "JobStatus",
    "JobSummary",
    "MergeRecord",
    "ModelCall",
    "Outcome",
    "QueueState",
    "RepositoryStatus",
    "TicketStatus",
    "TierworkError",
    "TranscriptMessage",
    "WorkerStatus",
]
