"""`query` of an index with 300 sites, each of which is then read afresh"""

import contextlib
import json
import os
import shlex
import subprocess
import sys
import time
from unittest import mock

from benchmarks.measure import medians, once, provider, show
from glue_provider.api import find_ces
from glue_provider.directory.client import Directory
from tests.support.recordings import Cluster
from tests.support.services import stop
from tests.support.slapd import Slapd

SITES, SERVERS, VO = 300, 3, "atlas"
PARALLEL_SEARCHES = 32
BUSY_PROCESSES = 4


@contextlib.contextmanager
def grid(folder):
    """Gives the index's URL. Each site is the same Slurm behind ARC 7, with its own base DN on one of the servers."""
    settings = {"ce": {"gateway": "arc", "version": "7.0.0"}, "publish": {"hosts": False}}
    template = Cluster("slurm26.05-a", folder / "site").run("ldif", **settings).stdout.replace("\n ", "")

    def site(number, server):
        base = f"mds-vo-name=site{number},o=grid"
        text = template.replace("ldap://ce.example.org:2170", server.url).replace("ce.example", f"ce{number}.example")
        return f"dn: {base}\nobjectClass: Mds\n\n{text.replace('mds-vo-name=resource,o=grid', base)}\n"

    with contextlib.ExitStack() as stack:
        index, *servers = (stack.enter_context(Slapd(access="index objectClass eq")) for _ in range(1 + SERVERS))
        for first, server in enumerate(servers):
            entries = "".join(site(number, server) for number in range(first, SITES, SERVERS))
            index.ldapadd(entries)
            server.ldapadd(entries)
        yield index.url


def same_searches(url, folder):
    """Commands that make the searches of `query` with ldapsearch: in the index one by one, and then in parallel."""
    with mock.patch.object(Directory, "search", autospec=True, side_effect=Directory.search) as search:
        find_ces(url, vo=VO)
    in_index, at_sites = [], []
    for directory, base, query, attributes in (call.args for call in search.call_args_list):
        arguments = ["-xLLL", "-H", directory.url.server, "-b", base, query, *attributes]
        (in_index if directory.url.server == url else at_sites).append(arguments)
    (folder / "searches").write_text("".join(f"{shlex.join(arguments)}\n" for arguments in at_sites))
    in_parallel = ["xargs", "-a", folder / "searches", "-L1", f"-P{PARALLEL_SEARCHES}", "ldapsearch"]
    return [*(["ldapsearch", *arguments] for arguments in in_index), in_parallel]


def fresh_sites(command):
    rows = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return len({row["url"] for row in rows if row["fresh"]})


def show_under_load(command):
    on_one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    with contextlib.ExitStack() as stack:
        for _ in range(BUSY_PROCESSES):
            stack.callback(stop, subprocess.Popen([*on_one_core, sys.executable, "-c", "while True: pass"]))
        started = time.perf_counter()
        fresh = fresh_sites([*on_one_core, *command])
        seconds = time.perf_counter() - started
    print(f"on one core with {BUSY_PROCESSES} busy processes: {fresh} of {SITES} sites fresh, in {seconds:.0f} s")


def run(folder):
    with grid(folder) as url:
        ours, plain = provider("query", url, "--vo", VO, "--format", "json"), same_searches(url, folder)
        costs = medians(5, plain=lambda: once(*plain), ours=lambda: once(ours))
        ratio = costs["ours"].seconds / costs["plain"].seconds
        show("the same searches with ldapsearch", costs["plain"])
        show("query", costs["ours"], f"{ratio:.1f} x, {fresh_sites(ours)} of {SITES} sites fresh")
        show_under_load(ours)
