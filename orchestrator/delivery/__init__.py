"""Brings a job's result to its user: as a branch, as files, or as a pull request."""
