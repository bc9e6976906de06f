"""Small Snapshots, built by hand. Unless a test says otherwise, there is one queue and one user, cms1 of the VO cms."""

from glue_provider import model
from glue_provider.config import Config
from glue_provider.model import CPUS, JOBS, Counted, JobState, Scope
from glue_provider.site.builder import survey

NOW = 1_800_000_000
HOUR = 3600
_CAPACITY = model.Capacity(64, 64, 64, 64)


def place(nodes="wn1", free=4, takes=1, **others):
    """`nodes` are separated by spaces. `free`, `takes` and `size` are CPUs, or amounts by resource."""
    size = others.pop("size", {})
    return model.Place(nodes.split(), _amounts(free), _amounts(takes), _amounts(size), **others)


def node_counted(nodes, free=4, **others):
    """A place whose nodes count towards caps on nodes."""
    return place(nodes, free, takes_once={model.NODES: 1}, **others)


def booking(start, end, takes=None, **others):
    """In hours from now."""
    amounts = None if takes is None else _amounts(takes)
    return model.Booking(f"reservation {start}-{end}", NOW + start * HOUR, NOW + end * HOUR, amounts, **others)


def job(*places, hours=1, **others):
    """A reference job, by default with room for 4 on one node. With `hours=None` it has no wall time."""
    return model.ReferenceJob(places or (place(),), model.UNLIMITED if hours is None else hours * HOUR, **others)


def cap(limit, resource=JOBS, scope=Scope.QUEUE, counted=Counted.RUNNING, setting="Max", queues=None, **others):
    in_queues = queues and frozenset(queues.split())
    return model.Cap(scope, model.Measure(counted, resource), limit, "server", setting, in_queues, **others)


def user_cap(limit, resource=JOBS, **others):
    return cap(limit, resource, Scope.USER, **others)


def names(users="", groups="", accounts=""):
    return model.Names(*(frozenset(each.split()) for each in (users, groups, accounts)))


def owner(user, account=""):
    """The group is the user's name without its number."""
    return model.Owner(user, user.rstrip("0123456789"), account)


def member(user, *caps, account="", **terms):
    """`terms` are for the queue grid."""
    return model.Member(owner(user, account), frozenset([model.Terms("grid", **terms)] if terms else []), caps)


def users(number):
    return [member(f"cms{each + 1}") for each in range(number)]


def tally(jobs, user="cms1", state=JobState.RUNNING, queues="grid", account="", qos="", **sums):
    return model.JobTally(model.JobKind(tuple(queues.split()), owner(user, account), state, qos), jobs, **sums)


def queue(*places, name="grid", caps=(), **others):
    reference = others.pop("job", None) or job(*places)
    nodes = {node: _CAPACITY for each in reference.places for node in each.nodes}
    return model.Queue(name, True, True, "up", nodes, reference, caps=tuple(caps), **others)


def site(*queues, members=None, jobs=(), **others):
    """Nobody but the members can submit."""
    hosts = sorted({node for each in queues for node in each.nodes})
    nodes = tuple(model.Node(name, model.NodeState.UP, _CAPACITY, model.Hardware(64)) for name in hosts)
    members = tuple(members or users(1))
    return model.Snapshot(
        "slurm", "1", NOW, queues, nodes, tuple(jobs), members=members, members_complete=True, **others
    )


def views(snapshot, **config):
    """By queue. The VO cms has the groups cms and cmsprd."""
    vos = {"cms": {"groups": ["cms", "cmsprd"]}, "atlas": {"groups": ["atlas"]}}
    view = survey(snapshot, Config.from_mapping({"ce": {"host": "ce"}, "vos": vos, **config}), NOW).view
    return {each.name: each for each in view.queues}


def offer(*queues, config=None, **others):
    """What the first queue offers to cms."""
    return views(site(*queues, **others), **config or {})[queues[0].name].vos["cms"]


def free_slots(*queues, **others):
    return offer(*queues, **others).free_slots


def _amounts(cpus_or_amounts):
    return {CPUS: cpus_or_amounts} if isinstance(cpus_or_amounts, int) else cpus_or_amounts
