"""`pbs_rstat -f`. It prints its owner's text raw, so each record is held against the queues and the vnodes."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.records import PbsRecord, first_name, number, record_texts, short_id, timestamp
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.backends.shared.notices import Notices
from glue_provider.common.notices import Notice
from glue_provider.common.text import excerpt
from glue_provider.model import Amounts, Doubt, Reservation
from glue_provider.runner import Output

RESERVATION_HEADING = "Resv ID: "
_NAME = re.compile(r"[RSM]([0-9]{1,20})")  # advance, standing or maintenance
_OVER = frozenset({"RESV_FINISHED", "RESV_DELETED", "RESV_UNCONFIRMED"})
_HOUR, _DAY = 3600, 86400


class VnodeClaim(NamedTuple):
    """What a reservation takes, or will take."""

    source: str  # such as "reservation R15"
    start: float
    end: float
    by_vnode: Mapping[str, Amounts]
    total: Amounts
    place: str  # such as scatter:excl
    is_assigned: bool = False  # it has begun, so the vnodes count it in resources_assigned
    doubt: Optional[Doubt] = None  # if it may take other vnodes than these


def _read_all_copies(output: Output) -> list[PbsRecord]:
    """With every record of one ID, since all but one of them are forged."""
    records = [PbsRecord(text) for text in record_texts(output, RESERVATION_HEADING)]
    if records and not any("reserve_state" in record for record in records):
        raise KeyError("reserve_state")
    return records


def reservations_on(vnode: Vnode) -> list[str]:
    """From `resv = R15.server, S20.server`."""
    return [short_id(name) for name in vnode.record.names("resv")]


def _is_for_a_reservation(queue: PbsRecord, on_vnodes: set[str]) -> bool:
    """Its own resources or access list tell it from a site's queue with such a name. pbs_rstat has no say."""
    if not _NAME.fullmatch(queue.name):
        return False
    has_list = queue.is_true("acl_user_enable") or queue.is_true("acl_group_enable")
    return queue.name in on_vnodes or has_list or "resources_available.ncpus" in queue


