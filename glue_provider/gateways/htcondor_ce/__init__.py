"""HTCondor-CE, through its own commands. The router's own tool routes each VO's job: we do not interpret routes.

settings  its configuration
jobs      the jobs in the CE, and the use of each route
senders   who sends each VO's jobs: the account, and the token or certificate
routing   the routes, and what each makes of a new job
passages  the route that a VO's next job takes, and the room on it
reader    putting the Gateway together
"""
