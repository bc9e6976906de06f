"""The jobs of all schedds.

listing    reading them, and adding them up
idle       the idle ones, in groups that match alike
running    a sample of each VO's running ones
ads        the ads of one job of each group, and of the slots
verdicts   what the matcher says of each group
obstacles  why a job waits
"""
