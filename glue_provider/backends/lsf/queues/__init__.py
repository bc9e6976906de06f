"""The queues.

definitions  `bqueues -l`
job_limits   the limits on each job that it shows
res_req      a queue's RES_REQ
selection    the condition in select[]
access       who may submit
slots        a queue's hosts, and the slots that it may have on each
builder      puts each Queue of the model together
"""
