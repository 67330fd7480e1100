"""Where replies come from: the Messages API, or a recording."""
