"""The waiting jobs that go before a new one.

Slurm has two schedulers. The main one takes jobs in order. When a job does not fit, it starts no further job on the
nodes of that job's partition. Backfill then books whole nodes for each waiting job, and starts those that delay none.

request     what a waiting job asks for
waiting     collecting the jobs while squeue streams
ends        when the started jobs end
backfill    SchedulerParameters, and which new jobs backfill reaches
nodes       where a request fits now, and from when backfill could book each node for it
partition   the rivals of one partition
builder     those of all
"""
