"""The jobs that a VO sends again and again, drawn at random for the judge."""

from dataclasses import dataclass, field

ONE_HOST = "span[hosts=1]"
_SHAPES = [
    (1, ""), (1, ""), (1, ""), (2, ""), (3, ""), (2, ONE_HOST), (4, ONE_HOST), (8, ONE_HOST),
    (4, "span[ptile=2]"), (2, "span[ptile=1]"), (3, "span[ptile=2]"), (2, "span[ptile=4]"),
]  # fmt: skip


@dataclass
class DrawnJob:
    slots: int = 1
    options: list = field(default_factory=list)  # of bsub
    by_esub: dict = field(default_factory=dict)  # what the site's esub changes, such as LSB_SUB_RES_REQ
    running: int = 10


def draw_usual_job(dice, site, queue):
    """It also gives the site what ten such jobs need, and room for some more."""
    job = DrawnJob(running=dice.randint(10, 12))
    settings = site.queues[queue]
    if dice.random() < 0.08:
        settings["EXCLUSIVE"] = "Y"
        job.options, job.running = ["-x", "-n", dice.choice("112")], 10
        _add_hosts(site, settings, [dice.choice([2, 4]) for _ in range(11)])
        return job

    job.slots, span = dice.choice(_SHAPES)
    size = max(2 * job.slots, 8) if job.slots > 1 else 4
    added = _add_hosts(
        site, settings, [size + dice.choice([0, 0, 4]) for _ in range(job.running * job.slots // size + 1)]
    )
    requirement = " ".join(filter(None, [_draw_select(dice, site, added), _draw_rusage(dice, site, job, added), span]))
    if "select[ssd]" in settings.get("RES_REQ", ""):
        site.with_ssd += added
    if "lic" in settings.get("RES_REQ", ""):
        site.licences += job.running
    for limit in {"QJOB_LIMIT", "UJOB_LIMIT"} & settings.keys():
        settings[limit] += job.running * job.slots // (1 if limit == "QJOB_LIMIT" else 2)
    if "HJOB_LIMIT" in settings:
        settings["HJOB_LIMIT"] = max(settings["HJOB_LIMIT"], size)

    if dice.random() < 0.5:
        job.by_esub = {"LSB_SUB_NUM_PROCESSORS": job.slots, "LSB_SUB_MAX_NUM_PROCESSORS": job.slots}
        job.by_esub.update({"LSB_SUB_RES_REQ": f'"{requirement}"'} if requirement else {})
    else:
        job.options = ["-n", str(job.slots), *(["-R", requirement] if requirement else [])]
    if dice.random() < 0.15:
        others = [host for host in settings.get("HOSTS", " ".join(site.hosts)).split() if host not in added]
        job.options += ["-m", " ".join([*added, dice.choice(others)])]
    if dice.random() < 0.6:
        job.options += ["-W", str(min(dice.choice([15, 120, 1200]), settings.get("RUNLIMIT", 1200)))]
    if dice.random() < 0.3:
        job.options += ["-M", "3000", "-P", "production"]
    return job


def _add_hosts(site, settings, sizes):
    added = {f"wn{number:02}": slots for number, slots in enumerate(sizes, start=len(site.hosts) + 1)}
    site.hosts.update(added)
    if "HOSTS" in settings:
        settings["HOSTS"] += " " + " ".join(added)
    return list(added)


def _draw_select(dice, site, added):
    condition = dice.choice(["", "", "", "ssd", "os==el9", "mem>1500", "hname!=wn01", "ssd || ncpus>8"])
    if "ssd" in condition:
        site.with_ssd += added
    site.with_el9 += [*added, "wn02"]
    return f"select[{condition}]" if condition else ""


def _draw_rusage(dice, site, job, added):
    amounts = []
    if dice.random() < 0.45:
        amounts.append(f"mem={min(dice.choice([900, 1900, 2500]) * job.slots, 3900)}")
    if dice.random() < 0.2:
        amounts.append("lic=1")
        site.licences += job.running
    if dice.random() < 0.2:
        amounts.append("gpu=1")
        site.gpus.update({host: -(-job.running * job.slots // len(added)) for host in added}, wn01=2)
    return f"rusage[{':'.join(amounts)}]" if amounts else ""
