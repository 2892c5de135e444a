"""Homes with known truth, for the demo, the tests, load tests and training the engine."""

from wattsplit.simulate.home import SimulatedHome, simulate_home

DEMO_SEED = 1
DEMO_TYPES = ("fridge", "kettle", "microwave", "dishwasher", "washing_machine", "oven", "ev_charger", "light", "screen")

__all__ = ["DEMO_SEED", "DEMO_TYPES", "SimulatedHome", "simulate_home"]
