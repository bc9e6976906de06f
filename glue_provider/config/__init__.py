"""The site's settings: `settings` has their types and defaults, `loader` reads the file."""

from glue_provider.config.settings import Config, NodeFacts, QueueOverride, Vo

__all__ = ["Config", "NodeFacts", "QueueOverride", "Vo"]
