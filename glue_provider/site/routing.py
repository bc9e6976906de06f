"""Routing queues, which stand for the queues that their jobs end up in.

A job goes to the first destination that admits its owner and accepts its size, even if it must then wait there.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Optional

from glue_provider.model import (
    JOBS,
    UNKNOWN,
    UNLIMITED,
    Capacity,
    Doubt,
    JobTotals,
    Limits,
    Member,
    Owner,
    Queue,
    Scope,
    Sourced,
)
from glue_provider.site.cohorts import Cohort
from glue_provider.site.conditions import Conditions, conditions_in
from glue_provider.site.ledger import Ledger
from glue_provider.site.members import VoMembers

Route = tuple[Queue, ...]  # from the queue that a job is submitted to, to the one in which it runs

_LIMITS_ON_A_JOB = ("wall_time", "cpu_time", "job_slots", "memory", "virtual_memory")
_LIMITS_ON_RUNNING_JOBS = ("running_jobs", "user_running_jobs")
_LIMITS_ON_KEPT_JOBS = ("total_jobs", "waiting_jobs")  # jobs over these stay in the routing queue
_DEFAULTS = ("default_wall_time", "default_cpu_time")


def entrances(queues: Mapping[str, Queue]) -> set[str]:
    """The routing queues that are published without being configured, since some queue has no other way in."""
    return {
        name
        for name, queue in queues.items()
        if queue.routes_to and not queue.only_by_route and any(_needs_a_route(each) for each in _routes(queue, queues))
    }


def _needs_a_route(route: Route) -> bool:
    return route[-1].ordinary and all(queue.only_by_route for queue in route[1:])


def with_destinations(queue: Queue, queues: Mapping[str, Queue]) -> Queue:
    """With the nodes and limits of the queues that it leads to, and all of these in `routes_to`."""
    routes = _routes(queue, queues) if queue.routes_to else []
    if not routes:
        return queue
    working = [route for route in routes if not _why_idle(route)]
    conditions = _for_a_stranger(routes)
    reached = {each.name: each for route in routes for each in route[1:]}
    return replace(
        queue,
        starts_jobs=bool(working),
        state_source=queue.state_source if working else _why_idle(routes[0]),
        nodes=queue.nodes or _nodes_of(routes, working),
        job=conditions.job,
        vo_jobs={vo: _for_a_stranger(routes, vo).job for vo in queue.vo_jobs},
        limits=_limits_of(routes, conditions),
        min_wall_time=min(map(_min_wall_time, _enabled(routes))) or None,
        routes_to=tuple(reached),
        totals=_sum_of_totals([queue, *reached.values()]),
    )


def _min_wall_time(route: Route) -> int:
    return max(queue.min_wall_time or 0 for queue in route)


def _for_a_stranger(routes: Sequence[Route], vo: str = "") -> Conditions:
    choices = [_conditions_on(route, Cohort([Member(Owner())], vo)) for route in routes]
    return _first_that_accepts(choices) or choices[0]


def has_routes(queue: Queue, queues: Mapping[str, Queue]) -> bool:
    """Whether it leads to a queue in which jobs run."""
    return len(_routes_of_published(queue, queues)[0]) > 1


def closed_to(queue: Queue, members: VoMembers, queues: Mapping[str, Queue]) -> list[str]:
    """The settings that keep a VO out of a queue. None if it is admitted."""
    causes: dict[str, None] = {}
    for route in _routes_of_published(queue, queues):
        closed_by = _closed_to(route, members)
        if not closed_by:
            return []
        causes.update(dict.fromkeys(closed_by))
    return list(causes)


def admits_everyone(queue: Queue, queues: Mapping[str, Queue]) -> bool:
    """Whether there is a way in on which no access list keeps anybody out."""
    return any(
        all(access.allow is None and not any(access.deny) for each in route for access in each.access_lists)
        for route in _routes_of_published(queue, queues)
    )


def _closed_to(route: Route, members: VoMembers) -> list[str]:
    lists = [
        access if queue is route[0] else access._replace(source=f"its destination {queue.name} has {access.source}")
        for queue in route
        for access in queue.access_lists
    ]
    closed_by = [access.source for access in lists if not members.pass_list(access)]
    # Where a list admits only named users, we know all who could pass, and one of them must pass every list.
    names_everyone = any(each.allow and not each.allow.groups and not each.allow.accounts for each in lists)
    if closed_by or not names_everyone or len(lists) == 1 or not members.cohorts:
        return closed_by
    if any(_admits(route, cohort.example) for cohort in members.cohorts):
        return []
    return [f"none of its users passes all of {' and '.join(access.source for access in lists)}"]


def conditions_through(
    queue: Queue, cohort: Cohort, queues: Mapping[str, Queue], ignore_access: bool, ledger: Ledger
) -> Optional[Conditions]:
    """What applies to a cohort's jobs wherever they end up. None if they are not admitted."""
    routes = _routes_of_published(queue, queues)
    admitted = [route for route in routes if _admits(route, cohort.example)]
    if not admitted and not ignore_access:
        return None
    is_a_guess = not admitted
    if is_a_guess:
        admitted = [route for route in routes if _admits_somebody(route)]
    if not admitted:
        return None
    choices = [_conditions_on(route, cohort) for route in admitted]
    # A destination that is full passes the job on to the next.
    with_room = [each for each in choices if not _is_full(each, cohort.example, ledger)]
    conditions = _first_that_accepts(with_room) or _first_that_accepts(choices) or choices[0]
    if is_a_guess and len(admitted) > 1:
        doubt = Doubt("we know no member whom a destination admits, so we cannot tell where the job would go")
        conditions = conditions._replace(doubts=(*conditions.doubts, doubt))
    reachable = {each: None for route in _enabled(admitted) for each in route}
    return conditions._replace(limits=_limits_of(admitted, conditions), reachable=tuple(reachable))


