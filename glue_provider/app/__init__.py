"""One run of the provider, and the commands that repeat it: from the scheduler to entries, and on to a server.

reading.py goes from the configuration to the site view. collector.py adds the stored state and the outage policy.
provider.py makes the entries.
"""
