"""The running service. Its settings, keys and connections are here, and each of its jobs has a package below."""
