"""A GRIS: our own slapd, kept current."""

import gc
import ipaddress
import time
from collections import Counter
from collections.abc import Callable
from typing import NoReturn

from glue_provider.app.collector import Collector
from glue_provider.app.outage_policy import OTHER_CLUSTER
from glue_provider.app.provider import Publication, provide
from glue_provider.app.run_setup import refuse_if_emptied
from glue_provider.common.errors import DirectoryError, UsageError, as_failure
from glue_provider.common.text import counted
from glue_provider.config import Config
from glue_provider.directory.changes import Tree, ancestry, apply_all, branch, differences, tree
from glue_provider.directory.client import Budget, Directory
from glue_provider.directory.slapd import Slapd, Vanished
from glue_provider.ldif.entry import Entry
from glue_provider.ldif.reader import MAX_BYTES
from glue_provider.ldif.url import LdapUrl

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
        self._served: Tree = {}  # empty until the first slapd has started

    def run(self, interval: float) -> NoReturn:
        if interval > self._collector.config.publish.validity:
            self._log("warning: GLUE 2 entries will expire between refreshes; raise publish.validity")
        while True:
            try:
                self._serve(interval)
            except DirectoryError as error:
                if isinstance(error, Vanished) or not self._served:
                    raise
                self._log(f"{error}; nothing is served now, and the next try is in {interval:g} s")
                time.sleep(interval)

    def _serve(self, interval: float) -> None:
        """Returns when we need a new slapd. Leaving this function stops the old one, so old data is never served."""
        self._suffixes = _suffixes(self._collector.config)
        with Slapd(self._listen, self._suffixes, self._log) as slapd:
            due = time.monotonic() + interval
            entries = self._entries_of(_publication(self._collector))
            wanted = self._with_branches(entries)
            slapd.start(wanted)
            self._served = wanted
            self._log(f"serving {counted(len(entries), 'entry', 'entries')} on {self._listen.server}")
            while True:
                gc.collect()  # the command line makes automatic collections rare
                time.sleep(max(due - time.monotonic(), min(interval, 1)))
                due = time.monotonic() + interval
                slapd.check()
                try:
                    entries = self._entries_of(self._look())
                    if _suffixes(self._collector.config) != self._suffixes:
                        self._log("restarting slapd, because the configuration has other base DNs now")
                        return
                    self._update(slapd, self._with_branches(entries))
                except Exception as error:
                    self._log(f"{as_failure(error)}; restarting slapd with new data")
                    return

    def _look(self) -> Publication:
        """With the file as it is now; with the earlier settings if the file has a mistake."""
        try:
            config = self._advertising(self._reload())
            refuse_if_emptied(config, self._collector.config)
            _branches(config)  # only to check the base DNs
            if config.data != self._collector.config.data or self._collector.mistake:
                return self._switch_to(self._collector.configured(config, mistake=""))
            self._mistake = ""
        except Exception as error:
            mistake = str(as_failure(error))
            if mistake != self._mistake:
                self._log(f"{mistake}; the earlier configuration stays in use")
            self._mistake = mistake
        return _publication(self._collector)

    def _switch_to(self, edited: Collector) -> Publication:
        publication = provide(edited)
        outage = publication.outage
        if outage and outage.code == OTHER_CLUSTER:
            raise UsageError(f"with the edited configuration, the scheduler does not answer; {outage.remedy}")
        if outage and not publication.entries:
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
        with Directory(slapd.private_url, _REFRESH_BUDGET) as directory:
            apply_all(directory, differences(self._served, wanted, self._served.keys() - wanted.keys()))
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


def _publication(collector: Collector) -> Publication:
    """Whatever goes wrong gives the outage output. Only a mistake before the first good run is raised."""
    try:
        return provide(collector)
    except Exception as error:
        fallback = provide(collector.configured(collector.config, mistake=str(as_failure(error))))
        if isinstance(error, UsageError) and not fallback.entries:
            raise
        return fallback


def _branches(config: Config) -> Tree:
    """The base entries, and those above them. Raises UsageError."""
    try:
        return tree(branch(dn) for base in config.publish.bases for dn in ancestry(base))
    except ValueError as error:
        raise UsageError(str(error)) from error


def _suffixes(config: Config) -> list[str]:
    return [entry.dn for dn, entry in _branches(config).items() if not dn.parent]
