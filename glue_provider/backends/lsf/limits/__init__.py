"""The limits on what may run or wait at once, by where the model keeps them.

busers         reads the limits of lsb.users
lsb_resources  reads the limits of lsb.resources
projects       how much of a limit on projects is in use
queue_caps     the caps that hold for everyone in a queue
members        the people whom LSF names, each with their own caps and those of their groups
host_caps      the caps that users and groups have on each host
"""
