"""Moves jobs and subtasks from state to state. Nothing else writes a state."""
