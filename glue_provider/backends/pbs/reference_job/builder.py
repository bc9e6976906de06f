"""The reference job of each queue, in the model's terms."""

import math
from functools import cache

from glue_provider.backends.base import Request
from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.doubts import job_doubts
from glue_provider.backends.pbs.jobs.comments import DEDICATED_PREFIX
from glue_provider.backends.pbs.jobs.tallies import PbsJobs
from glue_provider.backends.pbs.limits.caps import PbsQueueCaps
from glue_provider.backends.pbs.limits.rules import DEFAULT_PROJECT, PbsLimits
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.queues.states import is_routing
from glue_provider.backends.pbs.reference_job.choices import PbsJobChoices
from glue_provider.backends.pbs.reference_job.demand import PbsDemand, smallest_job
from glue_provider.backends.pbs.reference_job.openpbs import openpbs_vnodes
from glue_provider.backends.pbs.reference_job.places import JobPiece, VnodePlaces, with_pieces_joined
from glue_provider.backends.pbs.reference_job.torque import torque_vnodes
from glue_provider.backends.pbs.reservations import PbsReservations
from glue_provider.backends.pbs.rivals.last_word import LastWord
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.model import JobChoice, JobRequest, ReferenceJob


class PbsReferenceJobs:
    def __init__(
        self,
        setup: PbsSetup,
        limits: PbsLimits,
        reservations: PbsReservations,
        jobs: PbsJobs,
        places: VnodePlaces,
        caps: PbsQueueCaps,
        last_word: LastWord,
        choices: PbsJobChoices,
        request: Request,
        now: float,
    ) -> None:
        self._setup = setup
        self._limits = limits
        self._reservations = reservations
        self._jobs = jobs
        self._caps = caps
        self._last_word = last_word
        self._choices = choices
        self._now = now
        self._request = request
        vnodes_of = torque_vnodes if setup.product.is_torque else openpbs_vnodes
        self._places = cache(places.places)  # queues often have the same nodes and job
        self._vnodes = cache(lambda queue, wishes: tuple(vnodes_of(setup.queues[queue], wishes, setup)))

    def vnodes_for(self, queue: PbsRecord, asked: JobRequest) -> tuple[Vnode, ...]:
        """Those that the job may use, whether or not they have room."""
        if is_routing(queue):
            return ()
        if queue.name in self._reservations.queues:
            names = self._reservations.vnodes_of(queue.name)
            return tuple(vnode for vnode in self._setup.vnodes if vnode.name in names)
        return self._vnodes(queue.name, self._choices.demand(queue.name, asked).of_nodes)

    def job_in(self, queue: PbsRecord, choice: JobChoice) -> ReferenceJob:
        vnodes, demand = self.vnodes_for(queue, choice.request), self._choices.demand(queue.name, choice.request)
        placed = with_pieces_joined(demand, vnodes)
        piece = JobPiece(tuple(placed.chunk.items()), demand.pieces > 1, demand.sharing)
        places = self._places(vnodes, piece, self._takes(placed))
        if for_now := tuple(self._caps.less_reservations(demand)):  # as pools, they lower no published limit
            places = [place._replace(pools=(*place.pools, *for_now)) for place in places]
        return ReferenceJob(
            places=places,
            wall_time=demand.wall_time,
            pieces=placed.pieces,
            on_separate_nodes=demand.one_piece_per_host,
            origin=_origin(choice),
            refusal=demand.refusal,
            blocker=self._blocker(queue, demand) or self._last_word.on_anyone(queue.name, choice.request),
            smallest=smallest_job(queue, demand),
            choice=choice,
            wants=(*demand.wants, *self._project_in_words(demand.project)) if choice.request.options else (),
            caps=self._caps.of_job(queue, demand),
            doubts=() if is_routing(queue) else tuple(job_doubts(demand, self._reservations, self._jobs, self._now)),
        )

    def waits_for_dedicated_time(self, queue: PbsRecord) -> bool:
        has_such_a_name = queue.name.startswith(DEDICATED_PREFIX) and not self._setup.product.is_torque
        is_harmless = "dedicated_prefix" in self._request.queues.override(queue.name).harmless_settings
        return has_such_a_name and not is_routing(queue) and not is_harmless

    def _project_in_words(self, project: str) -> list[str]:
        return [self._caps.name_of(project)] if self._limits.limits_projects and project != DEFAULT_PROJECT else []

    def _takes(self, demand: PbsDemand) -> tuple[tuple[str, int], ...]:
        """Each piece takes its share of what the job as a whole takes of the caps."""
        whole = resources.amounts_taken(demand.resources)
        takes = dict(demand.chunk)
        for resource in sorted(self._limits.capped_resources.keys() & whole.keys()):
            takes[resource] = max(math.ceil(whole[resource] / demand.pieces), takes.get(resource, 0))
        return tuple(takes.items())

    def _blocker(self, queue: PbsRecord, demand: PbsDemand) -> str:
        if is_routing(queue):
            return ""
        if queue.name in self._reservations.queues:
            return "the queue belongs to a reservation"
        if self.waits_for_dedicated_time(queue):
            return f"a queue whose name starts with '{DEDICATED_PREFIX}' starts jobs only in dedicated time"
        for rules in self._limits.on_queue(queue.name):
            for name, available in rules.record.under("resources_available").items():
                wanted = demand.resources.get(name)
                if wanted and not resources.quantity(name, wanted) and not resources.provides(available, wanted):
                    return f"the job gets a value of {name} that is not in resources_available.{name} of {rules.holder}"
        return self._jobs.closed_times.blocker(queue.name, demand)


def _origin(choice: JobChoice) -> str:
    if choice.usual:
        return ""
    if choice.gateway and not choice.setting:
        return "with the queue's defaults"
    return "as configured, with the queue's defaults" if any(choice.request) else "by the queue's defaults"
