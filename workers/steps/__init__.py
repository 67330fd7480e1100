"""What each Celery task does: plan, preflight, execute, review and the final checks."""
