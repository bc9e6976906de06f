"""Queues.

states   a queue's type, and the server's counts of its jobs
access   access lists
builder  each queue in the model's terms
"""
