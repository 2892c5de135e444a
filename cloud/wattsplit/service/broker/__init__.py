"""The two brokers, and the service's own connection to them."""
