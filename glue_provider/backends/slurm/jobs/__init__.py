"""The `listing` of squeue, with its `states` and `arrays`. Only reports need the `priorities`."""
