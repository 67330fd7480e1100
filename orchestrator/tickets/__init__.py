"""The fleet carries a ticket to a pull request, and looks after that until it is merged or closed."""
