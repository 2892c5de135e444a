"""What each appliance uses, from one whole-house meter. `disaggregate` is the Python API."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from wattsplit.core.errors import InputError
from wattsplit_shared import VERSION as __version__

if TYPE_CHECKING:
    from wattsplit.engine.settings import Correction, Device
    from wattsplit.results.analysis import Analysis

__all__ = ["InputError", "__version__", "disaggregate"]


def disaggregate(
    t: Any,
    power_w: Any = None,
    *,
    method: str = "auto",
    timezone: str = "UTC",
    reactive_var: Any = None,
    solar_w: Any = None,
    parameters: Mapping[str, float] | None = None,
    devices: Iterable["Device"] = (),
    corrections: Iterable["Correction"] = (),
) -> "Analysis":
    """Find the appliances in a home's readings, as `wattsplit analyze` does for a file.

    Give times (Unix seconds or datetimes) and the grid's watts, or a pandas Series of watts indexed by time.
    Times without a zone are in `timezone`. Raises InputError for input that cannot be used.

    >>> result = wattsplit.disaggregate(t, watts, timezone="Europe/London")
    >>> result.summary().appliances[0].name, result.series()
    """
    # Imported here, so that the command line starts without numpy.
    from threadpoolctl import threadpool_limits

    from wattsplit.core.timezones import check_timezone
    from wattsplit.engine.methods import load_method
    from wattsplit.engine.settings import Settings
    from wattsplit.engine.tuning import extract_for
    from wattsplit.files import from_arrays
    from wattsplit.results.analysis import Analysis

    if power_w is None:
        if not hasattr(t, "index") or callable(t.index) or getattr(t, "ndim", 1) != 1:
            raise InputError("give times and watts, or a pandas Series of watts indexed by time")
        t, power_w = t.index, t
    settings = Settings(method, check_timezone(timezone), dict(parameters or {}), tuple(devices), tuple(corrections))
    load_method(settings)
    log = from_arrays(t, power_w, reactive_var=reactive_var, solar_w=solar_w, timezone=timezone)
    with threadpool_limits(1, "blas"):  # on matrices this small, more threads only spin
        return Analysis(extract_for(log.series, settings), settings)
