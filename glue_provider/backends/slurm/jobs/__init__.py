"""The jobs that squeue lists.

listing           adding them up
states            what a state and a reason mean
arrays            the tasks of an array, and its throttle
priorities        sprio and sshare, for reports
"""
