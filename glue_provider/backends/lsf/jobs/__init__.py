"""The jobs.

asking     runs the commands, and puts the rest together
rows       cuts `bjobs -w` into rows
listing    adds the rows up
by_host    the slots that started jobs have on each host
forgeries  removes the rows that are only part of a job's name
pending    why jobs wait, and the limits of arrays
"""
