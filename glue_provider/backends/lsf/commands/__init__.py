"""What is run, and how its text is cut into records.

running      the commands of each product, and starting them
tables       headers, rows and groups
loads        the figures of loads and thresholds
name_lists   lists of hosts or users, such as `all ~himem/`
windows      times that recur, such as `20:00-8:30`
cluster      all the answers together, from which the queues and members are built
"""
