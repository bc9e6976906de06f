"""What ARC's own LDAP server has. Its configuration does not show that: old entries can stay for hours."""

from typing import NamedTuple, Optional

from glue_provider.admin.doctor.facts import Facts
from glue_provider.common.errors import DirectoryError, SchedulerError
from glue_provider.directory.client import Budget, Directory
from glue_provider.ldif.entry import Entry
from glue_provider.ldif.url import LdapUrl
from glue_provider.runner.deadline import Deadline

_BUDGET = Budget(10, 64 << 20)
_WANTED = "(|(objectClass=GlueCE)(objectClass=GLUE2ComputingService)(objectClass=GLUE2MappingPolicy))"


class ArcServer(NamedTuple):
    port: int
    entries: list[Entry]  # none if it does not answer

    @property
    def serves_alice(self) -> bool:
        return any(rule.lower().endswith(":alice") for each in self.entries for rule in each.all("GLUE2PolicyRule"))


def ask_arc(facts: Facts) -> Optional[ArcServer]:
    """None unless this machine has an ARC that we read."""
    port = next((gateway.ldap_port for gateway in facts.reading.gateways if gateway.ldap_port), None)
    if facts.replay or port is None:
        return None

    def search() -> list[Entry]:
        with Directory(LdapUrl("ldap", "127.0.0.1", port, ""), _BUDGET) as directory:
            asked = ("GLUE2PolicyRule", "GLUE2EntityOtherInfo", "GlueCECapability")
            return list(directory.search_all(directory.glue_bases(), _WANTED, asked))

    try:
        return ArcServer(port, Deadline(_BUDGET.seconds).run(f"asking port {port}", search))
    except (DirectoryError, SchedulerError):
        return ArcServer(port, [])
