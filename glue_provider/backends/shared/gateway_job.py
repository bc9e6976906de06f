"""What a gateway adds to a job, where the backend cannot count it."""

from glue_provider.model import GatewayJob


def with_additions_uncounted(job: GatewayJob) -> GatewayJob:
    """Only their names stay, since an admin can have typed a secret into them."""
    names = [*job.requirements, *(["BatchProject"] if job.account else []), *(["WholeNodes"] if job.takes_node else [])]
    return job._replace(requirements={}, account="", takes_node=False, uncounted=(*job.uncounted, *names))
