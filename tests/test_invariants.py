"""What holds for any cluster that a backend could describe."""

import random
import time
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from glue_provider import model
from glue_provider.app.provider import entries_without_probes
from glue_provider.config import Config
from glue_provider.ldif.writer import format_entries
from glue_provider.site.builder import survey
from tests.support.agreement import assert_versions_agree
from tests.support.command import Entries
from tests.validation.samples import findings

VOS = ["atlas", "cms", "CMS"]
names = st.text("aAé_,+ \\(#dn:", min_size=1, max_size=4).filter(lambda name: name.strip() == name and "  " not in name)
limits = st.sampled_from([model.UNLIMITED, model.UNLIMITED, model.UNKNOWN, 0, 1, 59, 90, 3600])
measures = st.builds(model.Measure, st.sampled_from(model.Counted), st.sampled_from([model.JOBS, model.CPUS]))
owners = st.builds(model.Owner, st.sampled_from(["u1", "u2"]), st.sampled_from([*VOS, "local", ""]))


def tally(kind, jobs, cpus, times):
    first, last = times
    started = last if kind.state is model.JobState.RUNNING else None
    return model.JobTally(kind, jobs, cpus, first_submitted=first, last_submitted=last, last_started=started)


@st.composite
def nodes(draw, name):
    cpus, state = draw(st.sampled_from([1, 4, 64])), draw(st.sampled_from(model.NodeState))
    slots = cpus + draw(st.integers(0, 2))
    used = draw(st.integers(0, slots))
    free = (slots - used) * state.in_service
    hardware = model.Hardware(cpus, draw(st.sampled_from([None, 1])), draw(st.sampled_from([None, 7900, 8000, 64000])))
    capacity = model.Capacity(cpus, max(min(free, cpus - used), 0), slots, free)
    return model.Node(name, state, capacity, hardware, used, load=model.Load(draw(st.none() | st.floats(0, 99))))


@st.composite
def snapshots(draw):
    hosts = [draw(nodes(name)) for name in draw(st.sets(names, max_size=5))]
    queues = []
    for name in draw(st.sets(names.filter(str.isascii).filter(lambda name: "dn:" not in name), min_size=1, max_size=3)):
        cap = st.builds(
            model.Cap, st.sampled_from(model.Scope), measures, st.integers(0, 9), st.just("queue"), st.just("Max")
        )
        offers = {host.name: host.capacity for host in hosts if draw(st.booleans())}
        places = [model.Place([n], {model.CPUS: offer.free_slots}, {model.CPUS: 1}) for n, offer in offers.items()]
        queues.append(
            model.Queue(
                name,
                draw(st.booleans()),
                draw(st.booleans()),
                "State",
                offers,
                model.ReferenceJob(places),
                model.Limits(**{name: draw(limits) for name in model.LIMIT_NAMES}),
                caps=tuple(draw(st.lists(cap, max_size=2))),
                access_lists=tuple(
                    model.AccessList("AllowGroups", model.Names(groups=g))
                    for g in draw(st.lists(st.frozensets(st.sampled_from(VOS)), max_size=1))
                ),
            )
        )
    places = st.lists(st.sampled_from([queue.name for queue in queues]), min_size=1, max_size=2, unique=True).map(tuple)
    kinds = st.builds(model.JobKind, places, owners, st.sampled_from(model.JobState))
    times = st.lists(st.floats(-1e8, 1e8), min_size=2, max_size=2).map(sorted)
    tallies = st.builds(tally, kinds, st.integers(1, 5000), st.none() | st.integers(1, 99), times)
    jobs = tuple(draw(st.lists(tallies, max_size=8)))
    return model.Snapshot("slurm", "1", 0, tuple(queues), tuple(hosts), jobs)


def published(snapshot, config):
    return format_entries(entries_without_probes(survey(snapshot, config, time.time()).view, config))


@given(snapshots(), st.sampled_from(["none", "cream", "arc", "htcondor-ce"]), st.booleans())
def test_generated_clusters(snapshot, gateway, with_vos):
    vos = {vo: {"groups": [vo]} for vo in VOS if with_vos}
    config = Config.from_mapping({"ce": {"host": "ce.example.org", "gateway": gateway}, "vos": vos})
    text = published(snapshot, config)
    assert [each for each in findings(text) if each["severity"] != "info"] == []
    entries = Entries.parse(text)
    assert_versions_agree(entries)
    assert (len(entries.ces), len(entries.of("GlueHost"))) == (len(snapshot.queues), len(snapshot.nodes))
    for name, ce in entries.ces.items():
        views = entries.views(name).values()
        for figure in ("StateRunningJobs", "StateWaitingJobs"):
            assert sum(view[figure] for view in views) <= ce[figure]
        for offer in (ce, *views):
            assert offer["FreeCPUs"] <= offer["TotalCPUs"]
            assert (offer["FreeJobSlots"] or 0) <= offer["AssignedJobSlots"]
            assert offer["EstimatedResponseTime"] > 0 or (offer["Status"] == "Production" and offer["FreeJobSlots"])

    shuffled = random.Random(0).sample(snapshot.nodes, len(snapshot.nodes))
    later = replace(snapshot, nodes=tuple(shuffled), queues=snapshot.queues[::-1], jobs=())
    assert [entry.dn for entry in Entries.parse(published(later, config))] == [entry.dn for entry in entries]
