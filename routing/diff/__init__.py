"""Pure judgements of a change: its scope, its red flags and its citations."""
