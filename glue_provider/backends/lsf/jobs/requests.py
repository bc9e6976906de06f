"""The different things that waiting jobs ask for. Only so many are kept, and no user can crowd out the others."""

from collections import Counter
from typing import Optional

from glue_provider.backends.lsf.jobs.long_listing import LsfRequest
from glue_provider.backends.lsf.queues.res_req import SizeUnit, read_requirements

MOST_OF_USER = 100
MOST_IN_FULL = 1000
_ANY_AMOUNTS = "rusage[unknown]"


class KeptRequests:
    def __init__(self, unit: SizeUnit) -> None:
        self._unit = unit
        self._requests: dict[LsfRequest, LsfRequest] = {}  # so that equal ones are stored once
        self._added_by: Counter[str] = Counter()

    def kept(self, request: LsfRequest, user: str) -> Optional[LsfRequest]:
        """The request itself, or else its outline. None if the user has too many outlines as well."""
        if request in self._requests:
            return self._requests[request]
        if self._added_by[user] >= MOST_OF_USER or len(self._requests) >= MOST_IN_FULL:
            request = self._outline(request)
        if request not in self._requests:
            if self._added_by[user] >= 2 * MOST_OF_USER:
                return None
            self._added_by[user] += 1
        return self._requests.setdefault(request, request)

    def _outline(self, request: LsfRequest) -> LsfRequest:
        """Its slots and span[]. It can use any host, and may reserve anything there."""
        own = read_requirements("" if "{" in request.requirement else request.requirement, self._unit)
        return request._replace(requirement=f"{_ANY_AMOUNTS} {own.span_section}", hosts=())
