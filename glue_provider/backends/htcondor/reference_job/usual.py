"""Learning each VO's usual job from the ads of its running jobs.

A recording has only a row of numbers for each usual job, also for a remembered one. So it replays without the state.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.commands.ads import ClassAd, only
from glue_provider.backends.htcondor.commands.expressions import quoted
from glue_provider.backends.htcondor.commands.matcher import JobAsks, Matcher
from glue_provider.backends.htcondor.commands.rows import amount, cells_of, required_amount
from glue_provider.backends.htcondor.jobs.ads import job_ad_in
from glue_provider.backends.htcondor.jobs.running import QueueAndVo, RunningSample
from glue_provider.backends.htcondor.reference_job.ads import GROUP, UNDEFINED, submitter_in
from glue_provider.backends.htcondor.reference_job.submitted import READ_ATTRIBUTES, as_submitted
from glue_provider.backends.htcondor.settings.pool import CondorPool
from glue_provider.backends.shared.job_choice import JobChooser, ninth_in_ten
from glue_provider.backends.shared.notices import Notices
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.model import JobChoice, JobRequest, UsualJob
from glue_provider.runner import Output, Runner, RunPrivately

_COLUMNS = ("queue", "vo", "jobs", "seen at", "cpus", "memory", "gpus", "group", "attributes")
_IDS_AT_ONCE = 4000  # they become one argument of a command
_BLANK_SLOT = {0: {"requirements": "true"}}
# HTCondor has no attribute for the wall time. Gateways and sites use BatchRuntime, MaxWallTime, JobTimeLimit and more.
_WALL_TIME = re.compile(r"\w*(runtime|walltime|timelimit)\w*")


class UsualAd(NamedTuple):
    choice: JobChoice
    ad: ClassAd  # in a replay it is only an outline; empty if we have none that can be matched


class _SampledJob(NamedTuple):
    sample: RunningSample
    ad: ClassAd
    asks: JobAsks  # without a slot


class CondorJobLearner:
    def __init__(self, pool: CondorPool, chooser: JobChooser) -> None:
        self._pool = pool
        self._chooser = chooser
        self._ads: dict[QueueAndVo, ClassAd] = {}  # a replay has none

    def learn(
        self, samples: Mapping[QueueAndVo, Sequence[RunningSample]], runner: Runner, notices: Notices
    ) -> dict[QueueAndVo, UsualAd]:
        output = runner.derive(queries.USUAL_JOBS, lambda run: self._rows(samples, run))
        return notices.attempt(output, "no VO has a usual job", self._read, notices) or {}

    def _read(self, output: Output, notices: list[Notice]) -> dict[QueueAndVo, UsualAd]:
        found, unknown = {}, set()
        for line in output.lines():
            row = cells_of(line, _COLUMNS)
            key = QueueAndVo(row["queue"], row["vo"])
            if not row["jobs"]:
                found[key] = UsualAd(JobChoice(), {})
                unknown.add(key.vo)
                continue
            cpus, memory, gpus = (amount(row[name]) for name in ("cpus", "memory", "gpus"))
            request = JobRequest(cpus, memory, gpus, options=(("usual job of", key.vo),))
            usual = UsualJob(request, required_amount(row["jobs"]), required_amount(row["seen at"]))
            outline = dict.fromkeys(row["attributes"].split(), UNDEFINED)
            if row["group"]:
                outline[GROUP] = quoted(row["group"])
            found[key] = UsualAd(JobChoice(request, usual=usual), self._ads.get(key, outline))
        if unknown:
            problem = f"HTCondor did not say what the running jobs of {', '.join(sorted(unknown))} asked for"
            notices.append(Notice("jobs-not-matched", f"{problem}, so their free slots are unknown"))
        return found

    def _rows(self, samples: Mapping[QueueAndVo, Sequence[RunningSample]], run: RunPrivately) -> Iterator[str]:
        sampled = self._sampled_jobs(samples, run)
        for key, jobs in sampled.items():
            for kind in _kinds(jobs):
                self._chooser.add_running(key.queue, kind[0].sample.owner, _request_of(kind), len(kind))
        for queue in self._pool.options.queues:
            for vo, choice in self._chooser.for_vos(queue.name).items():
                if choice.usual:
                    yield self._row(QueueAndVo(queue.name, vo), choice.usual)
        for key in sorted(samples.keys() - sampled.keys() - self._ads.keys()):
            yield "\t".join(key) + "\t" * (len(_COLUMNS) - len(key))

    def _row(self, key: QueueAndVo, usual: UsualJob) -> str:
        request = usual.request
        ad = self._ads[key] = dict(request.options)
        group = self._pool.accounting.group_of(submitter_in(ad))
        attributes = " ".join(sorted(ad.keys() & {"requirements", *self._pool.needs}))
        cells = (*key, usual.jobs, int(usual.seen_at), request.cpus, request.memory, request.gpus, group, attributes)
        return "\t".join(map(str, cells))

    def _sampled_jobs(
        self, samples: Mapping[QueueAndVo, Sequence[RunningSample]], run: RunPrivately
    ) -> dict[QueueAndVo, list[_SampledJob]]:
        """Without the VOs whose ads HTCondor did not give, or could not evaluate."""
        ads = self._ads_of([sample for own in samples.values() for sample in own], run)
        requests = {sample: {**ad, "requirements": "true"} for sample, ad in ads.items()}
        matches = Matcher[RunningSample](run, vo_of=lambda sample: sample.vo).match(requests, _BLANK_SLOT)
        return {
            key: [_SampledJob(each, ads[each], asks) for each in own for asks in matches.get(each, ())]
            for key, own in samples.items()
            if 2 * sum(each in matches for each in own) > len(own)  # a few can have ended since the listing
        }

    def _ads_of(self, samples: Sequence[RunningSample], run: RunPrivately) -> dict[RunningSample, ClassAd]:
        """Ads that are too large to fetch in time cost only their own VO's."""
        try:
            return dict(self._submitted_ads(samples, run))
        except SchedulerError:
            by_vo = defaultdict(list)
            for sample in samples:
                by_vo[sample.vo].append(sample)
        if len(by_vo) == 1:
            return {}
        return {sample: ad for own in by_vo.values() for sample, ad in self._ads_of(own, run).items()}

    def _submitted_ads(
        self, samples: Sequence[RunningSample], run: RunPrivately
    ) -> Iterator[tuple[RunningSample, ClassAd]]:
        """A job that has just ended has none."""
        pool, queue_of = self._pool, queries.queue_finder(self._pool.options)
        wanted = {(sample.owner.user, sample.id, sample.queue): sample for sample in samples}
        for start in range(0, len(samples), _IDS_AT_ONCE):
            ids = (sample.id for sample in samples[start : start + _IDS_AT_ONCE])
            query = queries.running_job_ads(ids, (*READ_ATTRIBUTES, *pool.needs), pool.options)
            for line in run(*query.argv).lines():
                row = dict(zip(query.columns, line.split("\t")))
                if "ad" not in row or not (sample := wanted.get((row["user"], row["id"], queue_of(row)))):
                    continue
                ad = {} if row["is parallel"] == "true" else job_ad_in(row["ad"])
                yield sample, as_submitted(ad, pool.needs, pool.accounting.group_of(row["submitter"]))


