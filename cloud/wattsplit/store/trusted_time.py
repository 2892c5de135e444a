"""A time to delete by. It keeps pace with the clock, but follows a jump ahead only once that has lasted a day.

A clock that jumped cannot be told from a service that was switched off, so both are treated alike.
"""

import logging

from sqlalchemy import Connection, func, select

from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS
from wattsplit.store import backlog, properties, schema
from wattsplit.store.database import moment

log = logging.getLogger(__name__)

_LONGEST_STEP_MS = 10 * MINUTE_MS  # between two looks at a clock that runs steadily
_PROBATION_MS = DAY_MS
_LOGGED_STEP_MS = HOUR_MS


def advance(db: Connection, now_ms: int) -> int:
    """Note what the clock says, and return the time to trust. Workers call it about once a minute."""
    state = properties.get(db, properties.TRUSTED_TIME) or [_latest_stored_ms(db) or now_ms] * 3 + [0]
    # `claimed_ms` is the time that is on probation, and `waited_ms` how long the service has run since it began.
    seen_ms, trusted_ms, claimed_ms, waited_ms = state
    step_ms = now_ms - seen_ms
    passed_ms = step_ms if 0 <= step_ms <= _LONGEST_STEP_MS else 0
    trusted_ms, claimed_ms = (min(now_ms, t_ms + passed_ms) for t_ms in (trusted_ms, claimed_ms))
    waited_ms += passed_ms
    if waited_ms >= _PROBATION_MS:
        trusted_ms = claimed_ms
    if claimed_ms <= trusted_ms:
        claimed_ms, waited_ms = now_ms, 0
    properties.put(db, properties.TRUSTED_TIME, [now_ms, trusted_ms, claimed_ms, waited_ms])

    times = [f"{moment(t_ms):%Y-%m-%d %H:%M}" for t_ms in (seen_ms, now_ms)]
    if step_ms < -_LONGEST_STEP_MS:
        log.warning("the clock went back from %s to %s UTC", *times)
        backlog.end_waits(db)
    elif step_ms > _LOGGED_STEP_MS:
        log.warning("the clock jumped, or the service was off, from %s to %s UTC: retention waits a day for it", *times)
    return trusted_ms


def _latest_stored_ms(db: Connection) -> int:
    """When the service last stored something, for a database that has no trusted time yet."""
    columns = (schema.households.c.created_ms, schema.sources.c.created_ms, schema.agents.c.batch_ms)
    return max(db.scalar(select(func.max(column))) or 0 for column in columns)
