"""Moves the job's head to work that has passed its gates."""

from contextlib import nullcontext

from tierwork.orchestrator.engine import outcomes
from tierwork.orchestrator.engine.outcomes import Judged, StepResult
from tierwork.workers.review.candidate import Candidate


def land(candidate: Candidate) -> StepResult:
    """If the head has moved since the checks, a clean second merge is accepted as it is."""
    job, tree, review = candidate.job, candidate.repository.tree, candidate.final_review
    tier = review.tier if review else candidate.verdict_tier
    judged = Judged(candidate.commit, list(candidate.changes), candidate.evidence, tier)
    with candidate.context.cache.landing if candidate.merged else nullcontext():
        while True:
            merged = candidate.merged
            if merged and tree(merged.commit) == tree(str(merged.parent)):
                merged = None  # others have made the same change
            undoes_all = bool(merged and not job.starting_merge and tree(merged.commit) == tree(job.start))
            landed = outcomes.accept(candidate.lease, merged, judged, undoes_all=undoes_all)
            if isinstance(landed, StepResult):
                return landed
            assert merged
            if conflict := candidate.merge(str(merged.parent), merged.commit, landed.head):
                return outcomes.conflict(candidate.lease, conflict.paths, conflict.merged)
