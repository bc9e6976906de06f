"""ARC 6 and 7.

conf      arc.conf, as ARC's own parser reads it
access    which VOs get into each queue, and their accounts
queues    each queue's default job, limits and nodes
control   the control directory: jobs and runtime environments
document  ARC's information document, which only root can read
health    whether it can take jobs
reader    putting the Gateway together
"""
