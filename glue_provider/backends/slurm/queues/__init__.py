"""Partitions.

partitions        their settings
access            who may use them
builder           a Queue for each
"""
