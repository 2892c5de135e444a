"""One module for each subcommand, imported only to run it."""
