"""Asking for the jobs, and holding them against the counts of the other commands."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.base import Request
from glue_provider.backends.lsf.commands.running import BJOBS, BJOBS_ARRAYS, BJOBS_PENDING, LsfCommands
from glue_provider.backends.lsf.jobs.by_host import JobsByHost
from glue_provider.backends.lsf.jobs.forgeries import remove_forged_rows
from glue_provider.backends.lsf.jobs.ids import ListedIds
from glue_provider.backends.lsf.jobs.listing import LsfJobListing
from glue_provider.backends.lsf.jobs.pending import LsfPendingReasons, read_reasons, read_throttles
from glue_provider.backends.lsf.limits.busers import BusersRow
from glue_provider.backends.lsf.queues.definitions import LsfQueue, SlotCounts, read_slot_counts
from glue_provider.model import Detail, JobTally, Throttle
from glue_provider.runner import Runner


class LsfJobs(NamedTuple):
    tallies: tuple[JobTally, ...]  # none, if the jobs are hidden
    by_host: JobsByHost
    are_hidden: bool
    ids: ListedIds
    running_ids: Mapping[str, ListedIds]  # by VO


def ask_for_jobs(
    commands: LsfCommands,
    runner: Runner,
    queues: Sequence[LsfQueue],
    hosts: Container[str],
    user_rows: Optional[Mapping[str, BusersRow]],
    request: Request,
) -> LsfJobs:
    """`queues` and `user_rows` must have been read before, so that a job that ends meanwhile does not look forged."""

    def count_again() -> Mapping[str, SlotCounts]:
        return commands.attempt("bqueues -w", "jobs that have just started may be left out", read_slot_counts) or {}

    by_host = JobsByHost(hosts, runner.now)
    listing = LsfJobListing(runner, _ask_for_reasons(commands, queues, request.details), by_host, request.vo_of)
    commands.read(BJOBS, listing.read, commands.notices)
    are_hidden = _are_hidden(listing, queues, runner.people.me)
    if notice := remove_forged_rows(listing, queues, user_rows, count_again):
        commands.notices.append(notice)
    return LsfJobs(() if are_hidden else listing.tallies(), by_host, are_hidden, listing.ids, listing.running_ids)


def ask_for_throttles(commands: LsfCommands) -> tuple[Throttle, ...]:
    return commands.attempt(BJOBS_ARRAYS, "array limits are unknown", read_throttles) or ()


def _ask_for_reasons(commands: LsfCommands, queues: Sequence[LsfQueue], details: Detail) -> LsfPendingReasons:
    if any(queue.has_waiting_jobs for queue in queues) or Detail.WAITING in details:
        return commands.attempt(BJOBS_PENDING, "why jobs wait is unknown", read_reasons) or LsfPendingReasons()
    return LsfPendingReasons()


def _are_hidden(listing: LsfJobListing, queues: Sequence[LsfQueue], me: str) -> bool:
    """Whether `bqueues` counts other people's jobs, and `bjobs` shows none."""
    if any(key.user != me for key in listing.rows):
        return False
    counts = [queue.use for queue in queues if queue.use]
    own_started = sum(rows.slots for key, rows in listing.rows.items() if key.is_started)
    # Our own waiting jobs may take any number of slots, so with some of those only started slots can tell.
    ours_wait = any(not key.is_started for key in listing.rows)
    others_wait = not ours_wait and any(use.pending for use in counts)
    return others_wait or sum(use.started for use in counts) > own_started
