"""The code hosts that tickets come from and pull requests go to."""
