"""The access lists that apply to each queue: the server's and its own."""

from collections.abc import Iterator

from glue_provider.backends.base import Request
from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.queues.acls import AclReader, either
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.common.notices import Notice
from glue_provider.model import AccessList, Doubt
from glue_provider.runner.people import People


class PbsAccess:
    def __init__(self, setup: PbsSetup, request: Request, people: People) -> None:
        self._setup = setup
        self._request = request
        self.reader = reader = AclReader(setup.server, request.submit_hosts, people, setup.product)
        hosts_of_server = _hosts_of_torque_server if setup.product.is_torque else _hosts_of_openpbs_server
        self._server_hosts, self.doubts = hosts_of_server(setup, reader)
        self._server_users = [reader.users(setup.server)] if setup.server.is_true("acl_user_enable") else []

    def lists_of(self, queue: PbsRecord) -> tuple[AccessList, ...]:
        return (*self._lists_of_hosts(queue), *self._server_users, *self._lists_of_people(queue))

    def notices(self) -> Iterator[Notice]:
        entrances = [queue for queue in self._setup.queues.values() if not queue.is_true("from_route_only")]
        if entrances and all(map(self._lists_of_hosts, entrances)):
            yield Notice(
                "gateway-refused",
                f"acl_hosts lets no queue accept jobs from {', '.join(self.reader.gateways)}, so no VO is admitted",
                "if PBS knows the gateway by another name, add 'acl_hosts' to queues.overrides.QUEUE.harmless_settings",
            )

    def _lists_of_hosts(self, queue: PbsRecord) -> list[AccessList]:
        """Only those that refuse a gateway."""
        if "acl_hosts" in self._request.queues.override(queue.name).harmless_settings:
            return []
        own = [self.reader.closed_to(gateway, queue) for gateway in self.reader.refused_gateways(queue)]
        return [*self._server_hosts, *own]

    def _lists_of_people(self, queue: PbsRecord) -> list[AccessList]:
        is_torque = self._setup.product.is_torque

        def is_set(setting: str) -> bool:
            return (queue if setting in queue else self._setup.server).is_true(setting)

        lists = [self.reader.users(queue)] if queue.is_true("acl_user_enable") else []
        if queue.is_true("acl_group_enable"):
            lists.append(self.reader.groups(queue, any_group_counts=not is_torque or is_set("acl_group_sloppy")))
        return [either(*lists)] if is_torque and len(lists) == 2 and is_set("acl_logic_or") else lists


def _hosts_of_openpbs_server(setup: PbsSetup, reader: AclReader) -> tuple[list[AccessList], list[Doubt]]:
    server = setup.server
    refused = [gateway for gateway in reader.refused_gateways(server) if not reader.is_the_server(gateway)]
    if server.is_true("acl_host_moms_enable"):
        hosts = {vnode.host for vnode in setup.vnodes}
        refused = [gateway for gateway in refused if not any(reader.names_host(each, gateway) for each in hosts)]
    if refused and any("/" in entry for entry in server.names("acl_hosts")):
        return [], [Doubt(f"the server's acl_hosts has subnets, and does not name {refused[0]}", "acl_hosts")]
    return [reader.closed_to(gateway, server) for gateway in refused], []


def _hosts_of_torque_server(setup: PbsSetup, reader: AclReader) -> tuple[list[AccessList], list[Doubt]]:
    """The server also trusts its nodes and the hosts in files that we cannot read."""
    server = setup.server
    trusted = [server.name, *server.names("submit_hosts")]
    for gateway in reader.refused_gateways(server):
        if not any(reader.names_host(entry, gateway) for entry in trusted):
            return [], [Doubt(f"the server's acl_hosts does not name the gateway {gateway}", "acl_hosts")]
    return [], []
