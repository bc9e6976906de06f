"""What is run, and how its text is cut into records.

programs     the commands
records      the text form of servers, queues, nodes and reservations
job_records  the same for jobs, whose records can hold a user's text
resources    the values of resources, such as `mem = 2gb`
"""
