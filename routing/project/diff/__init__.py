"""Parses a change's diff, and judges its scope, its red flags and its citations."""
