"""Git trees on their way from a workspace to the workers and back."""
