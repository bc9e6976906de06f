"""The limits on what may run or wait at once, by where the model keeps them.

busers          reads the limits of lsb.users
blimits         reads the limits of lsb.resources
resource_limit  one of those: its jobs, its caps and its doubt
lsb_resources   all of them together
projects        how much of a limit on projects is in use
user_doubts     the doubts that hold for some people only
queue_caps      the caps that hold for everyone in a queue
members         the people whom LSF names, each with their own caps and those of their groups
host_caps       the caps on each host, and those that several hosts share
"""