def _routes(start: Queue, queues: Mapping[str, Queue]) -> list[Route]:
    """In the order in which the server tries them. Of two ways into a routing queue, only the first counts."""
    visited = {start.name}

    def onwards(route: Route) -> Iterator[Route]:
        for name in route[-1].routes_to:
            if name in queues and name not in visited:
                if queues[name].routes_to:
                    visited.add(name)
                    yield from onwards((*route, queues[name]))
                else:
                    yield (*route, queues[name])

    return list(onwards((start,)))


def _routes_of_published(queue: Queue, queues: Mapping[str, Queue]) -> list[Route]:
    """`queue` has been through `with_destinations`, so we start again from the queue as the scheduler has it."""
    routes = _routes(queues[queue.name], queues) if queue.routes_to else []
    return routes or [(queue,)]


def _admits(route: Route, owner: Owner) -> bool:
    return all(access.admits(owner) for queue in route for access in queue.access_lists)


def _admits_somebody(route: Route) -> bool:
    return all(access.allow is None or any(access.allow) for queue in route[1:] for access in queue.access_lists)


def _why_disabled(route: Route) -> str:
    disabled = (queue for queue in route[1:] if not queue.accepts_jobs)
    return next((f"its destination {queue.name} has {queue.state_source}" for queue in disabled), "")


def _enabled(routes: Sequence[Route]) -> Sequence[Route]:
    """If none is, all of them say what the limits would be."""
    return [route for route in routes if not _why_disabled(route)] or routes


def _why_idle(route: Route) -> str:
    """Why no job that takes this route would start."""
    if not route[0].starts_jobs:
        return route[0].state_source
    stopped = (queue for queue in route[1:] if not queue.starts_jobs)
    return _why_disabled(route) or next(
        (f"its destination {each.name} has {each.state_source}" for each in stopped), ""
    )


def _conditions_on(route: Route, cohort: Cohort) -> Conditions:
    """All that applies along one route."""
    submitted = route[0].job_of(cohort.vo)
    jobs = [submitted, *(submitted.routed.get(queue.name, queue.job_of(cohort.vo)) for queue in route[1:])]
    stages = [
        conditions_in(queue, cohort.example, cohort.terms.get(queue.name), job) for queue, job in zip(route, jobs)
    ]
    last = stages[-1]
    job = jobs[-1]
    refusal = next((each.refusal for each in jobs if each.refusal), "") or _why_disabled(route)
    if not refusal and last.limits.total_jobs == 0:
        refusal = last.refusal
    origin = f"in queue {route[-1].name}" + (f", {job.origin}" if job.origin else "")
    doubts = [doubt for stage in stages for doubt in stage.doubts]
    for queue, following in zip(route, route[1:]):
        tried_first = queue.routes_to[: queue.routes_to.index(following.name)]
        remote = (name for name in tried_first if "@" in name)
        doubts += [
            Doubt(f"{queue.name} first tries {name}, on another server", "route_destinations") for name in remote
        ]
    return last._replace(
        job=replace(job, refusal=refusal, blocker=_why_idle(route) or job.blocker, origin=origin),
        caps=tuple(dict.fromkeys(cap for stage in stages for cap in stage.caps)),
        doubts=tuple(dict.fromkeys(doubts)),
        cap_filter=last.cap_filter._replace(queues=frozenset(queue.name for queue in route)),
    )


