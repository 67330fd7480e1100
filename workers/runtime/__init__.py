"""What a step works with: its lease, the worker's shared services, and checkouts."""
