"""The long-running processes that `serve` and `demo` start."""
