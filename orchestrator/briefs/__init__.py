"""What agents are told, and how that is fitted into a size limit."""
