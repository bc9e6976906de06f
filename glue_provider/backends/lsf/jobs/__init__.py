"""The jobs.

asking          runs the commands, and puts the rest together
rows            cuts `bjobs -w` into rows
listing         adds the rows up
by_host         the slots that started jobs have on each host
forgeries       removes the rows that are only part of a job's name
pending         why jobs wait, and the limits of arrays
long_listing    what each job asks for, from `bjobs -UF`
running_details the time limit and the further options of a running job there
long_recording  what a recording stores of that listing
ids             the job IDs against which that listing is checked
requests        limits how many different requests are kept
waiting         adds up the waiting jobs that are due
"""
