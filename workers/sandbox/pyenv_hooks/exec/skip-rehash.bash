# After `pip install`, pyenv rewrites its shims, and fails the command if they are read-only.
# This puts a `pyenv-rehash` that does nothing ahead of the real one.
PATH="${BASH_SOURCE[0]%/*}:$PATH"
