"""What GLUE asks of one value."""

import re
from datetime import datetime, timezone
from functools import lru_cache
from typing import Optional

from glue_provider.glue.catalogue import catalogue
from glue_provider.glue.values import UNDEFINED_TEXT, means_no_limit, means_unknown
from glue_provider.ldif.url import LdapUrl, needs_encoding
from glue_provider.validation.rules import Complaint, Rule, Value, one_of, shaped

# VO:atlas, VOMS:/atlas/Role=pilot, a certificate's /DC=org/CN=Name, or DENY: and one of those
ACCESS_RULE = r"(?i)(DENY: ?)?(VO:[^\s,/][^\s,]*|(VOMS|FQAN):/\S+|/\S.*)|DENY:\S+"
# 2026-01-31T23:59:59Z
_TIME = re.compile(r"(\d{4})-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)Z")
# -82.35
_DEGREES = re.compile(r" *[-+]?\d{1,3}(\.\d*)? *")
_BOOLEAN_NAMES = (
    "Distributed|Preemption|Reservation|BulkSubmission|Homogeneous|WorkingAreaShared|WorkingAreaGuaranteed"
    "|ConnectivityIn|ConnectivityOut|VirtualMachine"
)


@lru_cache(maxsize=4096)
def timestamp(text: str) -> Optional[float]:
    match = _TIME.fullmatch(text.strip(" "))
    if not match:
        return None
    year, month, day, hour, minute, second = map(int, match.groups())
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=timezone.utc).timestamp()
    except ValueError:
        return None


def number(value: Value) -> Optional[Complaint]:
    """The rule for every integer."""
    if value.number is None or value.attribute.endswith(("Priority", "ExitCode")):
        return None
    is_policy = value.attribute.startswith(("GlueCEPolicy", "GlueSAPolicy"))
    if value.number == -1 and is_policy:
        return None
    if value.number < 0 and is_policy:
        return Complaint("negative-policy", ", but a policy must be 0 or more, or -1 for no limit")
    if value.number < 0 and value.attribute.startswith("GLUE2"):
        remedy = "if there is no limit, or the value is unknown, leave the attribute out"
        return Complaint("negative-number", f", but GLUE 2 has no negative numbers; {remedy}")
    if value.number < 0:
        remedy = "if the value is unknown, leave the attribute out"
        return Complaint("negative-number", f", but only a policy can be negative; {remedy}")
    if means_unknown(value.number):
        return Complaint("placeholder", ", which means unknown; find out why the provider cannot read the batch system")
    if means_no_limit(value.number) and not is_policy:
        return Complaint(
            "undefined-value", ", which is a placeholder; give the real number, or leave the attribute out"
        )
    return None


def _degrees(limit: int) -> Rule:
    def rule(value: Value) -> Optional[Complaint]:
        if _DEGREES.fullmatch(value.text) and abs(float(value.text)) <= limit:
            return None
        return Complaint("bad-format", f", but must be decimal degrees from -{limit} to {limit}, such as 46.2")

    return rule


def _date(value: Value) -> Optional[Complaint]:
    if timestamp(value.text) is not None:
        return None
    return Complaint("bad-format", ", but must be a time in UTC, such as 2026-01-31T23:59:59Z")


def _undefined(value: Value) -> Optional[Complaint]:
    if value.text != UNDEFINED_TEXT:
        return None
    return Complaint("undefined-value", "; set the real value in the provider's configuration")


def _identifier(value: Value) -> Optional[Complaint]:
    if value.text == value.text.strip() and value.text.isprintable():
        return None
    return Complaint("stray-space", ", which has a space at one end or a control character; remove that character")


def _no_space(value: Value) -> Optional[Complaint]:
    if " " not in value.text:
        return None
    return Complaint("stray-space", "; remove the space, because some tools ignore all that follows it")


def _url(value: Value) -> Optional[Complaint]:
    try:
        LdapUrl.parse_published(value.text)
    except ValueError as error:
        return Complaint("bad-url", f": {error}")
    if needs_encoding(value.text):
        return Complaint("bad-url", "; percent-encode its special characters, for example %20 for a space")
    return None


