"""What electricity costs a household, quarter of an hour by quarter of an hour. See docs/report.md."""

from wattsplit.results.tariffs.model import Band, Prices, Tariff, Tier
from wattsplit.results.tariffs.pricing import Rates, Tariffs

__all__ = ["Band", "Prices", "Rates", "Tariff", "Tariffs", "Tier"]
