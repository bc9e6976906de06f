"""What bounds the jobs of a schedd, a group or a user.

accounting   the negotiator's quotas and ceilings
caps         the schedds' limits and the ceilings, as caps
quotas       what the jobs of one accounting group are sure to get
headroom     how far idle jobs are from their quotas and ceilings
concurrency  the concurrency limits that a job names
"""
