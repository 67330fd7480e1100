"""For operators: Flower, metrics, clean-up and the first settings files."""
