"""A job that names no account goes to its user's default one. That matters for users who have several."""

from collections.abc import Callable

from glue_provider.backends.optional import Notices
from glue_provider.backends.slurm.accounts import AccountTree
from glue_provider.model import Owner
from glue_provider.runner import Output, Runner

_COMMAND = ("sacctmgr", "-P", "show", "user", "format=User,DefaultAccount")


def passed_over(
    tree: AccountTree, runner: Runner, stand_in: Callable[[Owner], Owner], notices: Notices
) -> set[tuple[str, str]]:
    """Users, each with an account that the reference job does not get.

    An account that belongs to another VO than the default one is not among them: that VO's jobs must name it.
    """
    if not tree.with_several or not runner.offers(*_COMMAND):
        return set()
    output = runner.start(*_COMMAND, optional=True)
    defaults = notices.attempt(output, "the default account of each user is unknown", _read_defaults) or {}
    found = set()
    for account, users in tree.users.items():
        for user in filter(tree.with_several.__contains__, users):
            default = defaults.get(user, account)
            if default != account and user in tree.users.get(default, ()):
                owner = Owner(user, runner.people.primary_group(user), account)
                if stand_in(owner) == stand_in(owner._replace(account=default)):
                    found.add((user, account))
    return found


def _read_defaults(output: Output) -> dict[str, str]:
    # cms001|cms
    return dict(line.split("|") for line in output.lines())
