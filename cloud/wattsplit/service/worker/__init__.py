"""Analysis of stored data, as jobs on a queue."""
