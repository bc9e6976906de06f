"""The limits of lsb.resources, sorted by where the model keeps their caps."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Optional

from glue_provider.backends.lsf.limits.blimits import projects_in
from glue_provider.backends.lsf.limits.projects import ProjectUse
from glue_provider.backends.lsf.limits.resource_limit import DEFAULT_LABEL, ResourceLimit
from glue_provider.model import Cap, Doubt


class LsbResources:
    """A limit on named users or groups belongs to those users. One on `all` or a Unix group is its queues'."""

    def __init__(self, limits: Sequence[ResourceLimit], default_project: str) -> None:
        self.caps_by_user: dict[str, list[Cap]] = defaultdict(list)
        self.caps_by_queue: dict[str, list[Cap]] = defaultdict(list)
        self.projects = {project for limit in limits for project in projects_in(limit.section)}  # that limits name
        self._limits = limits
        self._default_project = default_project if default_project in self.projects else DEFAULT_LABEL
        counted = [limit for limit in limits if not (limit.labels or limit.unread_lists)]
        self.on_hosts = [limit for limit in counted if limit.is_on_hosts]
        for cap in (cap for limit in counted if not limit.is_on_hosts for cap in limit.caps()):
            self._add(cap)

    def doubts(
        self, queue: str, hosts: Collection[str], reserved: Collection[str], project: Optional[str]
    ) -> Iterator[tuple[ResourceLimit, Doubt]]:
        """About one job. Each holds only for the owners of its limit.

        `project` is None if the job names none, and empty if no limit named it when the job was seen.
        """
        projects = [self._default_project] if project is None else [project, project or self._default_project]
        for limit in self._limits:
            if doubt := limit.doubt(queue, hosts, reserved, projects):
                yield limit, doubt

    def project_caps(self, queue: str, project: str, use: ProjectUse) -> Iterator[Cap]:
        project = project or self._default_project
        for limit in self._limits:
            if limit.is_only_on_projects and project in projects_in(limit.section):
                projects = [project] if "PER_PROJECT" in limit.section else projects_in(limit.section)
                for cap in limit.caps():
                    if cap.queues and queue in cap.queues:
                        yield replace(cap, used=use.of(projects, cap.queues, cap.measure.resource))

    def _add(self, cap: Cap) -> None:
        if cap.owners is None or cap.owners.groups:
            for queue in cap.queues or ():
                self.caps_by_queue[queue].append(cap)
        else:
            for user in cap.owners.users:
                self.caps_by_user[user].append(cap)
