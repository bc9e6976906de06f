"""Limits, caps and members.

rules      the limits that the server or one queue sets
published  a queue's limits on one job and on the number of jobs
caps       the caps of each queue
use        what running jobs use of a cap
members    the caps that name one user
vnodes     the caps of vnodes
"""
