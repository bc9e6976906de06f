"""Its `size`, its `places` (for which the `occupancy` of a node can matter), and its `admission` by Slurm."""
