"""The job by which a queue is judged.

learning    takes each VO's usual job from the running jobs in `bjobs -UF`
options     what is remembered of a usual job's request, and how that is read back
asked       its request, merged with the queue's
size        its slots, and what it reserves
timing      how long it may run, and the windows and reservations in its way
conditions  whether a host meets the queue's thresholds and RES_REQ
places      what each host has left for it
pools       the caps that several hosts share
doubts      what we cannot count for it
planner     puts these together
by_vo       the job of each VO in a queue
"""
