"""Running a scheduler's commands, or replaying what they once said. Knows no scheduler's format."""

from glue_provider.runner.base import CommandFailed, Output, Runner

__all__ = ["CommandFailed", "Output", "Runner"]
