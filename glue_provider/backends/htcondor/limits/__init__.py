"""What bounds the jobs of a schedd, a group or a user.

accounting  the negotiator's quotas and ceilings
caps        those and the schedds' limits, as caps
members     the users who have a ceiling, a reference job or a doubt of their own
"""
