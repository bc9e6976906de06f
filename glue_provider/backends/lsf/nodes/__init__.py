"""The hosts.

hosts      `bhosts -w`, `lshosts -w` and `lsload -w`, and the Node of each host
resources  `bhosts -l`, `lsinfo` and the resources that hosts share
reserving  whether a job reserves a resource once, on each host or for each slot
values     the value that the scheduler uses for a resource on a host, from all of these
likeness   which hosts are alike, so that one can stand for the others
"""
