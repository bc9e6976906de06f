"""The idle jobs that go before a new job.

builder  which of them can start, and how many
room     where they fit, and what they take there
"""
