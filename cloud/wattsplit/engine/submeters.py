"""Sub-metered circuits are appliances that need no finding."""

from dataclasses import replace

import numpy as np

from wattsplit.core.recording import Rows
from wattsplit.core.span import MINUTE_MS
from wattsplit.engine.accounting import as_pieces
from wattsplit.engine.mains import Mains
from wattsplit.engine.model import Appliance, HomeModel
from wattsplit.engine.steps import Steps
from wattsplit.engine.usage import PIECE, RUN, make_rows
from wattsplit_shared.channel import SUBMETER

_RUNNING_W = 20
_PAUSE_MS = 5 * MINUTE_MS


def list_submeters(mains: Mains, model: HomeModel) -> HomeModel:
    """Give each sub-meter an appliance, and restore those that the method left out of its own list."""
    ids, next_id = dict(model.submeter_ids), model.next_id
    for label in mains.steps_of(SUBMETER):
        if label not in ids:
            ids[label], next_id = next_id, next_id + 1
    found = [appliance for appliance in model.appliances if appliance.id not in ids.values()]
    metered = [
        Appliance(key, label.partition(":")[2] or "Sub-meter", confidence=1.0, reason="It has a meter of its own.")
        for label, key in ids.items()
    ]
    return replace(model, appliances=(*found, *metered), submeter_ids=ids, next_id=next_id)


def submeter_loads(mains: Mains, model: HomeModel) -> tuple[Rows, Rows]:
    runs, pieces = [np.empty(0, RUN)], [np.empty(0, PIECE)]
    for label, steps in mains.steps_of(SUBMETER).items():
        if label in model.submeter_ids:
            key = model.submeter_ids[label]
            pieces.append(as_pieces(key, Steps(steps.t_ms, np.nan_to_num(steps.watts))))
            on = pieces[-1][pieces[-1]["watts"] > _RUNNING_W]
            firsts = np.flatnonzero(on["start_ms"] - np.append(0, on["end_ms"][:-1]) > _PAUSE_MS)
            end_ms, watts = (np.maximum.reduceat(on[column], firsts) for column in ("end_ms", "watts"))
            runs.append(make_rows(RUN, key, on["start_ms"][firsts], end_ms, watts))
    return np.concatenate(runs), np.concatenate(pieces)
