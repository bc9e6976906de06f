"""The job by which a partition is judged.

options           what a real job asks for besides its size
size              what Slurm gives it on a node
occupancy         whose jobs are on which node
fit               how it fits on one node
places            all the nodes of a partition
asked             the places of a VO's request, and the parts of it that we cannot count
admission         its wall time, and the limits that refuse it
builder           the ReferenceJob, and the doubts about it
"""
