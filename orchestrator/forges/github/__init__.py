"""Issues and pull requests on GitHub. Only the client uses this package, so no worker needs the user's token."""
