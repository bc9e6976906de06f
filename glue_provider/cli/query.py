import argparse
from collections.abc import Callable, Sequence
from dataclasses import asdict

from glue_provider.api import Candidate, Cluster, find_ces, list_hosts
from glue_provider.cli.console import conclude, wants_colour, write, write_json
from glue_provider.cli.values import amount, seconds
from glue_provider.common.errors import UsageError
from glue_provider.common.notices import Notice
from glue_provider.common.text import counted
from glue_provider.output.tables import Cell, Figure, Table, as_text, duration

EXAMPLES = """
  glue-provider query ldap://127.0.0.1:2135 --vo atlas --wall-time 600
  glue-provider query ldap://bdii.example.org:2170/o=grid --vo cms --memory 16000 --cpus 8 --format json
  glue-provider query ldap://127.0.0.1:2135 --gpus 2
  glue-provider query ldap://127.0.0.1:2135 --hosts

The exit status is 0 even if no CE matches. It is 1 if the server at URL cannot be searched."""
_UNFOLDED_WIDTH = 1000  # an ID or URL that is folded within its column cannot be copied


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("url", metavar="URL", help="the LDAP URL of a GRIS, site BDII or top BDII; the base DN is optional")
    add("--vo", help="the job's VO, or an FQAN such as /atlas/Role=production")
    add("--wall-time", metavar="MINUTES", type=amount, help="the wall time that the job needs")
    add("--memory", metavar="MB", type=amount, help="the memory that the job needs")
    add("--cpus", metavar="N", type=amount, help="the number of CPUs that the job needs")
    add("--gpus", metavar="N", type=amount, help="the number of GPUs that the job needs")
    add("--all", action="store_true", help="also show CEs whose queue or endpoints are not in production")
    add("--no-follow", action="store_true", help="do not ask each site's own server for current data")
    add(
        "--timeout",
        metavar="SECONDS",
        type=seconds,
        default=5,
        help="how long to wait for all the sites' servers together (default: 5)",
    )
    add(
        "--index-timeout",
        metavar="SECONDS",
        type=seconds,
        default=60,
        help="the time limit for the server at URL (default: 60)",
    )
    add("--hosts", action="store_true", help="list the hosts of every cluster, instead of CEs")
    add("--cluster", metavar="ID", help="list the hosts of this cluster, instead of CEs")
    add("--format", choices=["table", "json"], default="table", help="the output format (default: table)")


def run(arguments: argparse.Namespace) -> int:
    if arguments.hosts or arguments.cluster:
        needs = (arguments.vo, arguments.wall_time, arguments.memory, arguments.cpus, arguments.gpus)
        if any(need is not None for need in needs):
            raise UsageError("--hosts and --cluster cannot be used with --vo, --wall-time, --memory, --cpus or --gpus")
        clusters = list_hosts(arguments.url, cluster=arguments.cluster, timeout=arguments.index_timeout)
        _show(arguments, [asdict(cluster) for cluster in clusters], _host_tables(clusters))
        return 0
    candidates = find_ces(
        arguments.url,
        vo=arguments.vo,
        wall_minutes=arguments.wall_time,
        memory_mb=arguments.memory,
        cpus=arguments.cpus,
        gpus=arguments.gpus,
        any_status=arguments.all,
        follow=not arguments.no_follow,
        timeout=arguments.timeout,
        index_timeout=arguments.index_timeout,
    )
    table = _ce_table(candidates, with_status=arguments.all, with_gpus=arguments.gpus is not None)
    _show(arguments, [asdict(candidate) for candidate in candidates], [table])
    problems = dict.fromkeys(each.problem for each in candidates if each.problem)
    messages = [f"{problem}; showing the older data from {arguments.url}" for problem in problems]
    return conclude(Notice("ce-not-asked", message) for message in messages)


def _show(arguments: argparse.Namespace, rows: object, tables: Sequence[Table]) -> None:
    if arguments.format == "json":
        write_json(rows)
    else:
        write(as_text(tables, _UNFOLDED_WIDTH, wants_colour()))


def _ce_table(candidates: Sequence[Candidate], with_status: bool, with_gpus: bool) -> Table:
    columns: dict[str, Callable[[Candidate], Cell]] = {
        "CE": lambda ce: ce.ce,
        "Status": lambda ce: ce.status,
        "Run": lambda ce: ce.running,
        "Wait": lambda ce: ce.waiting,
        "Free": lambda ce: ce.free_slots,
        "Free GPUs": lambda ce: ce.free_gpus,
        "Response": lambda ce: duration(ce.response_time),
        "Wall": lambda ce: Figure("no limit") if ce.max_wall_minutes is None else duration(ce.max_wall_minutes * 60),
        "Fresh": lambda ce: "yes" if ce.fresh else "no",
        "Site": lambda ce: ce.site,
        "Submission URL": lambda ce: ce.submission_url,
        "Interface": lambda ce: ce.interface,
    }
    if not with_status:
        del columns["Status"]
    if not with_gpus:
        del columns["Free GPUs"]
    rows = [[cell(candidate) for cell in columns.values()] for candidate in candidates]
    return Table("", list(columns), rows, "No CE matches.")


def _host_tables(clusters: Sequence[Cluster]) -> list[Table]:
    return [
        Table(
            f"{cluster.cluster}: {counted(cluster.nodes, 'node')}, {counted(cluster.cpus, 'CPU')}",
            ["Host", "Subcluster", "CPUs", "MB", "Load"],
            [(host.host, host.subcluster, host.cpus, host.memory_mb, host.load) for host in cluster.hosts],
        )
        for cluster in clusters
    ] or [Table("", [], [], "No hosts found. If the site runs glue-provider, check its setting publish.hosts.")]
