"""Format 1 recordings of HTCondor."""

from glue_provider.runner.replay import Replay


def convert(replay: Replay) -> None:
    pass
