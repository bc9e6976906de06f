"""Slurm's `partitions`, who has `access` to them, and the `builder` that makes a Queue of each."""
