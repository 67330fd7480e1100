"""Reads the documents that `--requirements` names."""
