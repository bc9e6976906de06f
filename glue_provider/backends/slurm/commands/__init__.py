"""What we ask Slurm, and the forms of its text.

squeue            the command for the jobs, and its rows
argv              all other commands
scontrol          records, times and lists
tres              the resources that limits count
billing           what a job costs by TRESBillingWeights
gres              GPUs
"""
