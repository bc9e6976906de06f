"""From the QOS and associations to members, terms and caps.

1. `accounting` reads the `records`, and `usage` reads how much of them is in use.
2. `accounts` finds the `rules` that each user inherits.
3. `members` makes `caps` of most rules. The others shape the `terms` in each partition, with its `published` limits.
"""
