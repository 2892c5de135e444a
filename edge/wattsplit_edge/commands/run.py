from argparse import Namespace

from wattsplit_edge import config
from wattsplit_edge.runner import Runner


def run(options: Namespace) -> None:
    Runner(config.load(options.config)).run()
