"""Whether HTCondor is in order.

installation  how it is set up on this machine, for `doctor`
completeness  whether the collector lists the whole pool
"""
