"""Running a scheduler's commands, or replaying what they once said. Knows no scheduler's format."""

from glue_provider.runner.base import CommandFailed, Keeper, Output, Runner, RunPrivately

__all__ = ["CommandFailed", "Keeper", "Output", "RunPrivately", "Runner"]
