"""Deciding which found loads stand for which sub-meter."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from wattsplit.engine.steps import Steps, all_times
from wattsplit.results.evaluation.metrics import Truth

Labels = dict[str, list[str]]  # for each appliance, the names of its loads


def add_up(loads: Iterable[Steps]) -> Steps:
    loads = list(loads)
    t_ms = all_times([np.empty(0, np.int64), *(load.t_ms for load in loads)])
    return Steps(t_ms, sum((load.at(t_ms, 0.0) for load in loads), np.zeros(len(t_ms))))


def label_from_submeters(loads: Mapping[str, Steps], truths: Mapping[str, Truth]) -> Labels:
    """Each load, surest first, goes to the appliance whose switches it shares, if that raises its F-measure."""
    precisions = {(load, name): truths[name].count_events(loads[load]).precision for load in loads for name in truths}
    labels: Labels = {name: [] for name in truths}
    best, free = dict.fromkeys(truths, 0.0), set(loads)
    for load, name in sorted(filter(precisions.get, precisions), key=lambda pair: -precisions[pair]):
        if load in free:
            f_measure = truths[name].count_events(add_up(loads[key] for key in (*labels[name], load))).f_measure
            if f_measure > best[name]:
                best[name] = f_measure
                labels[name].append(load)
                free.remove(load)
    return labels


def label_by_name(loads: Iterable[str], appliances: Iterable[str]) -> Labels:
    """A load goes to the column of its name, else to that of its name less a final number: `fridge_3` to `Fridge`."""
    labels: Labels = {name: [] for name in appliances}
    columns = {_without_number(_plain(name)): name for name in reversed(labels)} | {
        _plain(name): name for name in labels
    }
    for load in loads:
        if name := columns.get(_plain(load)) or columns.get(_without_number(_plain(load))):
            labels[name].append(load)
    return labels


def _plain(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))


def _without_number(name: str) -> str:
    return re.sub(r"_\d+$", "", name)
