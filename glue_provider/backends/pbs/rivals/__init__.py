"""The waiting jobs that go before a new job.

requests    what a waiting job asks for, and whether that is more than the reference job does
hosts       the hosts that it could use, and those on which it fits now
reasons     what the scheduler's comment on it means
kinds       those three and the limits, for each kind of job
cycles      what has happened since the scheduler's last cycle
ordering    backfill_depth, and the queues that strict ordering blocks
top_jobs    the estimates that have not been given up, as plans
next_cycle  whether those plans will stay as they are
last_word   jobs that wait although we see room for them
builder     all of this as rivals
"""
