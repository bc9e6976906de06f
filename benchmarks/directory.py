"""`publish` of 5,000 hosts into slapd"""

from benchmarks.measure import medians, once, provider, show
from tests.support.recordings import write_config
from tests.support.slapd import ADMIN, PASSWORD, Slapd
from tests.support.synthetic import large_slurm


def run(folder):
    cluster = large_slurm(folder, 5000)
    (folder / "entries.ldif").write_text(cluster.run("ldif", publish={"hosts": True}).stdout)
    (folder / "password").write_text(PASSWORD)
    source = ("--replay", cluster.recording, "-c", write_config(folder, publish={"hosts": True}))
    with Slapd() as server:

        def publish():
            login = ("--bind-dn", ADMIN, "--password-file", folder / "password")
            return once(provider("publish", server.url, *login, *source))

        def ldapadd():
            server.reset()
            return once(["ldapadd", "-x", "-H", server.url, "-D", ADMIN, "-w", PASSWORD, "-f", folder / "entries.ldif"])

        def first():
            server.reset()
            return publish()

        costs = medians(5, ldapadd=ldapadd, first=first, refresh=publish)
    show("ldapadd", costs["ldapadd"])
    for label, name in (("our first load", "first"), ("our unchanged refresh", "refresh")):
        show(label, costs[name], f"{costs[name].seconds / costs['ldapadd'].seconds:.1f} x")
