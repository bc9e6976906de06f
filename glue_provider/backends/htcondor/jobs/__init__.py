"""The jobs of all schedds.

listing    reading them, and adding them up
obstacles  why a job waits
"""
