"""What a good run leaves for the next one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Optional

from glue_provider.model import Gateway, UsualJobs
from glue_provider.runner.known_people import KnownPeople
from glue_provider.site.health import Health
from glue_provider.site.view import SiteView
from glue_provider.site.waits import History


@dataclass(frozen=True)
class StoredState:
    """This class, and every class in it, has an entry in layout.py."""

    backend: str
    view: SiteView
    memo: dict[str, str]  # what the backend wants to get back in the next run
    history: History = field(default_factory=History)
    settings: Optional[Mapping[str, Any]] = None  # see settings.py; format 1 did not keep them
    publisher: str = ""  # as in StateKey
    healths: tuple[Health, ...] = ()  # of the gateways
    people: KnownPeople = field(default_factory=KnownPeople)
    usual_jobs: UsualJobs = field(default_factory=dict)
    gateways: tuple[Gateway, ...] = ()  # those that were read
