"""Where routing queues send their jobs."""

from collections.abc import Callable

from glue_provider.backends.pbs.queues.states import is_routing
from glue_provider.backends.pbs.settings.setup import PbsSetup


class PbsRoutes:
    def __init__(self, setup: PbsSetup, is_the_server: Callable[[str], bool]) -> None:
        self._queues = setup.queues
        self._is_the_server = is_the_server

    def destinations(self, name: str) -> tuple[str, ...]:
        """One on another server keeps its `@server`."""
        if not is_routing(self._queues[name]):
            return ()
        found = []
        for destination in self._queues[name].names("route_destinations"):
            queue, _, server = destination.partition("@")
            found.append(destination if server and not self._is_the_server(server.partition(":")[0]) else queue)
        return tuple(found)

    def reached_from(self, start: str) -> list[str]:
        """On this server, in any number of steps."""
        reached = [start]
        for name in reached:
            reached += [each for each in self.destinations(name) if each in self._queues and each not in reached]
        return reached[1:]
