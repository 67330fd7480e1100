"""The `tierwork` command: parse, call, print."""

import gc

# Imports and transactions make many objects and few cycles, so collecting at the default of 700 wastes time.
gc.set_threshold(50_000)
