"""Turns what a person hands in into a job, or into a decision on one."""
