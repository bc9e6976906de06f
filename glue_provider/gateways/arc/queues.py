"""What arc.conf says about each queue: its default job, its limits and its nodes."""

import re
import shlex
from pathlib import Path
from typing import Any

from glue_provider.backends.htcondor.commands.expressions import quoted
from glue_provider.gateways.arc.conf import ArcConf
from glue_provider.gateways.benchmarks import benchmarks_in
from glue_provider.model import GatewayJob, JobRequest, Passage, Sourced

# For each scheduler in `lrms`: its backend, and the start of the names of its options.
SCHEDULERS = {
    "slurm": ("slurm", "slurm"), "slurmpy": ("slurm", "slurm"), "pbs": ("pbs", "pbs"), "pbspro": ("pbs", "pbs"),
    "lsf": ("lsf", "lsf"), "condor": ("htcondor", "condor"),
}  # fmt: skip
_REQUIREMENTS = {"slurm": "slurm_requirements", "pbs": "pbs_queue_node", "lsf": "lsf_architecture"}
_LIMITS = {"maxwalltime": "wall_time", "maxcputime": "cpu_time", "maxslotsperjob": "job_slots"}
_AS_ON_THIS_MACHINE = "adotf"
_OS_RELEASE = Path("/etc/os-release")
_OS_FAMILIES = ("linux", "macosx", "solaris", "windows")
_NAME_AND_VERSION = re.compile(r"(?!linux-|glibc-)(.+?)-(\d.*)", re.IGNORECASE)  # AlmaLinux-9.4
_MODEL_AND_CLOCK = re.compile(r"(.+?)\s+@\s*(\d{1,5}(?:\.\d+)?)\s*([MG])Hz", re.IGNORECASE)
_TARGET = re.compile(r"\bTARGET\.", re.IGNORECASE)


def batch_settings(conf: ArcConf) -> dict[str, Any]:
    """In the keys of our section `batch`."""
    system, prefix = SCHEDULERS[conf.scheduler]
    settings: dict[str, Any] = {"system": system}
    if (folder := conf.get(f"{prefix}_bin_path", "lrms")) not in ("", "/usr/bin"):
        settings["bin_dir"] = folder
    if system == "htcondor":
        settings["htcondor"] = {"queues": {name: _htcondor_queue(conf, name) for name in conf.named("queue")}}
        if (path := conf.get("condor_config", "lrms")) not in ("", "/etc/condor/condor_config"):
            settings["env"] = {"CONDOR_CONFIG": path}
    return settings


def _htcondor_queue(conf: ArcConf, name: str) -> dict[str, Any]:
    """HTCondor has no queues. ARC gives each job an attribute, and requirements that choose its slots."""
    keys = {"jobs": f"NordugridQueue =?= {quoted(name)}", "job_attributes": {"NordugridQueue": name}}
    requirements = conf.get("condor_requirements", f"queue:{name}", "lrms")
    return {**keys, "slots": _TARGET.sub("", requirements)} if requirements else keys


def passage_for_anyone(conf: ArcConf, queue: str) -> Passage:
    block = f"queue:{queue}"
    limits = {
        name: Sourced(value, f"{option} in {conf.path}")
        for option, name in _LIMITS.items()
        if (value := conf.number(option, block, "infosys/cluster"))
    }
    return Passage(
        _default_job(conf, block), limits, min_wall_time=conf.number("minwalltime", block, "infosys/cluster")
    )


def _default_job(conf: ArcConf, block: str) -> GatewayJob:
    memory = conf.number("defaultmemory", block, "lrms") or None
    option = _REQUIREMENTS.get(SCHEDULERS[conf.scheduler][0], "")
    added = conf.all(block, option) or conf.all("lrms", option)
    request = JobRequest(cpus=1, memory=memory, memory_follows_cpus=bool(memory))
    return GatewayJob("ARC", request, {option: " ".join(added)} if added else {})


def node_settings(conf: ArcConf, queue: str) -> dict[str, Any]:
    """In the keys of our section `node_defaults`."""
    blocks = (f"queue:{queue}", "infosys/cluster")
    access = conf.all("infosys/cluster", "nodeaccess")
    found = {
        "os": _operating_system(conf, blocks),
        "cpu": _processor(conf, blocks),
        "benchmarks": _benchmarks(conf, blocks[0]) or _benchmarks(conf, "lrms"),
        "network": {way: way in access for way in ("inbound", "outbound")} if access else {},
    }
    return {key: facts for key, facts in found.items() if facts}


def _operating_system(conf: ArcConf, blocks: tuple[str, str]) -> dict[str, str]:
    name, release = conf.get("osname", *blocks), conf.get("osversion", *blocks)
    systems = conf.all(blocks[0], "opsys")
    if not name:
        named = next(filter(None, map(_NAME_AND_VERSION.fullmatch, systems)), None)
        name, version = named.groups() if named else _own_system() if _AS_ON_THIS_MACHINE in systems else ("", "")
        release = release or version
    family = conf.get("osfamily", *blocks).lower() or ("linux" if _AS_ON_THIS_MACHINE in systems else "")
    facts = {"name": name, "release": release, "family": family if family in _OS_FAMILIES else ""}
    return {key: fact for key, fact in facts.items() if fact}


def _own_system() -> tuple[str, str]:
    try:
        pairs = dict(word.partition("=")[::2] for word in shlex.split(_OS_RELEASE.read_text(), comments=True))
    except (OSError, ValueError):
        return "", ""
    return pairs.get("ID", ""), pairs.get("VERSION_ID", "")


def _processor(conf: ArcConf, blocks: tuple[str, str]) -> dict[str, Any]:
    """By default ARC gives that of its own host, which is often a small virtual machine. We leave that out."""
    facts: dict[str, Any] = {}
    if (architecture := conf.get("architecture", *blocks)) not in ("", _AS_ON_THIS_MACHINE):
        facts["architecture"] = architecture
    if (model := conf.get("nodecpu", *blocks)) not in ("", _AS_ON_THIS_MACHINE):
        facts["model"] = model
        if found := _MODEL_AND_CLOCK.fullmatch(model):
            facts.update(model=found[1], clock_mhz=round(float(found[2]) * (1000 if found[3] in "Gg" else 1)))
    return facts


def _benchmarks(conf: ArcConf, block: str) -> dict[str, float]:
    found = benchmarks_in(" ".join(conf.all(block, "benchmark")))
    return {} if found == {"hep-spec06": 1} else found  # that is ARC's filler
