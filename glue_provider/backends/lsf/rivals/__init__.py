"""The waiting jobs that go before a new job. LSF serves the queues by priority, and passes a job that does not fit.

builder     which jobs are rivals
own_limits  those that a limit of their user or queue stops
order       whose new jobs they go before
needs       what a job needs, from what it asks for
places      where it could start now
reserved    the slots that wide jobs have reserved, and who else can use them
names       the resources that rivals take away from a reference job
"""
