"""The job by which a queue is judged.

size        its slots, and what it reserves
timing      how long it may run, and the windows and reservations in its way
conditions  whether a host meets the queue's thresholds and RES_REQ
places      what each host has left for it
pools       the caps that several hosts share
planner     puts these together
"""
