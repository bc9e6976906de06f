"""Checks on the gateways that we read."""

from collections.abc import Iterator

from glue_provider.admin.doctor.contradictions import contradictions
from glue_provider.admin.doctor.facts import Facts
from glue_provider.admin.doctor.verdicts import Verdict, failed, from_notices, ok, skipped
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.gateways import read_gateways
from glue_provider.gateways.base import JOBS_UNKNOWN
from glue_provider.model import Gateway
from glue_provider.runner.deadline import Deadline

_NONE_IS_READ = "no ARC or HTCondor-CE on this machine is read"


def agrees(facts: Facts) -> Verdict:
    reading = facts.reading
    if not reading.gateways:
        return skipped(_NONE_IS_READ)
    notices = list(contradictions(facts.own_config, reading))
    sources = " and ".join(gateway.source for gateway in reading.gateways)
    return from_notices(notices) if notices else ok(f"our settings agree with {sources}")


def readable(facts: Facts) -> Verdict:
    ours, user = facts.reading.gateways, facts.bdii.user
    if not ours or facts.replay:
        return skipped(_NONE_IS_READ)
    if not facts.bdii.can_be_user():
        return skipped("only root can try that as BDII's user" if user else "there is no BDII on this machine")
    # A user who has never seen the jobs or the map files gets only a warning.
    needed = [each._replace(backlog=None, map_files=()) for each in ours]
    try:
        with facts.as_bdii():
            theirs = read_gateways(facts.own_config, needed, Deadline(facts.config.batch.timeout))
    except SchedulerError as failure:
        return failed(f"{user} cannot read the gateway: {failure}", "see the manual's page on your gateway")
    notices = [each for pair in zip(ours, theirs.gateways) for each in _unseen(*pair, user or "")]
    return from_notices(notices) if notices else ok(f"{user} can read the gateway")


def _unseen(ours: Gateway, theirs: Gateway, user: str) -> Iterator[Notice]:
    if vos := [name for name, vo in ours.vos.items() if vo.is_complete and vo != theirs.vos.get(name)]:
        message = f"{user} cannot read the files that give the accounts of {', '.join(vos)}"
        yield Notice("gateway-accounts-unseen", message, "let it read those files, or set vos.NAME.groups")
    if ours.backlog is not None and theirs.backlog is None:
        message = f"{user} cannot count the jobs that wait in {ours.host}"
        yield Notice(JOBS_UNKNOWN, message, "let it list ARC's control directory")