class PbsReservations:
    def __init__(self, queues: Mapping[str, PbsRecord], vnodes: Sequence[Vnode], now: float) -> None:
        self._now = now
        self._hosts = {vnode.name: vnode.host for vnode in vnodes}
        self._working = {vnode.name for vnode in vnodes if vnode.node.capacity.cpus}
        on_vnodes = {name for vnode in vnodes for name in reservations_on(vnode)}
        self.queues = {name for name, queue in queues.items() if _is_for_a_reservation(queue, on_vnodes)}
        self._confirmed = self.queues | on_vnodes
        self._records: dict[str, PbsRecord] = {}
        self._are_known = False
        self.claims: list[VnodeClaim] = []
        self.understood: set[str] = set()  # those whose claims we have

    def add(self, records: Sequence[PbsRecord]) -> Iterator[Notice]:
        self._are_known = True
        left_out: dict[str, str] = {}  # by the ID of the record before it
        last = ""
        names = [short_id(record.name) for record in records]
        copies = Counter(names)
        for record, name, following in zip(records, names, [*names[1:], ""]):
            copies[name] -= 1
            # Reservations are listed by rising number, so a copy that comes too early is the forged one.
            comes_too_early = copies[name] > 0 and _number_of(following) < _number_of(name)
            if last and (comes_too_early or not self._could_be_real(name, record)):
                left_out.setdefault(last, name)
                continue
            last = name
            self._records[name] = record
            claims = list(self._claims_of(name, record))
            self.claims += claims
            if claims or record.get("reserve_state") in _OVER:
                self.understood.add(name)
        for forger, name in list(left_out.items())[:5]:
            yield Notice(
                "forged-record",
                f"the text of reservation {forger} seems to imitate a reservation {excerpt(name)} in `pbs_rstat -f`, "
                "which the server's queues and nodes do not confirm, so we left it out",
                f"look at {forger} with `pbs_rstat -f`, and ask its owner",
            )

    def _could_be_real(self, name: str, record: PbsRecord) -> bool:
        if not _NAME.fullmatch(name) or record.get("queue") != name or name in self._records:
            return False
        if not record.get("reserve_state", "").startswith("RESV_"):
            return False
        # One that takes none of our vnodes changes no figure.
        return name in self._confirmed or self._hosts.keys().isdisjoint(_vnodes_of(record))

    def _claims_of(self, name: str, record: PbsRecord) -> Iterator[VnodeClaim]:
        start, end = (timestamp(record.get(key, "")) for key in ("reserve_start", "reserve_end"))
        by_vnode = _vnodes_of(record)
        if start is None or not by_vnode or record.get("reserve_state") in _OVER:
            return
        has_begun = record.get("reserve_state") == "RESV_RUNNING" or start <= self._now
        first = VnodeClaim(
            source=f"reservation {name}",
            start=min(start, self._now) if has_begun else start,
            end=math.inf if end is None else max(end, self._now + 1),
            by_vnode=by_vnode,
            total=resources.amounts_taken(record.under("Resource_List")),
            place="exclhost" if name.startswith("M") else record.get("Resource_List.place", ""),
            is_assigned=record.get("reserve_state") == "RESV_RUNNING",
        )
        yield first
        index, total = (number(record.get(key, "")) for key in ("reserve_index", "reserve_count"))
        if "reserve_rrule" in record and (index is None or index != total):
            # pbs_rstat shows only one occurrence. The scheduler may have chosen other vnodes for the next.
            is_pinned = re.search(r"\b(?:host|vnode)=", record.get("Resource_List.select", ""))
            doubt = None
            if not is_pinned and not self._working <= by_vnode.keys():
                doubt = Doubt(f"reservation {name} will repeat on nodes that PBS does not show", "reserve_rrule")
            pause = _shortest_pause(record["reserve_rrule"])
            yield first._replace(start=start + pause, end=first.end + pause, is_assigned=False, doubt=doubt)

    def vnodes_of(self, name: str) -> set[str]:
        return set(_vnodes_of(self._records[name])) if name in self._records else set()

    def for_reports(self) -> Optional[tuple[Reservation, ...]]:
        if not self._are_known:
            return None
        return tuple(self._reservation(name, record) for name, record in self._records.items())

    def _reservation(self, name: str, record: PbsRecord) -> Reservation:
        owners = record.names("Authorized_Users") + record.names("Authorized_Groups") or record.names("Reserve_Owner")
        return Reservation(
            name=name,
            active=record.get("reserve_state") == "RESV_RUNNING",
            start=timestamp(record.get("reserve_start", "")),
            end=timestamp(record.get("reserve_end", "")),
            nodes=tuple(dict.fromkeys(self._hosts.get(vnode, vnode) for vnode in _vnodes_of(record))),
            owners=tuple(first_name(owner) for owner in owners),
            cpus=number(record.get("Resource_List.ncpus", "")),
            is_maintenance=name.startswith("M"),
        )


def read_reservations(output: Optional[Output], setup: PbsSetup, now: float, notices: Notices) -> PbsReservations:
    """A failure costs a notice. To Torque, the names of queues mean nothing."""
    reservations = PbsReservations({} if setup.product.is_torque else setup.queues, setup.vnodes, now)
    records = None if output is None else notices.attempt(output, "reservations are unknown", _read_all_copies)
    if records is not None:
        notices.extend(reservations.add(records))
    return reservations


def _number_of(name: str) -> int:
    match = _NAME.fullmatch(name)
    return int(match[1]) if match else 0


def _vnodes_of(record: PbsRecord) -> dict[str, dict[str, int]]:
    return resources.by_vnode(record.get("resv_nodes", ""))


def _shortest_pause(rule: str) -> int:
    """Between the starts of two occurrences, from a rule such as `FREQ=WEEKLY;BYDAY=MO,WE;COUNT=9`."""
    parts = dict(part.partition("=")[::2] for part in rule.upper().split(";"))
    if "," in parts.get("BYMINUTE", "") + parts.get("BYSECOND", ""):
        return 60
    if "," in parts.get("BYHOUR", ""):
        return _HOUR
    pause = {"HOURLY": _HOUR, "DAILY": _DAY, "WEEKLY": 7 * _DAY, "MONTHLY": 28 * _DAY}.get(parts.get("FREQ", ""), 60)
    if any(part.startswith("BY") and "," in value for part, value in parts.items()):
        pause = min(pause, _DAY)
    # A change to summer time brings the next one an hour closer.
    return pause - _HOUR if pause >= _DAY else pause