def _first_that_accepts(choices: Sequence[Conditions]) -> Optional[Conditions]:
    return next((each for each in choices if not each.job.refusal), None)


def _is_full(conditions: Conditions, owner: Owner, ledger: Ledger) -> bool:
    """A limit on each user is left aside, since it can be reached for one member and not for the next."""
    takes = {JOBS: 1, **(conditions.job.places[0].takes if conditions.job.places else {})}
    for cap in conditions.caps:
        needed = takes.get(cap.measure.resource, 0)
        if needed and cap.measure.counted.refuses_jobs and cap.scope is not Scope.USER:
            used = ledger.used(cap, owner)
            if used is not None and used + needed > cap.limit:
                return True
    return False


def _limits_of(routes: Sequence[Route], chosen: Conditions) -> Limits:
    """A job can have what the most generous destination allows, and gets the defaults of the one that takes it."""
    routes = _enabled(routes)
    destinations = list({route[-1].name: route[-1] for route in routes}.values())
    found = {name: chosen.limits.sourced(name) for name in _DEFAULTS}
    for name in _DEFAULTS:
        if found[name].value is UNLIMITED:  # a job without a default gets that destination's maximum
            found[name] = chosen.limits.sourced(name.removeprefix("default_"))
    for name in _LIMITS_ON_A_JOB:
        found[name] = _most_generous([_tightest_on(route, name) for route in routes])
    for name in _LIMITS_ON_RUNNING_JOBS:
        found[name] = _sum_of([queue.limits.sourced(name) for queue in destinations])
    everywhere = {queue.name: queue for route in routes for queue in route}.values()
    for name in _LIMITS_ON_KEPT_JOBS:
        found[name] = _sum_of([queue.limits.sourced(name) for queue in everywhere])
    if routes[0][0].limits.total_jobs == 0:  # it lets no job through
        found["total_jobs"] = routes[0][0].limits.sourced("total_jobs")
    return Limits.of(found)


def _tightest_on(route: Route, name: str) -> Sourced:
    limits = Limits()
    for queue in route:
        limits = limits.tightened({name: queue.limits.sourced(name)})
    return limits.sourced(name)


def _not_a_number(limits: Sequence[Sourced]) -> Optional[Sourced]:
    """One destination without a limit lifts it, even if another's is unknown."""
    return next((each for bound in (UNLIMITED, UNKNOWN) for each in limits if each.value is bound), None)


def _most_generous(limits: Sequence[Sourced]) -> Sourced:
    return _not_a_number(limits) or max(limits)


def _sum_of(limits: Sequence[Sourced]) -> Sourced:
    if bound := _not_a_number(limits):
        return bound
    distinct = set(limits)  # a limit of the server holds for all its queues together
    return Sourced(sum(int(each.value) for each in distinct), " and ".join(sorted(each.source for each in distinct)))


def _nodes_of(routes: Sequence[Route], working: Sequence[Route]) -> dict[str, Capacity]:
    """CPUs that only a stopped destination can use belong to the queue, but are not free."""
    nodes: dict[str, Capacity] = {}
    for route in routes:
        is_working = route in working
        for name, offer in route[-1].nodes.items():
            if not is_working:
                offer = offer._replace(free_cpus=0, free_slots=0)
            nodes[name] = Capacity(*map(max, offer, nodes.get(name, offer)))
    return nodes


def _sum_of_totals(queues: Sequence[Queue]) -> Optional[JobTotals]:
    totals = [queue.totals for queue in queues if queue.totals is not None]
    return JobTotals(*map(sum, zip(*totals))) if len(totals) == len(queues) else None
