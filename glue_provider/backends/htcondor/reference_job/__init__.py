"""The job by which a queue is judged. Every such job is a ClassAd, which HTCondor matches against the slots.

candidates  which ad stands for each VO in each queue
usual       learning a VO's usual job from the ads of its running jobs
submitted   a running job's ad as it was when it was submitted, without secrets
ads         writing the ad of a configured job, and reading any ad
size        what a job asks for, and what a slot rounds that up to
builder     ads go in, and reference jobs come out
matches     what HTCondor says of each ad, as a recording has it
copies      how many copies of a job each slot accepts
places      what the job would take on each slot
"""
