"""The reference jobs of one queue: that for anyone, and those of the VOs that have their own."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.slots import SlotsOnHost
from glue_provider.backends.lsf.reference_job.asked import USUAL_JOB, LsfAskedJob, asked_job
from glue_provider.backends.lsf.reference_job.learning import LsfJobChoices
from glue_provider.backends.lsf.reference_job.places import SharedByJobs
from glue_provider.backends.lsf.reference_job.planner import LsfJobPlanner
from glue_provider.backends.lsf.reference_job.size import LsfJobSize
from glue_provider.model import Doubt, JobChoice, JobRequest, ReferenceJob

_ANYONE = ""  # as a VO's name
_UNKNOWN_JOB = Doubt("`bjobs -UF` failed or has imitated jobs, so a VO's usual job is unknown", USUAL_JOB)


class JobsOfQueue:
    """VOs whose jobs ask for the same share one plan."""

    def __init__(
        self,
        queue: LsfQueue,
        slots: Mapping[str, SlotsOnHost],
        cluster: LsfCluster,
        choices: LsfJobChoices,
        shared: SharedByJobs,
    ) -> None:
        chooser = choices.chooser
        self._choices = {_ANYONE: chooser.for_anyone(queue.name), **chooser.for_vos(queue.name)}
        self._in_doubt = sorted(vo for vo, name in choices.unknown if name == queue.name and vo not in self._choices)
        self._memory_limit = queue.limits.memory
        planners: dict[tuple[JobRequest, bool], LsfJobPlanner] = {}
        self._planners: dict[str, LsfJobPlanner] = {}  # by VO
        for vo, choice in self._choices.items():
            key = (choice.request, choice.usual is not None)
            if key not in planners:
                asked = asked_job(choice, queue, slots, cluster, shared.likeness)
                planners[key] = LsfJobPlanner(queue, cluster, asked, shared)
            self._planners[vo] = planners[key]

    def asked_by(self, vo: str) -> LsfAskedJob:
        return self._planners.get(vo, self._planners[_ANYONE]).asked

    def sizes(self) -> Iterator[LsfJobSize]:
        return (planner.size for planner in self._planners.values())

    def build(self) -> tuple[ReferenceJob, dict[str, ReferenceJob]]:
        plans = {planner: planner.job() for planner in dict.fromkeys(self._planners.values())}
        jobs = {vo: replace(plans[planner], choice=self._choice_of(vo)) for vo, planner in self._planners.items()}
        for_anyone = jobs.pop(_ANYONE)
        in_doubt = replace(for_anyone, doubts=(*for_anyone.doubts, _UNKNOWN_JOB))
        return for_anyone, {**jobs, **dict.fromkeys(self._in_doubt, in_doubt)}

    def _choice_of(self, vo: str) -> JobChoice:
        """A job may reserve more than MEMLIMIT lets it use. As `memory`, that would count as a refusal."""
        choice, limit = self._choices[vo], self._memory_limit
        asked = choice.request
        if choice.usual and asked.memory and isinstance(limit, int) and asked.memory > limit:
            options = (*asked.options, ("reserved_memory", str(asked.memory)))
            return choice._replace(request=asked._replace(memory=limit, options=options))
        return choice
