"""A running job's ad as it was when the job was submitted. The state keeps it, so it has only what a match needs."""

import re
from collections.abc import Collection

from glue_provider.backends.htcondor.commands.ads import ClassAd, only
from glue_provider.backends.htcondor.commands.expressions import quoted
from glue_provider.backends.htcondor.commands.matcher import JOB_ATTRIBUTES
from glue_provider.backends.htcondor.commands.rows import amount
from glue_provider.backends.htcondor.reference_job.ads import GROUP, PERSONAL, UNDEFINED

# What `as_submitted` reads, besides the attributes that the slots need.
READ_ATTRIBUTES = (*JOB_ATTRIBUTES, "concurrencylimitsexpr", "executablesize", "transferinputsizemb")

_ADDED_BY_A_MATCH = re.compile(
    r"match_\w+|machineattr\w+|lastmatch\w+|\w+provisioned|assigned\w+|(last)?remote(host|pool|slotid)|job\w*start\w*date"
    r"|(memory|cpus|gpus\w*)usage|(resident|proportional)setsize\w*|(last)?(hold|vacate)reason\w*|exit(code|signal)"
)
_COUNTED_FROM_ZERO = re.compile(
    r"num(job|shadow|system|ckpts|restarts|holds|vacates)\w*|jobruncount|remote(wallclocktime|usercpu|syscpu)"
    r"|(cumulative|committed)\w+"
)
_TIMES_OF_SUBMISSION = ("qdate", "enteredcurrentstatus")
_IDLE = "1"

_PRIVATE = re.compile(
    r"env|environment|args|arguments|cmd|iwd|in|out|err|userlog|notifyuser|jobbatchname|jobdescription"
    r"|transfer(input|output|outputremaps|key)|\w*(x509|token|secret|passw|credential|claimid|subject|email|accesskey)\w*"
)
_SAME_FOR_A_WHOLE_VO = re.compile(r"(orig_)?(x509userproxy(voname|firstfqan)|authtoken(issuer|groups))")


def as_submitted(running: ClassAd, needs: Collection[str], group: str) -> ClassAd:
    """`needs` has the attributes that the slots look for in a job. `group` is its accounting group, if the pool has it.

    Empty if the job's own request depends on something private.
    """
    ad = {name: _when_new(name, running) for name in running if not _ADDED_BY_A_MATCH.fullmatch(name)}
    if "concurrencylimitsexpr" in ad:
        ad["concurrencylimits"] = ad["concurrencylimitsexpr"]
    submitter = running.get(GROUP, "").strip('"')
    if group or submitter:  # without the user's name at its end
        ad[GROUP] = quoted(group or submitter.rpartition(".")[0] or submitter)
    ad = {name: expression for name, expression in ad.items() if name not in PERSONAL}

    kept = dict(only((*JOB_ATTRIBUTES, GROUP) if group else JOB_ATTRIBUTES, ad))
    if any(map(_is_private, kept)) or "requirements" not in kept:
        return {}
    for name in set(needs) - PERSONAL:
        needed = only([name], ad) or {name: UNDEFINED}
        if name not in ad or not any(map(_is_private, needed)):
            kept.update(needed)
    return kept


def _when_new(name: str, running: ClassAd) -> str:
    if name == "jobstatus":
        return _IDLE
    if name in _TIMES_OF_SUBMISSION:
        return "time()"
    if _COUNTED_FROM_ZERO.fullmatch(name):
        return "0"
    # Until the job is measured, these are the sizes of its files, in kB.
    program = amount(running.get("executablesize", "")) if name in ("imagesize", "diskusage") else None
    if program is None:
        return running[name]
    input_files = (amount(running.get("transferinputsizemb", "")) or 0) * 1024
    return str(max(program + (input_files if name == "diskusage" else 0), 1))


def _is_private(name: str) -> bool:
    return bool(_PRIVATE.fullmatch(name)) and not _SAME_FOR_A_WHOLE_VO.fullmatch(name)
