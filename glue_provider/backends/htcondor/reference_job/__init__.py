"""The job by which a queue is judged.

size     what it asks for, and what a slot rounds that up to
start    whether a slot's START expression accepts it
places   what it would take on each slot
by_user  all that put together, for anyone and for each user whom START tells apart
"""
