"""Every appliance's power in one table."""

import numpy as np
import polars as pl

from wattsplit.core.span import Span
from wattsplit.engine.steps import all_times
from wattsplit.results.history import History


def series_table(history: History, span: Span) -> pl.DataFrame:
    """`t` in Unix seconds, and each appliance's watts under `<type>_<id>`. A row holds until the next."""
    power = history.appliance_power(span)
    t_ms = all_times(
        [np.array([span.start_ms] if span.length_ms else [], np.int64), *(steps.t_ms for steps in power.values())]
    )
    columns = {
        f"{history.roster.appliances[key].type}_{key}": steps.at(t_ms, 0.0).astype(np.float32)
        for key, steps in power.items()
    }
    return pl.DataFrame({"t": t_ms / 1000, **columns})
