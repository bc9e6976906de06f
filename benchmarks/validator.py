"""The validator, on the GLUE 2 reference repeated for many hosts"""

import sys

from benchmarks.measure import medians, once, provider, show
from tests.validation.samples import glue2

PARSE = "import ldif, sys; ldif.LDIFRecordList(open(sys.argv[1])).parse()"


def run(folder):
    site = glue2().strip() + "\n\n"
    for hosts in (1250, 12500):
        (folder / str(hosts)).write_text("".join(site.replace("ce.example", f"ce{n}.example") for n in range(hosts)))
    costs = medians(
        5,
        parse=lambda: once([sys.executable, "-c", PARSE, folder / "1250"]),
        small=lambda: once(provider("validate", "--profile", "egi", folder / "1250")),
        large=lambda: once(provider("validate", "--profile", "egi", folder / "12500")),
    )
    parse, small, large = (cost.seconds for cost in costs.values())
    show("python-ldap parses 10,000 entries", costs["parse"])
    show("we check them under egi", costs["small"], f"{small / parse:.2f} x")
    show("we check 100,000", costs["large"], f"{large / small:.1f} x the 10,000")
