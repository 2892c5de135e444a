"""The three ways in which a track is changed. Each gives a new track, whose tables agree with one another."""

import numpy as np

from wattsplit.core.arrays import Times
from wattsplit.core.recording import Rows, Track, as_rows
from wattsplit.core.span import MINUTE_MS
from wattsplit.engine.judge.minutes import Mask, inside, minute_of
from wattsplit.engine.steps import Steps, all_times, rebuild, typical_period_ms
from wattsplit_shared.tables import COUNTERS, EIGEN_DELTAS, MEAN_DELTAS, MINUTES, SAMPLES
from wattsplit_shared.transitions import THRESHOLD_DW, margin_for

_NEGATED_COLUMNS = ("power_dw", "reactive_dvar", "delta_dw", "min_dw", "max_dw")
_SWAPPED_COLUMNS = (("import_j", "export_j"), ("min_dw", "max_dw"))


def power_of_track(track: Track) -> Steps:
    return rebuild(track, typical_period_ms(track))


def turned_round(track: Track, start_ms: Times, end_ms: Times) -> Track:
    """With the other sign in these whole minutes. The meter's own counters stay."""
    tables = dict(track.tables)
    for table in tables.keys() - {COUNTERS}:
        rows = tables[table] = track[table].copy()
        chosen, columns = inside(rows["t_ms"], start_ms, end_ms), rows.dtype.names or ()
        for column in set(_NEGATED_COLUMNS).intersection(columns):
            rows[column][chosen] *= -1
        for one, other in _SWAPPED_COLUMNS if table == MINUTES else ():
            rows[one][chosen], rows[other][chosen] = rows[other][chosen], rows[one][chosen]
    return Track(track.channel, tables)


def left_out(track: Track, start_ms: Times, end_ms: Times) -> Track:
    """With a gap in place of these whole minutes."""
    tables = {table: _only(rows, ~inside(rows["t_ms"], start_ms, end_ms)) for table, rows in track.tables.items()}
    return Track(track.channel, tables)


def replaced(track: Track, truth: Steps) -> Track:
    """With the power of `truth` wherever that is not NaN."""
    power = power_of_track(track)
    t_ms = all_times([power.t_ms, truth.t_ms])
    return shifted(track, Steps(t_ms, truth.at(t_ms) - power.at(t_ms)), power)


def shifted(track: Track, change: Steps, power: Steps | None = None) -> Track:
    """With `change` added wherever that is not NaN. `power` is the track's own, if it is at hand."""
    power = power or power_of_track(track)
    if change.t_ms is not power.t_ms:
        t_ms = all_times([power.t_ms, change.t_ms])
        power, change = Steps(t_ms, power.at(t_ms)), Steps(t_ms, change.at(t_ms))
    t_ms, change_w = power.t_ms, np.nan_to_num(change.watts)
    watts = power.watts + change_w
    touched_ms = all_times([minute_of(t_ms[(change_w != 0) & ~np.isnan(watts)])])
    if not len(touched_ms):
        return track
    samples = track[SAMPLES].copy()
    samples["power_dw"] += np.rint(10 * np.nan_to_num(change.at(samples["t_ms"]))).astype(np.int64)
    # A minute further, for the switch back from a false reading at the end of a minute.
    redone_ms = (touched_ms, touched_ms + 2 * MINUTE_MS)
    changes_dw = np.diff(samples["power_dw"], prepend=samples["power_dw"][:1])
    switches = (np.abs(changes_dw) >= THRESHOLD_DW) & (samples["starts"] == 0)
    redone = inside(samples["t_ms"], *redone_ms)
    tables = {**track.tables, MINUTES: _minutes_from(Steps(t_ms, watts), track[MINUTES], touched_ms)}
    tables[SAMPLES] = _only(samples, ~redone | _near(switches, margin_for(typical_period_ms(track))))
    deltas = np.column_stack([column[switches & redone] for column in (samples["t_ms"], changes_dw)])
    for table in tables.keys() & {MEAN_DELTAS, EIGEN_DELTAS}:
        rows = np.append(track[table][~inside(track[table]["t_ms"], *redone_ms)], as_rows(table, deltas))
        tables[table] = rows[np.argsort(rows["t_ms"], kind="stable")]
    return Track(track.channel, tables)


def _minutes_from(power: Steps, minutes: Rows, touched_ms: Times) -> Rows:
    """The touched minutes' energy and range, worked out again. `power` has a step at the start of each minute."""
    minutes, rows = minutes.copy(), np.searchsorted(minutes["t_ms"], touched_ms)
    for column, sign in (("import_j", 1), ("export_j", -1)):
        one_way = Steps(power.t_ms, np.maximum(sign * power.watts, 0.0))
        minutes[column][rows] = np.rint(one_way.joules(touched_ms, touched_ms + MINUTE_MS))
    bounds = np.searchsorted(power.t_ms, np.column_stack([touched_ms, touched_ms + MINUTE_MS]).ravel())
    for column, extreme in (("min_dw", np.fmin), ("max_dw", np.fmax)):
        minutes[column][rows] = np.rint(10 * extreme.reduceat(np.append(power.watts, np.nan), bounds)[::2])
    return minutes


def _near(switches: Mask, margin: int) -> Mask:
    """The readings that the extractor keeps around these."""
    before = np.append(0, np.cumsum(switches))
    rows = np.arange(len(switches))
    return before[np.minimum(rows + margin + 1, len(switches))] > before[np.maximum(rows - margin, 0)]


def _only(rows: Rows, kept: Mask) -> Rows:
    chosen = rows[kept]
    if "starts" in (rows.dtype.names or ()):
        chosen["starts"] |= ~np.append(True, kept[:-1])[: len(kept)][kept]
    return chosen
