"""The kinds of `Fault`. Stored verdicts hold these names."""

REVERSED = "reversed"  # import reads as export: the sign is turned round
MAY_BE_REVERSED = "may_be_reversed"  # weak signs of that, which count only beside a day that has it
TURNING = "turning"  # the sign turned somewhere in here: left out
MIXED_SIGNS = "mixed_signs"  # some loads count backwards, as when a reversed phase is in the total: left out
MAY_BE_MIXED = "may_be_mixed"  # weak signs of that: nothing is left out, unless a day beside it turns out to have them
UNSIGNED_SOLAR = "unsigned_solar"  # export reads as import in these hours: left out
MAY_BE_UNSIGNED = "may_be_unsigned"  # weak signs of that, which count only beside a day that has it
UNEXPLAINED_EXPORT = "unexplained_export"  # only told, because nothing shows how to mend it
UNEXPLAINED_IMPORT = "unexplained_import"  # behind a battery, it looks like sunshine: only told
ONLY_EXPORT = "only_export"  # for a week, in rows too long to show the nights: only told
FROZEN = "frozen"  # the reading stays at `size` watts: left out
STILL = "still"  # `size` watts for days, as from a steady load: only told, until later readings show it to be false
TOO_SMALL = "too_small"  # kW are sent as if they were W: left out
MAY_BE_SMALL = "may_be_small"  # a phase is nearly idle, or in kW: only told, until later readings show which
TOO_LARGE = "too_large"  # W are sent as if they were kW: left out
DROPOUT = "dropout"  # the reading is about 0 W for too long to replace: left out
CAUGHT_UP = "caught_up"  # a counter stood still and then jumped: replaced by its mean of `size` watts
COUNTER_STEPS = "counter_steps"  # power comes from a counter that moves by `size` Wh: smoothed
ERROR_CODE = "error_code"  # some readings in here are the code `size`: replaced, or left out if they last

OF_SIGN = (REVERSED, MIXED_SIGNS, UNSIGNED_SOLAR, UNEXPLAINED_EXPORT, UNEXPLAINED_IMPORT, ONLY_EXPORT)
WRONG_UNIT = (TOO_SMALL, TOO_LARGE)
STUCK = (FROZEN, DROPOUT)
UNTOLD = (MAY_BE_REVERSED, MAY_BE_MIXED, MAY_BE_UNSIGNED)
# What a fault becomes if that is found on the next day.
MAY_TURN_OUT = {
    MAY_BE_REVERSED: (REVERSED,),
    UNEXPLAINED_IMPORT: (REVERSED,),
    STILL: STUCK,
    MAY_BE_MIXED: (MIXED_SIGNS,),
    MAY_BE_UNSIGNED: (UNSIGNED_SOLAR,),
    MAY_BE_SMALL: (TOO_SMALL,),
}
EXPLAINS = {REVERSED: UNEXPLAINED_EXPORT}  # a day that turns out to have the first no longer has the second

# These have one fault a day, from the first of its `readings` to the last. Mending finds each of them again.
SPIKES = "spikes"  # above `size` watts: replaced, or left out if they last
LONE_SPIKES = "lone_spikes"  # a reading or two, over `size` watts from their neighbours: replaced
FALSE_ZEROS = "false_zeros"  # replaced
FLIPS = "flips"  # a reading or two with the wrong sign, which is that of `size`: replaced
STALLS = "stalls"  # a counter is briefly late: evened out
