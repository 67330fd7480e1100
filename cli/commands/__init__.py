"""One module for each group of commands on the help page."""
