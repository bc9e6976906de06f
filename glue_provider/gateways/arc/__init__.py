"""ARC 6 and 7.

conf        arc.conf, as ARC's own parser reads it
authgroups  which of a VO's people are in each authgroup
access      which VOs get into each queue, and their accounts
queues      each queue's default job, limits and nodes
control     the control directory: jobs and runtime environments
document    ARC's information document, which only root can read
health      whether it can take jobs
reader      putting the Gateway together
"""
