from datetime import datetime

import numpy as np
import pytest

from wattsplit.core.clock import Clock
from wattsplit.core.errors import InputError
from wattsplit.core.span import MINUTE_MS, QUARTER_MS
from wattsplit.results.tariffs.price_lists import make_prices, read_prices

CLOCK = Clock("Europe/Amsterdam")
NOON_MS = CLOCK.to_ms(datetime(2026, 1, 20, 12))


@pytest.mark.parametrize(
    "text",
    [
        "start,price\n2026-01-20T11:00:00Z,0.25\n2026-01-20T12:00:00Z,-0.01\n",
        "Valid To,Valid From,Price (p/kWh)\n2026-01-20 14:00,2026-01-20 13:00,-1\n2026-01-20 13:00,2026-01-20 12:00,25",
        "Day-ahead prices\n\nDatum;Prijs (EUR/MWh)\n20-01-2026 12:00;250,0\n\n20-01-2026 13:00;-10,0\n",
        "Date,Time,Price\n20/01/2026,12:00,0.25\n20/01/2026,13:00,-0.01\n",
    ],
)
def test_price_lists_as_people_save_them(text):
    prices = read_prices(text.encode(), CLOCK)
    np.testing.assert_array_equal(prices.t_ms, NOON_MS + QUARTER_MS * np.arange(8))
    np.testing.assert_array_equal(prices.price, [0.25] * 4 + [-0.01] * 4)


def test_a_list_may_change_its_pace_and_a_missing_price_is_not_filled_in():
    prices = make_prices(NOON_MS + MINUTE_MS * np.array([0, 60, 75, 105, 120]), np.arange(5.0), CLOCK)
    minutes = ((prices.t_ms - NOON_MS) // MINUTE_MS).tolist()
    assert dict(zip(minutes, prices.price, strict=True)) == {0: 0, 15: 0, 30: 0, 45: 0, 60: 1, 75: 2, 105: 3, 120: 4}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("start,price\n2026-01-20 12:07,1\n", "quarter of an hour"),
        ("start,price\n2026-01-20 12:00,1\n2026-01-20 12:00,2\n", "two different prices"),
        ("start,price\n2026-01-20 12:00,1\n2026-01-20 13:00,soon\n", "13:00 is 'soon', not a number"),
        ("start,buy price,sell price\n2026-01-20 12:00,1,2\n", "one of prices"),
    ],
)
def test_a_doubtful_list_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read_prices(text.encode(), CLOCK)
