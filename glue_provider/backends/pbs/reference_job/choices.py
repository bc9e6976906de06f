"""Which job each VO is judged by in each queue, and what that job gets there."""

from functools import cache

from glue_provider.backends.base import Request
from glue_provider.backends.pbs.jobs.essentials import EssentialResources
from glue_provider.backends.pbs.reference_job.demand import USUAL_JOB, PbsDemand
from glue_provider.backends.pbs.reference_job.openpbs import openpbs_demand
from glue_provider.backends.pbs.reference_job.torque import torque_demand
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.backends.shared.gateway_job import with_additions_uncounted
from glue_provider.backends.shared.job_choice import JobChooser
from glue_provider.model import Doubt, GatewayJob, JobRequest, Owner

_QUEUE_NODE = "pbs_queue_node"  # ARC puts this at the end of a job's `select` or `nodes`


def as_submitted(job: GatewayJob) -> GatewayJob:
    others = dict(job.requirements)
    text = others.pop(_QUEUE_NODE, "")
    request = job.request._replace(options=((_QUEUE_NODE, text),)) if text else job.request
    # The account of a job has no effect on when it starts.
    return with_additions_uncounted(job._replace(request=request, requirements=others, account=""))


def _with_node_request(asked: JobRequest, is_torque: bool) -> JobRequest:
    memory = f"{asked.memory}mb" if asked.memory else ""
    parts: dict[str, object]
    if is_torque:
        parts = {"ppn": asked.cpus, "gpus": asked.gpus}
    else:
        parts = {"ncpus": asked.cpus or 1, "mem": memory, "ngpus": asked.gpus}
    chunk = ":".join(["1", *(f"{name}={value}" for name, value in parts.items() if value), asked.option(_QUEUE_NODE)])
    resources = {"nodes": chunk, "mem": memory} if is_torque else {"select": chunk}
    resources["walltime"] = str(asked.wall_time or "")
    return asked._replace(options=tuple((name, value) for name, value in resources.items() if value))


class PbsJobChoices:
    def __init__(self, chooser: JobChooser, setup: PbsSetup, essentials: EssentialResources, request: Request) -> None:
        self._setup = setup
        self._essentials = essentials
        self._vo_of = request.vo_of
        self.for_anyone = {queue: chooser.for_anyone(queue) for queue in setup.queues}
        self.for_vos = {queue: chooser.for_vos(queue) for queue in setup.queues}
        self.demand = cache(self._demand)

    def request_of(self, queue: str, owner: Owner) -> JobRequest:
        return self.for_vos[queue].get(self._vo_of(owner), self.for_anyone[queue]).request

    def _demand(self, queue: str, asked: JobRequest) -> PbsDemand:
        """A job loses the defaults of a routing queue when it leaves, so only `asked` comes with it."""
        demand_in = torque_demand if self._setup.product.is_torque else openpbs_demand
        asked = _with_node_request(asked, self._setup.product.is_torque) if asked.option(_QUEUE_NODE) else asked
        demand = demand_in(self._setup.queues[queue], asked, self._setup)
        unseen = self._essentials.uncounted(queue, dict(asked.options))
        doubts = (Doubt(f"{USUAL_JOB} asks the scheduler for {name}", name) for name in unseen)
        return demand._replace(doubts=(*demand.doubts, *doubts))
