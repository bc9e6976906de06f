"""The job that each VO usually runs in a queue.

learning  takes it from the running jobs in `bjobs -UF`
options   what is remembered of a job's request, and how that is read back
"""
