"""Proposes a project's setup, checks, environment and packages from its files."""

from tierwork.routing.project.project_commands.proposal import Proposal, propose
from tierwork.routing.project.project_commands.sources import excerpts, sources

__all__ = ["Proposal", "excerpts", "propose", "sources"]
