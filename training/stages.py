"""The stages of training, in order. Each learns from what the networks of the earlier ones really give."""

import os
import pickle
import re
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from training import load_labels
from training.burst_labels import LabelledTimeline
from training.examples import Examples
from training.homes import simulated_home
from training.known import KnownHome
from training.pair_labels import pair_examples
from training.perceptron import Recipe, fit, loss_of
from training.real import find_homes, read_home, real_example
from training.sequence import Learner
from wattsplit.core.errors import InputError
from wattsplit.engine.auto.bursts import Bursts
from wattsplit.engine.auto.candidates import find_candidates
from wattsplit.engine.auto.classes import CLASSES, LOAD_CLASSES
from wattsplit.engine.auto.detection import Detection, detect
from wattsplit.engine.auto.electrical import Electrical
from wattsplit.engine.auto.network import Networks
from wattsplit.engine.auto.pairing import PASSES, find_bursts, pair_in_passes

T = TypeVar("T")

# The lengths of the homes, in days. The sequence network needs many homes, and the later networks long ones.
_PAIR_DAYS = (1, 2, 3, 4, 7, 12, 24)
_SEQUENCE_DAYS = (1, 2, 2, 3, 3, 3, 3, 4, 4, 5, 7, 14)
_LOAD_DAYS = (1, 2, 3, 5, 7, 7, 10, 14, 14, 21, 28)
_SEQUENCE_SEED, _LOAD_SEED, _REAL_SEED = 1_000_000, 2_500_000, 3_000_000
_STRETCH = 0.2  # of every third home that names are calibrated on: it lies outside the sequence network's ranges
_HELD_OUT_SHARE = 0.05
_HOMES_IN_BLOCK = 100
_DETECTIONS = "detections"  # a folder of the work, which holds only for the networks that made it
_SEQUENCE_BLOCKS = 160
_MOST_CANDIDATES = 5000


@dataclass(frozen=True)
class Plan:
    work: Path  # simulated homes are kept here, and used again
    traces: Path | None = None
    homes: Path | None = None
    hold_out: str = ""
    effort: float = 1.0
    jobs: int | None = None

    def scaled(self, count: int, least: int = 2) -> int:
        return max(round(count * self.effort), least)

    def map(self, work: Callable[..., T], *inputs: Iterable[object]) -> list[T]:
        if self.jobs == 1:
            return list(map(work, *inputs))
        with ProcessPoolExecutor(self.jobs) as pool:
            return list(pool.map(work, *inputs))

    def kept(self, name: str, make: Callable[[], T]) -> T:
        path = self.work / f"{name}.pk"
        if path.exists():
            return pickle.loads(path.read_bytes())
        path.parent.mkdir(parents=True, exist_ok=True)
        made, unfinished = make(), path.with_suffix(f".{os.getpid()}")
        unfinished.write_bytes(pickle.dumps(made, pickle.HIGHEST_PROTOCOL))
        unfinished.rename(path)
        return made


@dataclass(frozen=True)
class Course:
    """How one perceptron is trained."""

    network: str
    outputs: tuple[str, ...]
    homes: int
    per_home: int
    recipe: Recipe


PAIR_COURSES = (
    Course("pair", ("paired",), 60, 3000, Recipe((32,), 1500)),  # a rough one, to show the next the later passes
    Course("pair", ("paired",), 500, 3000, Recipe((64, 32), 20_000)),
    Course("pair_in_context", ("paired",), 600, 3000, Recipe((96, 48), 24_000)),
)
LOAD_COURSES = (
    Course("burst_in_home", CLASSES, 1600, 400, Recipe((96, 64), 7000, dropout=0.03, decay=0.2)),
    Course("remainder", ("share",), 1600, 500, Recipe((48, 24), 6000, towards_median=2)),
    Course("same_load", ("same",), 1600, 400, Recipe((64, 32), 6000, decay=0.2)),
    Course("load", LOAD_CLASSES, 1600, 100, Recipe((96, 48), 2500, dropout=0.1, decay=0.6)),
)


def _teach(course: Course, examples: Callable[[int], Examples | None], plan: Plan, networks: Networks) -> None:
    parts = [part for part in plan.map(examples, range(plan.scaled(course.homes))) if part]
    held = max(round(_HELD_OUT_SHARE * len(parts)), 1)
    recipe = replace(course.recipe, steps=plan.scaled(course.recipe.steps))
    networks[course.network] = fit(Examples.join(parts[held:]), course.outputs, recipe)
    found, constant = loss_of(networks[course.network], Examples.join(parts[:held]))
    print(
        f"{course.network}: loss {found:.3f} on {held} held-out homes, against {constant:.3f} for a constant",
        flush=True,
    )


