"""The JSON API. Each route answers with what its command prints."""

from fastapi import APIRouter

from tierwork.orchestrator import JobStatus
from tierwork.server.access import SignedIn

router = APIRouter(prefix="/api")


@router.get("/jobs/{job}")
def status(client: SignedIn, job: str) -> JobStatus:
    return client.status(job)
