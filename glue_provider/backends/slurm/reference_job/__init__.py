"""The job by which a partition is judged.

size              what Slurm gives it on a node
occupancy         whose jobs are on which node
fit               how it fits on one node
places            all the nodes of a partition
admission         its wall time, and the limits that refuse it
builder           the ReferenceJob, and the doubts about it
"""
