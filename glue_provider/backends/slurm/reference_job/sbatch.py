"""The options of sbatch that a gateway adds to each job."""

import re
import shlex
from collections.abc import Iterator

from glue_provider.backends.shared.units import count, megabytes
from glue_provider.backends.slurm.commands import gres, scontrol
from glue_provider.backends.slurm.reference_job.options import YES, JobOptions
from glue_provider.model import GatewayJob, JobRequest

_LONG_NAMES = {
    "A": "account", "C": "constraint", "G": "gpus", "J": "job-name", "L": "licenses", "N": "nodes",
    "c": "cpus-per-task", "n": "ntasks", "p": "partition", "q": "qos", "t": "time", "w": "nodelist", "x": "exclude",
}  # fmt: skip
_AS_TEXT = {
    "account": "account", "qos": "qos", "constraint": "features", "licenses": "licences", "nodelist": "required",
    "exclude": "excluded", "reservation": "reservation",
}  # fmt: skip
# A job with a lower priority still comes after the same waiting jobs: all that are due.
_HARMLESS = frozenset({
    "comment", "export", "get-user-env", "job-name", "mail-type", "mail-user", "nice", "no-kill", "no-requeue",
    "open-mode", "propagate", "requeue", "signal", "wckey",
})  # fmt: skip
_OPTION = re.compile(r"--([a-z-]{1,30})(?:=(.*))?|-([A-Za-z])(.*)")


def as_submitted(job: GatewayJob) -> GatewayJob:
    request, uncounted = job.request, list(job.uncounted)
    options = JobOptions.of(request)
    options = options._replace(account=job.account.lower()) if job.account else options
    options = options._replace(exclusive="NODE") if job.takes_node else options
    for setting, text in job.requirements.items():
        for name, value in _options_in(text):
            try:
                request, options = _with_option(request, options, name, value)
            except ValueError:
                uncounted.append(f"--{name}" if name else setting)
    return GatewayJob(job.source, request._replace(options=options.as_pairs()), uncounted=tuple(uncounted))


def _options_in(text: str) -> Iterator[tuple[str, str]]:
    """A word that belongs to no option has an empty name."""
    try:
        words = shlex.split(text, comments=True)
    except ValueError:
        words = ["?"]
    while words:
        found = _OPTION.fullmatch(words.pop(0))
        if not found:
            yield "", ""
            continue
        value = found[2] or found[4] or ("" if not words or words[0].startswith("-") else words.pop(0))
        yield found[1] or _LONG_NAMES.get(found[3], ""), value


def _with_option(request: JobRequest, options: JobOptions, name: str, value: str) -> tuple[JobRequest, JobOptions]:
    """Raises ValueError for one that we cannot count."""
    if name in _HARMLESS or (name in ("nodes", "ntasks", "ntasks-per-node") and value == "1"):
        return request, options
    if name in _AS_TEXT:
        return request, options._replace(**{_AS_TEXT[name]: value.lower() if name in ("account", "qos") else value})
    if name == "exclusive":
        return request, options._replace(exclusive=value.upper() or "NODE")
    if name == "tmp":
        return request, options._replace(disk=str(megabytes(value)))
    if name in ("gres", "gpus", "gpus-per-node", "gpus-per-task"):
        asked = value if name == "gres" else f"gpu:{value}"
        further = ",".join(f"{kind}={amount}" for kind, amount in sorted(gres.asked_for(asked).items()))
        return request._replace(gpus=gres.gpus_of_job(asked) or request.gpus), options._replace(gres=further)
    if name == "time" and isinstance(seconds := scontrol.time_limit(value), int):
        return request._replace(wall_time=seconds or None), options
    if name == "cpus-per-task":
        cpus = (request.cpus or 1) * count(value)
        memory = request.memory * count(value) if request.memory and request.memory_follows_cpus else request.memory
        return request._replace(cpus=cpus, memory=memory), options
    # sbatch refuses a job that gives its memory in both ways.
    if name == "mem-per-cpu" and (request.memory_follows_cpus or not request.memory):
        return request._replace(memory=megabytes(value) * (request.cpus or 1), memory_follows_cpus=True), options
    if name == "mem" and not request.memory_follows_cpus:
        memory = megabytes(value)
        return request._replace(memory=memory or None), options._replace(all_memory="" if memory else YES)
    raise ValueError(name)
