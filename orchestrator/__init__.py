"""Plans, the store, the canvas and git trees. `Client` and what it returns and raises are the public Python API."""

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.client import Client
from tierwork.orchestrator.delivery.waiting import Delivery
from tierwork.orchestrator.model.request import MAX_TASK_CHARS
from tierwork.orchestrator.model.states import JOB_ENDED, JOB_MOVING, JobState
from tierwork.orchestrator.model.ticket import TICKET_ACTIVE, TicketState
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
from tierwork.orchestrator.reports.spend import Period
from tierwork.orchestrator.reports.status import JobStatus
from tierwork.orchestrator.reports.tickets import MergeRecord, TicketStatus
from tierwork.orchestrator.store.fleet import QueueState
from tierwork.orchestrator.store.tables import Receipt
from tierwork.orchestrator.store.ticket_list import Outcome, RepositoryStatus

__all__ = [
    "JOB_ENDED",
    "JOB_MOVING",
    "MAX_TASK_CHARS",
    "TICKET_ACTIVE",
    "Client",
    "Delivery",
    "FleetStatus",
    "JobDetails",
    "JobEvent",
    "JobPage",
    "JobState",
    "JobStatus",
    "JobSummary",
    "MergeRecord",
    "ModelCall",
    "Outcome",
    "Period",
    "QueueState",
    "Receipt",
    "RepositoryStatus",
    "TicketState",
    "TicketStatus",
    "TierworkError",
    "TranscriptMessage",
    "WorkerStatus",
]
