"""Tierwork beside its peers. `make benchmarks` runs it all, and docs/reference/benchmarks.md has the method."""