def pair_course_examples(course: Course, plan: Plan, networks: Networks, number: int) -> Examples:
    seed = 100_000 * PAIR_COURSES.index(course) + number
    home = simulated_home(seed, _PAIR_DAYS, plan.traces)
    if "pair" in networks:
        passes = pair_in_passes(home.trace, networks, Electrical())
        candidates = [one.candidates if course.network == "pair" else one.shortlist for one in passes]
    else:
        candidates = [find_candidates(home.trace, PASSES[0][0])]
    counts = [len(one.rises.before) for one in candidates]
    thinned = (one[np.arange(0, n, n // _MOST_CANDIDATES + 1)] for one, n in zip(candidates, counts, strict=True))
    return Examples.join([pair_examples(home, one) for one in thinned]).sample(
        course.per_home, np.random.default_rng(seed)
    )


def pairs(plan: Plan, networks: Networks) -> None:
    for course in PAIR_COURSES:
        networks.pop(course.network, None)
    for course in PAIR_COURSES:
        _teach(course, partial(pair_course_examples, course, plan, networks), plan, networks)


def labelled(home: KnownHome, networks: Networks) -> LabelledTimeline:
    return LabelledTimeline.of(home, find_bursts(home.trace, networks, Electrical()))


def _block(plan: Plan, networks: Networks, number: int) -> list[LabelledTimeline]:
    seeds = (
        _SEQUENCE_SEED
        + _HOMES_IN_BLOCK * number
        + np.arange(min(plan.scaled(_SEQUENCE_BLOCKS * _HOMES_IN_BLOCK), _HOMES_IN_BLOCK))
    )
    homes = (simulated_home(seed, _SEQUENCE_DAYS, plan.traces) for seed in seeds.tolist())
    return plan.kept(f"seq/{number}", lambda: [labelled(home, networks) for home in homes])


def _simulated(plan: Plan, networks: Networks, blocks: int) -> list[LabelledTimeline]:
    return [home for block in plan.map(partial(_block, plan, networks), range(plan.scaled(blocks))) for home in block]


def _fit_sequence(
    networks: Networks, homes: list[LabelledTimeline], held: dict[str, list[LabelledTimeline]], steps: int, rate: float
) -> None:
    learner = Learner(homes, networks.get("sequence"))

    def report(step: int) -> None:
        losses = (f"{name} {' / '.join(f'{loss:.3f}' for loss in learner.loss_on(own))}" for name, own in held.items())
        print(f"sequence, step {step}: held-out loss on bursts / shares / running: {', '.join(losses)}", flush=True)

    report(0)
    learner.fit(homes, steps, rate, report)
    report(steps)
    networks["sequence"] = learner.network()


def sequence(plan: Plan, networks: Networks) -> None:
    homes = _simulated(plan, networks, _SEQUENCE_BLOCKS)
    held = min(len(homes) // 2, _HOMES_IN_BLOCK)
    _fit_sequence(networks, homes[held:], {"simulated": homes[:held]}, plan.scaled(27_000), 2.5e-3)


def _long_home(plan: Plan, networks: Networks, number: int) -> tuple[KnownHome, Bursts]:
    home = simulated_home(_LOAD_SEED + number, _LOAD_DAYS, plan.traces, _STRETCH * (number % 3 == 0))
    bursts, truth_w = (
        find_bursts(home.trace, networks, Electrical()),
        np.minimum(home.truth_w, np.finfo(np.float16).max),
    )
    return replace(home, trace=replace(home.trace), truth_w=truth_w.astype(np.float16)), bursts


def load_course_examples(course: Course, plan: Plan, networks: Networks, number: int) -> Examples | None:
    home, bursts = plan.kept(f"long/{number}", partial(_long_home, plan, networks, number))
    home = replace(home, truth_w=home.truth_w.astype(np.float32))

    def detect_anew() -> Detection:
        found = detect(home.trace, home.place, Electrical(), bursts, networks)
        return replace(found, trace=replace(found.trace))  # without what the trace has worked out and kept

    detection = partial(plan.kept, f"{_DETECTIONS}/{number}", detect_anew)
    examples: Examples | None
    if course.network == "burst_in_home":
        examples = load_labels.in_home_examples(home, bursts, networks)
    elif course.network == "remainder":
        examples = load_labels.remainder_examples(home, detection())
    elif course.network == "same_load":
        examples = load_labels.same_load_examples(home, detection())
    else:
        examples = load_labels.load_examples(home, detection(), networks)
    return examples and examples.sample(course.per_home, np.random.default_rng(number))


def loads(plan: Plan, networks: Networks) -> None:
    shutil.rmtree(plan.work / _DETECTIONS, ignore_errors=True)
    for course in LOAD_COURSES:
        _teach(course, partial(load_course_examples, course, plan, networks), plan, networks)


def _real(plan: Plan, networks: Networks, mixed: bool, folder: Path, number: int) -> LabelledTimeline:
    return labelled(real_example(folder, _REAL_SEED + number, plan.traces, mixed), networks)


def real(plan: Plan, networks: Networks) -> None:
    """Tune the sequence network on real homes, among simulated ones so that it forgets nothing."""
    assert plan.homes
    folders = find_homes(plan.homes)
    held_out = [folder for folder in folders if plan.hold_out and re.search(plan.hold_out, folder.name)]
    if plan.hold_out and len(held_out) in (0, len(folders)):
        raise InputError(f"--hold-out must match some of the homes, and not all: {', '.join(f.name for f in folders)}")
    held = {
        read_home(folder).name: [_real(plan, networks, False, folder, number) for number in range(plan.scaled(6))]
        for folder in held_out
    }
    taught = [folder for folder in folders if folder not in held_out] * plan.scaled(100)
    homes = plan.map(partial(_real, plan, networks, True), taught, range(len(taught)))
    simulated = _simulated(plan, networks, _SEQUENCE_BLOCKS // 3)
    count = min(len(simulated) // 2, _HOMES_IN_BLOCK)
    _fit_sequence(networks, homes + simulated[count:], {"simulated": simulated[:count], **held}, plan.scaled(900), 3e-4)


STAGES: dict[str, Callable[[Plan, Networks], None]] = {
    stage.__name__: stage for stage in (pairs, sequence, loads, real)
}
