"""From the QOS and associations to members, terms and caps, in this order.

records           the types, and the names of the limits
accounting        reading them from slurmdbd or the controller
relative          limits in percent
usage             the controller's figures for their use
default_accounts  which account a job gets
rules             which of several limits binds
accounts          what a user inherits
caps              a Cap from a rule
licences          the licences, as caps
cluster           which rules are plain caps, and which shape the terms
published         a partition's Limits under some rules
terms             the Terms in one partition
members           a Member for each user of each account
"""
