"""A job's facts, as types. Nothing here does I/O."""
