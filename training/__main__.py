"""`python -m training`: train every network of the default engine, and write them into the package."""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from training.fitting import Examples, fit
from training.homes import simulated_home
from training.stages import STAGES, Stage
from wattsplit.engine.auto.network import WEIGHTS_FILE, Networks, save_networks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=Path, default=Path("../shared/traces"), help="recordings of single appliances")
    options = parser.parse_args()
    if not (options.traces / "fridge.parquet").exists():
        parser.error(f"there are no recordings in {options.traces}")
    networks: Networks = {}
    for index, stage in enumerate(STAGES):
        started_s, seeds = time.monotonic(), range(100_000 * index, 100_000 * index + stage.homes)
        with ProcessPoolExecutor() as pool:
            parts = list(pool.map(partial(examples_from, stage, networks, options.traces), seeds, chunksize=8))
        networks[stage.network] = fit(Examples.join(parts), stage.hidden, stage.steps, stage.dropout, stage.decay)
        print(f"{stage.network}: {time.monotonic() - started_s:.0f} s", flush=True)
    save_networks(networks, WEIGHTS_FILE)


def examples_from(stage: Stage, networks: Networks, traces: Path, seed: int) -> Examples:
    """A long or busy recording counts for more than a short one, but not in proportion."""
    some = stage.examples(simulated_home(seed, traces), networks).sample(stage.per_home, np.random.default_rng(seed))
    return replace(some, weights=some.weights / np.sqrt(some.weights.mean()))


if __name__ == "__main__":
    main()
