"""Which ad stands for each VO in each queue."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from glue_provider.backends.base import Request
from glue_provider.backends.htcondor.commands.ads import ClassAd, as_text
from glue_provider.backends.htcondor.jobs.listing import OwnerInGroup
from glue_provider.backends.htcondor.jobs.running import QueueAndVo
from glue_provider.backends.htcondor.reference_job.ads import (
    PERSONAL,
    configured_ad,
    submitter_in,
    with_owner,
    written_ad,
)
from glue_provider.backends.htcondor.reference_job.size import CondorJobSize, job_size
from glue_provider.backends.htcondor.reference_job.submitted import as_submitted
from glue_provider.backends.htcondor.reference_job.usual import UsualAd
from glue_provider.backends.htcondor.settings.pool import CondorPool
from glue_provider.backends.shared.job_choice import JobChooser
from glue_provider.common.text import checksum
from glue_provider.model import JobChoice, Owner
from glue_provider.runner.people import People

ANYONE = ""  # in place of a VO
_REQUESTS = ("requestcpus", "requestmemory", "requestgpus")  # in the order of JobRequest


class AdToMatch(NamedTuple):
    """A job that HTCondor has not matched yet."""

    choice: JobChoice
    size: CondorJobSize  # without a slot
    ad: ClassAd  # empty if we have none that can be matched
    name: str  # of the ad, in a recording


def candidates(
    pool: CondorPool,
    request: Request,
    chooser: JobChooser,
    usual_ads: Mapping[QueueAndVo, UsualAd],
    listed: Mapping[OwnerInGroup, int],
    people: People,
) -> dict[QueueAndVo, AdToMatch]:
    """`listed` has the number of jobs of each owner."""
    users, groups = _users(pool, request, listed, people), _groups(pool, request, listed)
    domain = pool.parameters.get("UID_DOMAIN", "")
    found = {}
    for queue in pool.options.queues:
        attributes = configured_ad(queue.job_attributes)
        for_slots = {name: value for name, value in attributes.items() if name in pool.needs}
        choices = {vo.name: chooser.without_usual(queue.name, vo) for vo in request.vos}
        for vo, choice in {ANYONE: chooser.for_anyone(queue.name), **choices}.items():
            key, user = QueueAndVo(queue.name, vo), users.get(vo, "")
            if key in usual_ads and not choice.setting:
                choice, ad = usual_ads[key]
                ad = ad and with_owner({**for_slots, **ad}, user, domain)
                found[key] = AdToMatch(choice, job_size(choice, pool.parameters), ad, f"{vo} in {queue.name}")
                continue
            size = job_size(choice, pool.parameters)
            if choice.gateway and choice.gateway.ad:
                ad = _routed_ad(choice, size, groups.get(vo, ""), pool)
                ad = ad and with_owner({**ad, **attributes}, user, domain)
                found[key] = AdToMatch(choice, size, ad, f"the routed job of {vo} in {queue.name}")
                continue
            ad = {**written_ad(size.asks, submitter_in(attributes) or groups.get(vo, "")), **attributes}
            if pool.needs & PERSONAL:  # otherwise many VOs can share one ad
                ad = dict(with_owner(ad, user, domain))
            # A replay can have another configuration. It then finds no matches under this name.
            found[key] = AdToMatch(choice, size, ad, checksum(as_text(ad)))
    return found


def _routed_ad(choice: JobChoice, size: CondorJobSize, usual_group: str, pool: CondorPool) -> ClassAd:
    """`usual_group` is for a route that gives no accounting group, since the pool's own schedd may give one."""
    assert choice.gateway
    routed, sized = dict(choice.gateway.ad), written_ad(size.asks, "")
    for name, asked, default in zip(_REQUESTS, choice.request, choice.gateway.request):
        if asked != default:  # the configuration has set it
            routed[name] = sized[name]
    return as_submitted(routed, pool.needs, pool.accounting.group_of(submitter_in(routed)) or usual_group)


def _users(pool: CondorPool, request: Request, listed: Mapping[OwnerInGroup, int], people: People) -> dict[str, str]:
    """By VO, the user who owns its reference job: the one with the most started jobs, or else any that we can find."""
    users: dict[str, str] = {}
    for (owner, _, _), _ in sorted(listed.items(), key=_started_and_most_first):
        users.setdefault(request.vo_of(owner), owner.user)
    if pool.needs & PERSONAL and any(vo.name not in users for vo in request.vos):
        named = (user for vo in request.vos for user in vo.users)
        for user in sorted({*people.everyone(), *named}):
            if group := people.primary_group(user):
                users.setdefault(request.vo_of(Owner(user, group)), user)
    users.pop(ANYONE, None)
    return users


def _groups(pool: CondorPool, request: Request, listed: Mapping[OwnerInGroup, int]) -> dict[str, str]:
    """By VO, the accounting group that most of its jobs name, or else one that the configuration gives it."""
    jobs: Counter[tuple[str, str, bool]] = Counter()
    for (owner, group, has_started), number in listed.items():
        if group:
            jobs[request.vo_of(owner), group, has_started] += number
    groups: dict[str, str] = {}
    for (vo, group, _), _ in sorted(jobs.items(), key=_started_and_most_first):
        groups.setdefault(vo, group)
    for account in pool.accounting.groups:
        groups.setdefault(request.vo_of(Owner(account=account.name)), account.name)
    groups.pop(ANYONE, None)
    return groups


def _started_and_most_first(counted: tuple[tuple[Any, str, bool], int]) -> tuple[Any, ...]:
    (whose, group, has_started), jobs = counted
    return not has_started, -jobs, whose, group
