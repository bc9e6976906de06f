"""What bounds the jobs of a schedd, a group or a user.

accounting   the negotiator's quotas and ceilings
caps         those and the schedds' limits, as caps
headroom     how far idle jobs are from their quotas and ceilings
concurrency  how many more jobs the concurrency limits let start
members      the users who have a ceiling, a reference job or a doubt of their own
"""
