"""Why a site is missing or wrong in the BDII. A check only reads, and gives one verdict."""

from collections.abc import Collection, Iterator

from glue_provider.admin.doctor import bdii, consumers, folders, gateway, provider, rivals, scheduler, served
from glue_provider.admin.doctor.facts import Facts
from glue_provider.admin.doctor.verdicts import Unavailable, Verdict, skipped

CHECKS = {
    "configuration": provider.configuration,
    "scheduler": scheduler.answers,
    "scheduler-version": scheduler.version,
    "scheduler-time": scheduler.run_time,
    "scheduler-settings": scheduler.settings,
    "gateway": gateway.agrees,
    "gateway-access": gateway.readable,
    "hidden-jobs": scheduler.hidden_jobs,
    "jobs-without-vo": scheduler.jobs_without_vo,
    "queue-nodes": scheduler.queue_nodes,
    "reference-job": scheduler.reference_job,
    "undefined-policy": provider.undefined_policy,
    "probe": provider.probe,
    "downtime": provider.downtime,
    "validation": provider.validation,
    "placeholders": provider.placeholders,
    "apel": consumers.apel,
    "dirac": consumers.dirac,
    "alice": consumers.alice,
    "state-dir": provider.state_dir,
    "wrapper": bdii.wrapper,
    "other-providers": rivals.other_providers,
    "load-names": bdii.load_names,
    "size": bdii.size,
    "bdii-update": bdii.client_options,
    "url": served.published_url,
    "upstream": served.upstream,
    "spool-noexec": folders.noexec,
    "spool-space": folders.space,
    "job-scripts": folders.job_scripts,
}


def examine(facts: Facts, unwanted: Collection[str] = ()) -> Iterator[tuple[str, Verdict]]:
    for name, check in CHECKS.items():
        try:
            yield name, skipped("--skip turns it off") if name in unwanted else check(facts)
        except Unavailable as reason:
            yield name, skipped(str(reason))
