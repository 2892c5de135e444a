"""A battery hides the nights. But the sunshine that it has no room for shows which way the grid's clamp faces."""

import numpy as np

from wattsplit.core.arrays import Floats, Times, runs_of
from wattsplit.core.span import HOUR_MS, MINUTE_MS
from wattsplit.engine.judge import kinds, sun
from wattsplit.engine.judge.hold import Hold, find_hold
from wattsplit.engine.judge.minutes import REST_MINUTES, Mask, Minutes, at_rest

_LEAST_IMPORT_MINUTES, _LEAST_EXPORT_MINUTES = 60, 15
_LEAST_SHARE_GLIDING, _TIMES_AS_GLIDING, _MOST_SHARE_AT_REST = 0.05, 2, 0.1  # of the import

_LEAST_FLOW_W, _LEAST_SUNNY_MS, _HOURS_WITHOUT_SURPLUS = 100, 8 * HOUR_MS, 10
_DUSK_ROWS, _DUSK_FALLS = 3, (0.9, 0.8)  # each of the last rows is at most such a share of the one before
_LEAST_DUSKS, _LEAST_SHARE_OF_DUSKS = 3, 0.4


def judge_surplus(minutes: Minutes, is_late: bool) -> str | None:
    """REVERSED if the grid is often held, and its import looks like sunshine while its export does not.

    A car that charges in the sun looks so too. So without export to compare, it is only UNEXPLAINED_IMPORT.
    Brief export counts too, unless the battery `is_late` and so causes it.
    """
    if minutes.period_ms > HOUR_MS:
        return None
    hold = find_hold(minutes.mean_w) or Hold.at(0.0, minutes.mean_w)
    if not hold.is_often:
        return None
    mean_w = hold.flows_w(minutes.mean_w)
    if minutes.period_ms > REST_MINUTES * MINUTE_MS:
        rows = slice(None, None, round(minutes.period_ms / MINUTE_MS))
        kind = _by_dusks(minutes.t_ms[rows], mean_w[rows], minutes.period_ms)
    else:
        kind = _by_clouds(minutes.t_ms, mean_w)
    exports = mean_w < -sun.EXPORT_W if is_late else ~hold.minutes & (minutes.mean_w < hold.level_w)
    has_export = np.count_nonzero(exports) >= _LEAST_EXPORT_MINUTES
    return kinds.UNEXPLAINED_IMPORT if kind == kinds.REVERSED and not has_export else kind


def _by_clouds(t_ms: Times, mean_w: Floats) -> str | None:
    imports = mean_w > sun.EXPORT_W
    if imports.sum() < _LEAST_IMPORT_MINUTES or not sun.spares_the_night(t_ms[imports]):
        return None
    of_import, of_export = sun.share_gliding(-mean_w), sun.share_gliding(mean_w)
    if of_import < max(_LEAST_SHARE_GLIDING, of_export):
        return None
    is_sunshine = sun.import_is_sunshine(t_ms, mean_w) and at_rest(mean_w)[imports].mean() < _MOST_SHARE_AT_REST
    return kinds.REVERSED if is_sunshine and of_import > _TIMES_AS_GLIDING * of_export else kinds.MAY_BE_REVERSED


def _by_dusks(t_ms: Times, row_w: Floats, period_ms: float) -> str | None:
    """Coarse rows show no clouds. There sunshine is larger than the loads, and ends by degrees."""
    imports, exports = row_w > _LEAST_FLOW_W, row_w < -_LEAST_FLOW_W
    if imports.sum() * period_ms < _LEAST_SUNNY_MS or not sun.spares_the_night(t_ms[imports], _HOURS_WITHOUT_SURPLUS):
        return None
    if exports.any() and np.median(row_w[imports]) < -np.median(row_w[exports]):
        return None
    of_import, of_export = _end_by_degrees(row_w), _end_by_degrees(-row_w)
    has_dusks = of_import.sum() >= max(_LEAST_DUSKS, _LEAST_SHARE_OF_DUSKS * len(of_import), 2 * of_export.sum())
    return kinds.REVERSED if has_dusks else kinds.MAY_BE_REVERSED


def _end_by_degrees(row_w: Floats) -> Mask:
    """For each flow of some rows, whether it does."""
    firsts, ends = runs_of(row_w > _LEAST_FLOW_W)
    ends = ends[(ends - firsts >= _DUSK_ROWS) & (ends < len(row_w))]
    last_w = row_w[ends[:, None] + np.arange(-_DUSK_ROWS, 0)]
    return np.asarray((last_w[:, 1:] < _DUSK_FALLS * last_w[:, :-1]).all(axis=1))
