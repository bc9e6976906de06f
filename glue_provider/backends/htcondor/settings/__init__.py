"""What holds for the whole pool.

daemons     the schedds, the negotiator and the collector, with HTCondor's version
parameters  HTCondor's own configuration
options     our configuration: the keys of `batch.htcondor`
pool        all of these together, with the slots and the accounts
"""
