"""A job that names no account goes to its user's default one. That matters for users who have several."""

from collections import Counter
from collections.abc import Callable

from glue_provider.backends.shared.notices import Notices
from glue_provider.backends.slurm.commands import argv
from glue_provider.backends.slurm.limits.records import Associations
from glue_provider.model import Owner
from glue_provider.runner import Output, Runner


def non_default_accounts(
    associations: Associations, runner: Runner, vo_of: Callable[[Owner], str], notices: Notices
) -> set[tuple[str, str]]:
    """Accounts, each with a user whose reference job does not get it.

    An account that belongs to another VO than the default one is not among them: that VO's jobs must name it.
    """
    accounts_of = Counter(user for _, user in associations.users)
    if max(accounts_of.values(), default=0) < 2:
        return set()
    output = runner.start(*argv.DEFAULT_ACCOUNTS, optional=True)
    defaults = notices.attempt(output, "the default account of each user is unknown", _read_defaults) or {}
    found = set()
    for account, user in associations.users:
        default = defaults.get(user, account)
        if default != account and (default, user) in associations.users:
            group = runner.people.primary_group(user)
            if vo_of(Owner(user, group, account)) == vo_of(Owner(user, group, default)):
                found.add((account, user))
    return found


def _read_defaults(output: Output) -> dict[str, str]:
    # cms001|cms
    rows = (line.split("|") for line in output.lines())
    return {user: account.lower() for user, account in rows}
