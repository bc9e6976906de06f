"""`pbsnodes`.

listing  reading it
vnodes   the parts of a host on which jobs are placed, and their states
openpbs  a vnode from OpenPBS's record
torque   a vnode from Torque's record
hosts    vnodes, added up by host
"""
