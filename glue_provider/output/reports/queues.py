"""Each queue's state, access and limits."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from glue_provider.common.nodesets import fold
from glue_provider.model import LIMIT_NAMES, MEMORY, UNKNOWN, UNLIMITED, AccessList, Limits, Names, Queue, Scope
from glue_provider.output.explanation import Explainer
from glue_provider.output.reports.data import ReportData, Row, Section
from glue_provider.output.tables import Cell, Figure, Lines, Table, duration
from glue_provider.site.limits import CONFIGURATION
from glue_provider.site.view import JobSummary, Offer, QueueView, Status

_UNITS = {"time": "s", "jobs": "jobs", "slots": "slots", "memory": "MB"}
_PROSPECTS = ("Free slots", "Wait", "Worst wait")
_JOB_HEADERS = ("Queue", "For", "CPUs", "Memory (MB)", "GPUs", "Time", "It is")


def section(data: ReportData) -> Section:
    explainer = Explainer(data.config)
    rows = [_row(data, view, explainer) for view in data.survey.queue_views.values()]
    states = [
        [
            row["queue"],
            row["status"] if row["published"] else f"{row['status']}, not published",
            "" if row["priority"] is None else row["priority"],
            {None: None, True: "yes", False: "no"}[row["preemptable"]],
            row["running_jobs"],
            row["waiting_jobs"],
        ]
        for row in rows
    ]
    waits = [[row["queue"], *_figures(row)[1:]] for row in rows]
    access = [(row["queue"], row["access"], ", ".join(row["vos"])) for row in rows]
    by_owner = {row["queue"]: [each for each in row["limits"] if not each["name"].startswith("site_")] for row in rows}
    by_owner["whole site"] = [each for row in rows[:1] for each in row["limits"] if each["name"].startswith("site_")]
    limits = [
        [
            owner if place == 0 else "",
            limit["name"].removeprefix("site_").replace("_", " "),
            _shown(limit),
            limit["source"],
        ]
        for owner, own in by_owner.items()
        for place, limit in enumerate(each for each in own if each["value"] != UNLIMITED)
    ]
    return Section(
        rows,
        [
            Table("Queues", ["Queue", "State", "Priority", "Preemptable", "Running", "Waiting"], states),
            Table("Free slots and response times", ["Queue", *_PROSPECTS], waits),
            Table("Reference jobs", _JOB_HEADERS, list(_reference_jobs(rows))),
            Table("Access", ["Queue", "Open to", "VOs"], access),
            Table("Limits of queues", ["Queue", "Limit", "Value", "From"], limits, "No queue has a limit."),
        ],
        [Table("Why, for each queue and VO", ["Queue", "VO", "State", *_PROSPECTS, "Why"], list(_reasons(rows)))],
    )


def _row(data: ReportData, view: QueueView, explainer: Explainer) -> Row:
    queue = data.survey.queues[view.name]
    return {
        "queue": queue.name,
        **_offer(view.offer, explainer),
        "published": data.is_published(queue.name),
        "access": _access(queue.access_lists),
        "vos": list(view.vos),
        "priority": queue.priority,
        "preemptable": queue.preemptable,
        "running_jobs": view.offer.jobs.running,
        "waiting_jobs": view.offer.jobs.waiting,
        "limits": list(_limits(queue, view.offer.limits)),
        "vo_offers": {vo: _offer(offer, explainer) for vo, offer in view.vos.items()},
        "not_admitted": {vo: explainer.sentences(why) for vo, why in view.access.items() if vo not in view.vos},
    }


def _offer(offer: Offer, explainer: Explainer) -> Row:
    return {
        "status": offer.status.value,
        "free_slots": offer.free_slots,
        "estimated_wait": offer.estimated_wait,
        "worst_wait": offer.worst_wait,
        "reference_job": offer.job and _job(offer.job),
        "because": {figure: explainer.sentences(reasons) for figure, reasons in offer.reasons.items()},
    }


def _job(job: JobSummary) -> Row:
    return {
        "source": job.source.value,
        "cpus": job.cpus,
        "memory_mb": job.memory,
        "gpus": job.gpus,
        "wall_time": job.wall_time,
        "description": job.origin + (f"; it asks for {', '.join(job.wants)}" if job.wants else ""),
    }


def _reference_jobs(rows: Sequence[Row]) -> Iterator[list[Cell]]:
    """One line for all the VOs of a queue that have the same."""
    for row in rows:
        vos_by_job: dict[tuple[Cell, ...], list[str]] = {}
        for vo, offer in (row["vo_offers"] or {"everyone": row}).items():
            if job := offer["reference_job"]:
                figures = (
                    job["cpus"],
                    job["memory_mb"] or "",
                    job["gpus"] or "",
                    duration(job["wall_time"]) if job["wall_time"] else "",
                )
                vos_by_job.setdefault((*figures, job["description"]), []).append(vo)
        yield from ([row["queue"], ", ".join(vos), *cells] for cells, vos in vos_by_job.items())


def _reasons(rows: Sequence[Row]) -> Iterator[list[Cell]]:
    """All of them for the whole queue, and for each VO those that are its own."""
    for row in rows:
        for_everyone = _sentences(row)
        yield [row["queue"], "everyone", *_figures(row), Lines(for_everyone)]
        for vo, offer in row["vo_offers"].items():
            own = [sentence for sentence in _sentences(offer) if sentence not in for_everyone]
            yield ["", vo, *_figures(offer), Lines(own or ["the same as for everyone"])]
        if row["not_admitted"]:
            refusals = [sentence for sentences in row["not_admitted"].values() for sentence in sentences]
            yield ["", ", ".join(row["not_admitted"]), "", "", "", "", Lines(refusals)]


def _figures(offer: Row) -> list[Cell]:
    return [offer["status"], offer["free_slots"], duration(offer["estimated_wait"]), duration(offer["worst_wait"])]


def _sentences(offer: Row) -> list[str]:
    because = offer["because"]
    unusual_status = because["status"] if offer["status"] != Status.PRODUCTION else []
    return [*unusual_status, *because["free_slots"], *because["estimated_wait"]]


def _limits(queue: Queue, limits: Limits) -> Iterator[Row]:
    for name in LIMIT_NAMES:
        limit, source = limits.sourced(name)
        unit = _UNITS[name.rpartition("_")[2]]
        yield {"name": name, "value": None if limit is UNKNOWN else limit, "unit": unit, "source": source or None}
    shown = {*queue.limits.sources.values(), CONFIGURATION}
    for cap in queue.caps:
        is_on_people = cap.is_on_each or cap.scope is Scope.GROUP  # the section on users has those
        if cap.source not in shown and not is_on_people:
            name = f"{cap.scope.value}_{cap.measure.label}".replace(" ", "_")
            unit = "MB" if cap.measure.resource == MEMORY else cap.measure.resource.lower()
            yield {"name": name, "value": cap.limit, "unit": unit, "source": cap.source}


def _shown(limit: Row) -> Cell:
    if limit["value"] is None or limit["unit"] == "s":
        return duration(limit["value"])
    return Figure(f"{limit['value']:,} MB" if limit["unit"] == "MB" else f"{limit['value']:,}")


def _access(lists: Sequence[AccessList]) -> str:
    """A job must meet each part. The lists of accounts are joined into one."""
    allowed = [access.allow for access in lists if access.allow is not None]
    denied = [access.deny for access in lists if any(access.deny)]
    of_people = [names for names in allowed if names.users or names.groups]
    of_accounts = [names.accounts for names in allowed if not (names.users or names.groups)]
    if of_accounts:
        accounts = frozenset.intersection(*of_accounts).difference(*(names.accounts for names in denied))
        of_people.append(Names(accounts=accounts))
        denied = [names for names in denied if not names.accounts]
    parts = [*(_names(each) or "nobody" for each in of_people), *(f"not {_names(each)}" for each in denied)]
    return "; ".join(parts) or "everyone"


@lru_cache(maxsize=64)  # many queues admit the same thousands of accounts
def _names(names: Names) -> str:
    kinds = {"groups": names.groups, "accounts": names.accounts, "users": names.users}
    return " or ".join(f"{kind} {fold(listed).replace(',', ', ')}" for kind, listed in kinds.items() if listed)
