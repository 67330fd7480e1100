"""The agent loop, its stored conversation, its model calls and its tool calls."""
