"""A simulated car charger."""

import numpy as np

from wattsplit.simulate.circumstances import HOUR_S, MINUTE_S
from wattsplit.simulate.parts import DAYTIME, Profile, Uses, Workshop

# A socket's or a wall box's current times the voltage, or the limit of the car's own charger.
_RATINGS_W = {
    120: (1400, 1400, 3300, 3300, 3800, 5800, 6600, 7200, 7700, 9600, 11_500),
    230: (1850, 2300, 2900, 3600, 3600, 6600, 7200, 7200, 7200, 11_000, 11_000),
}


def ev_charger(shop: Workshop) -> Uses:
    watts = shop.around(shop.rng.choice(_RATINGS_W[120 if shop.low_voltage else 230]), 0.03)
    usual_j, ramp_s = shop.between(4.5, 30) * 3.6e6, shop.between(2, 60)
    taper_s, taper_depth = shop.between(4, 60) * MINUTE_S * shop.chance(0.65), shop.between(0.7, 2.5)
    creep, pauses = shop.rng.uniform(0, 0.04), shop.chance(0.15)

    def charge() -> Profile:
        t_s = np.arange(int(np.clip(shop.around(usual_j, 0.5) / watts, 0.4 * HOUR_S, 14 * HOUR_S)))
        profile = watts * np.minimum((t_s + 1) / ramp_s, 1) * (1 + creep * t_s / len(t_s))
        profile *= 1 + 0.004 * shop.wander(len(t_s), 300)
        if taper_s and shop.chance(0.75):  # the battery is nearly full
            profile = np.concatenate([profile, profile[-1] * np.exp(-taper_depth * np.arange(int(taper_s)) / taper_s)])
        return shop.interrupted(profile, shop.count(0, 3) * pauses, 600)

    per_day = min(shop.between(0.2, 1.3), 8 * HOUR_S * watts / usual_j)
    if shop.chance(0.4):
        nights = shop.daily(shop.rng.uniform(22, 27), charge)
        return (use for night, use in enumerate(nights) if night == 1 or shop.chance(per_day))
    return shop.uses(per_day, ((18.5, 3.0), (21.5, 2.0), DAYTIME[1]), charge)
