"""The tables of integers that extraction makes of each channel. Rows are in time order, and `t_ms` comes first.

Times are Unix milliseconds, and power is in deciwatts, because boards have only 32-bit floats.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Ints = Any  # an array.array, a list, or a numpy array under numba

SAMPLES = 1
MINUTES = 2
MEAN_DELTAS = 3
EIGEN_DELTAS = 4
COUNTERS = 5

COLUMNS = {
    # The readings in and around state transitions. `starts` is 1 where the reading before it was not kept.
    SAMPLES: ("t_ms", "power_dw", "reactive_dvar", "starts"),
    # The slow trace. Data covers `covered_ms` of the minute, the first of it at `offset_ms`.
    MINUTES: (
        "t_ms",
        "offset_ms",
        "covered_ms",
        "readings",
        "import_j",
        "export_j",
        "min_dw",
        "max_dw",
        "reactive_dvar",
    ),
    MEAN_DELTAS: ("t_ms", "delta_dw"),  # SC-M events
    EIGEN_DELTAS: ("t_ms", "delta_dw"),  # SC-EV events
    COUNTERS: ("t_ms", "import_wh", "export_wh"),  # the meter's own registers
}

MINUTE_MS = 60_000
MAX_POWER_W = 10_000_000
