"""Publish a batch system as GLUE. The supported Python API is `glue_provider.api`."""

__version__ = "1.5.0"
