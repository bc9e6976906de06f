"""A GRIS: our own slapd, kept current."""

import ipaddress
import time
from collections import Counter
from collections.abc import Callable
from typing import NoReturn, Optional

from glue_provider.app.collector import OTHER_CLUSTER, Collector
from glue_provider.app.provider import Publication, provide
from glue_provider.app.source import refuse_if_emptied
from glue_provider.common.errors import GlueProviderError, UsageError
from glue_provider.common.text import counted
from glue_provider.config import Config
from glue_provider.directory.changes import Tree, ancestry, apply_all, branch, differences, tree
from glue_provider.directory.client import Budget, Directory
from glue_provider.directory.slapd import Slapd
from glue_provider.ldif.entry import Entry
from glue_provider.ldif.reader import MAX_BYTES
from glue_provider.ldif.url import LdapUrl
from glue_provider.runner.deadline import TimedOut

_REFRESH_BUDGET = Budget(600, MAX_BYTES)


class Gris:
    def __init__(
        self, collector: Collector, reload: Callable[[], Config], listen: LdapUrl, log: Callable[[str], None]
    ) -> None:
        self._reload = reload
        self._listen = listen
        self._log = log
        self._collector = collector.configured(self._advertising(collector.config))
        self._suffixes = _suffixes(self._collector.config)
        self._codes: Counter[str] = Counter()  # of the last refresh
        self._mistake = self._collector.mistake  # the last one that was logged
        self._served: Optional[Tree] = None  # None: ask the server

    def run(self, interval: float) -> NoReturn:
        if interval > self._collector.config.publish.validity:
            self._log("warning: GLUE 2 entries will expire between refreshes; raise publish.validity")
        while True:
            self._serve(interval)
            self._suffixes = _suffixes(self._collector.config)
            self._log("restarting slapd, because the configuration has other base DNs now")

    def _serve(self, interval: float) -> None:
        """Returns when slapd needs other databases."""
        with Slapd(self._listen, self._suffixes, self._log) as slapd:
            due = time.monotonic() + interval
            entries = self._entries_of(provide(self._collector))
            self._served = self._with_branches(entries)
            slapd.start(self._served)
            self._log(f"serving {counted(len(entries), 'entry', 'entries')} on {self._listen.server}")
            while True:
                time.sleep(max(due - time.monotonic(), min(interval, 1)))
                due = time.monotonic() + interval
                slapd.check()
                try:
                    entries = self._entries_of(self._look())
                    if _suffixes(self._collector.config) != self._suffixes:
                        return
                    if entries:
                        self._update(slapd, self._with_branches(entries))
                except GlueProviderError as error:
                    self._log(f"{error}; trying again in {interval:g} s")

    def _look(self) -> Publication:
        """With the file as it is now; with the earlier settings if the file has a mistake."""
        try:
            config = self._advertising(self._reload())
            refuse_if_emptied(config, self._collector.config)
            _branches(config)  # only to check the base DNs
            if config.data != self._collector.config.data or self._collector.mistake:
                return self._switch_to(self._collector.configured(config, mistake=""))
            self._mistake = ""
        except (UsageError, TimedOut) as mistake:
            if str(mistake) != self._mistake:
                self._log(f"{mistake}; the earlier configuration stays in use")
            self._mistake = str(mistake)
        return provide(self._collector)

    def _switch_to(self, edited: Collector) -> Publication:
        publication = provide(edited)
        outage = publication.outage
        if outage and outage.code == OTHER_CLUSTER:
            raise UsageError(f"with the edited configuration, the scheduler does not answer; {outage.remedy}")
        if outage and not publication.entries:
            # Nothing would replace what is being served, and it would stay in Production for ever.
            raise UsageError(f"with the edited configuration, {outage}")
        self._collector, self._mistake = edited, ""
        self._log(f"using the edited configuration {edited.config.path}")
        return publication

    def _entries_of(self, publication: Publication) -> list[Entry]:
        """Logs the notices that are new since the last refresh."""
        notices = [publication.outage] if publication.outage else publication.notices
        codes = Counter(notice.code for notice in notices)
        for notice in notices:
            if codes[notice.code] > self._codes[notice.code]:
                self._log(str(notice) if publication.outage else f"warning: {notice}")
        self._codes = codes
        return publication.entries

    def _with_branches(self, entries: list[Entry]) -> Tree:
        return {**_branches(self._collector.config), **tree(entries)}

    def _update(self, slapd: Slapd, wanted: Tree) -> None:
        served, self._served = self._served, None
        with Directory(slapd.private_url, _REFRESH_BUDGET) as directory:
            served = served or tree(entry for suffix in self._suffixes for entry in directory.search(suffix))
            apply_all(directory, differences(served, wanted, served.keys() - wanted.keys()))
        self._served = wanted

    def _advertising(self, config: Config) -> Config:
        """With our own address as the information service, unless the file names one."""
        if config.information_service_url:
            return config
        try:
            is_every_address = ipaddress.ip_address(self._listen.host).is_unspecified
        except ValueError:
            is_every_address = False
        url = self._listen._replace(host=config.ce.host) if is_every_address else self._listen
        return config._replace(information_service_url=url.server)


def _branches(config: Config) -> Tree:
    """The base entries, and those above them. Raises UsageError."""
    try:
        return tree(branch(dn) for base in config.publish.bases for dn in ancestry(base))
    except ValueError as error:
        raise UsageError(str(error)) from error


def _suffixes(config: Config) -> list[str]:
    return [entry.dn for dn, entry in _branches(config).items() if not dn.parent]
