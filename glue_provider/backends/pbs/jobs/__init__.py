"""`qstat -f`.

listing     reading it, and noticing that it hides jobs
forgeries   leaving out the records that a user's text imitates
tallies     adding jobs up
projects    adding them up by project
sizes       what one job has or asks for
essentials  the parts of a request that matter at this site
running     what the running jobs of each VO asked for
comments    what the scheduler says about waiting jobs
waiting     the kinds of job that the scheduler will try to start
on_vnodes   what running jobs tell about their vnodes
"""
