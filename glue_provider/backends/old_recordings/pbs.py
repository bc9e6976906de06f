"""Format 1 recordings of PBS."""

from glue_provider.runner.replay import Replay


def convert(replay: Replay) -> None:
    pass
