"""Limits, caps and members.

rules      the limits that the server or one queue sets
published  a queue's limits on one job and on the number of jobs
caps       the caps of each queue, with their use
members    the caps that name one user
"""
