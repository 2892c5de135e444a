"""What an operator does to an installation: enrolling, backing up and restoring."""
