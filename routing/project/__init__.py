"""Reads a project: its kinds of file, its commands, its diffs and what its checks print."""
