"""Queues.

states   a queue's type, and the server's counts of its jobs
acls     reading one access list
access   the access lists that apply to each queue
routes   where routing queues send their jobs
builder  each queue in the model's terms
"""
