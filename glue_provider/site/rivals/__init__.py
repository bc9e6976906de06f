"""Waiting jobs go first: what the rivals of a queue leave for a new job.

ahead       the rivals of each queue, and the worst that they can do to it
starts      starting the rivals that fit now, in one order of jobs and nodes
at_caps     what jobs that wait for a cap take of it
plans       the room that is kept for the others
claims      both kinds of room, as bookings on the places of a reference job
behind      the room that is left
"""
