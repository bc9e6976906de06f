"""`make bench`. Each figure is a ratio to something else that is measured in the same run."""