def _kinds(jobs: Sequence[_SampledJob]) -> list[list[_SampledJob]]:
    kinds: dict[Hashable, list[_SampledJob]] = defaultdict(list)
    for job in jobs:
        _, ad, asks = job
        kinds[asks.cpus, asks.gpus, asks.concurrency_limits, ad.get("requirements"), ad.get(GROUP)].append(job)
    return list(kinds.values())


def _request_of(kind: Sequence[_SampledJob]) -> JobRequest:
    """Its options are one ad for the whole kind. The requests stay expressions, since they can depend on the slot."""
    times = sorted({name for job in kind for name in job.ad if _WALL_TIME.fullmatch(name)})
    by_memory = ninth_in_ten(kind, lambda job: job.asks.memory or 0)
    by_disk = ninth_in_ten(kind, lambda job: job.asks.disk or 0)
    sizes = {**only(["requestdisk"], by_disk.ad), **only(["requestmemory"], by_memory.ad)}
    for name in times:
        sizes.update(only([name], ninth_in_ten(kind, _number_in(name)).ad))
    variants = Counter(tuple(sorted({**job.ad, **sizes}.items())) for job in kind)
    commonest = max(variants, key=lambda each: (variants[each], each))
    asks = by_memory.asks
    return JobRequest(asks.cpus, asks.memory, asks.gpus or None, options=commonest)


def _number_in(attribute: str) -> Callable[[_SampledJob], int]:
    return lambda job: amount(job.ad.get(attribute, "")) or 0