def _key(value: Value) -> Optional[Complaint]:
    target, _, identifier = value.text.partition("=")
    if identifier.strip() and catalogue().attribute(target.strip()):
        return None
    example = "GlueClusterUniqueID=ce.example.org"
    return Complaint("bad-format", f", but must be an ID attribute and its value, as in {example}")


# By a pattern for the whole name. Of an attribute's rules, the first that complains is the last that runs.
RULES: dict[str, Rule] = {
    r".*": _undefined,
    r".*(ID|ForeignKey|ChunkKey)": _identifier,
    r"Glue(CE|Cluster|SubCluster|Host|SE)UniqueID": _no_space,
    r"GlueInformationServiceURL": _url,
    r"Glue(Foreign|Chunk)Key": _key,
    r"GlueCEStateStatus|GlueSEStatus": one_of("Production Queueing Draining Closed"),
    r"GlueServiceStatus": one_of("OK Warning Critical Unknown Other"),
    r"GlueSARetentionPolicy": one_of("custodial output replica"),
    r"GlueSAAccessLatency": one_of("online nearline offline"),
    r"GlueSAExpirationMode": one_of("neverExpire warnWhenExpired releaseWhenExpired"),
    r"GlueCEPolicyPreemption": one_of("0 1 -1"),
    r"GlueCEAccessControlBaseRule": shaped(ACCESS_RULE, "a rule such as VO:atlas, VOMS:/atlas/it or DENY:VO:cms"),
    r"GLUE2.*ServingState": one_of("production draining queueing closed", exact=True),
    r"GLUE2EndpointHealthState": one_of("ok warning critical unknown other", exact=True),
    r"GLUE2.*QualityLevel": one_of("development testing pre-production production", exact=True),
    r"GLUE2.*CPUMultiplicity": one_of(
        "singlecpu-singlecore singlecpu-multicore multicpu-singlecore multicpu-multicore", exact=True
    ),
    r"GLUE2ComputingEndpointStaging": one_of("none stagingin stagingout staginginout", exact=True),
    r"GLUE2.*ReservationPolicy": one_of("none mandatory optional", exact=True),
    r"GLUE2(StorageShareAccess|DataStore)Latency": one_of("online nearline offline", exact=True),
    r"GLUE2StorageShareExpirationMode": one_of("neverexpire warnwhenexpired releasewhenexpired"),
    rf"GLUE2.*({_BOOLEAN_NAMES})": one_of("TRUE FALSE UNDEFINED"),
    r"GLUE2(Service|Endpoint)Capability": shaped(r"[\w.:-]+", "one name such as executionmanagement.jobexecution"),
    r"GLUE2PolicyUserDomainForeignKey": shaped(r"[^,]+", "one VO; write each VO on its own line"),
    r"GLUE2PolicyRule": shaped(r"\S+|[\w.-]+:.+|[/<].+", "a rule such as vo:atlas"),
    r"GLUE2EndpointURL": shaped(r"[A-Za-z][\w+.-]*:\S+", "a URL such as https://ce.example.org:443/arex"),
    r"GLUE2ComputingShareFreeSlotsWithDuration": shaped(
        r"\d{1,20}(:\d{1,20})?( +\d{1,20}(:\d{1,20})?)*", "slots and seconds, such as 16:3600 8:86400"
    ),
    r"GLUE2EntityValidity": shaped(r"\d{1,20}", "a whole number of seconds"),
    r"GLUE2BenchmarkValue|GLUE2.*ScalingFactor": shaped(r"\d+(\.\d*)?([eE][-+]?\d+)?", "a number, 0 or more"),
    r"GLUE2(EntityCreationTime|EndpointStartTime|EndpointDowntime(Announce|Start|End))": _date,
    r"GLUE2ApplicationEnvironmentRemovalDate": _date,
    r"GLUE2ComputingActivity(ComputingManager)?(Submission|Start|End|ProxyExpiration|WorkingAreaErase)Time": _date,
    r"(GLUE2Location|GlueSite)Latitude": _degrees(90),
    r"(GLUE2Location|GlueSite)Longitude": _degrees(180),
}
