"""The default method's entry points."""

from dataclasses import replace

import numpy as np

from wattsplit.engine.mains import Mains
from wattsplit.engine.model import Appliance, HomeModel, State, unknown_name
from wattsplit.engine.settings import Settings
from wattsplit.engine.usage import PIECE, RUN, make_rows
from wattsplit.errors import InputError
from wattsplit.recording import Rows
from wattsplit.span import HOUR_MS

LEARNING_DAYS = 28
CONTEXT_MS = 12 * HOUR_MS


def check(settings: Settings) -> None:
    if settings.parameters or settings.devices:
        raise InputError("the method auto takes no parameters and no declared devices")


def _pairs(mains: Mains) -> Rows:
    readings = mains.transitions
    change_w = np.diff(readings.watts, prepend=0.0) * ~readings.starts
    waiting: list[int] = []
    pairs = []
    for i in np.flatnonzero(np.abs(change_w) > 50):
        if change_w[i] > 0:
            waiting = [*waiting[-8:], i]
        elif fits := [j for j in waiting if abs(change_w[j] + change_w[i]) < 0.15 * change_w[j]]:
            waiting.remove(fits[-1])
            pairs.append((round(2 * np.log(-change_w[i])), readings.t_ms[fits[-1]], readings.t_ms[i], -change_w[i]))
    return np.array(pairs, PIECE)


def learn(mains: Mains, model: HomeModel, settings: Settings) -> HomeModel:
    known = {appliance.id: appliance for appliance in model.appliances}
    for key in np.unique(_pairs(mains)["appliance_id"]).tolist():
        watts = float(np.exp(key / 2))
        known[key] = Appliance(key, unknown_name(watts), states=(State(watts, 600, 5),))
    return replace(model, appliances=tuple(known.values()), next_id=max(model.next_id, 100))


def assign(mains: Mains, model: HomeModel, settings: Settings) -> tuple[Rows, Rows]:
    pieces = _pairs(mains)
    return make_rows(RUN, *(pieces[name] for name in PIECE.names or ())), pieces
