"""Files that follow from the code. `make examples` writes them, and a test holds them current."""

import re
import tempfile
from pathlib import Path

from glue_provider.validation.findings import CODES
from tests.support import figures
from tests.support.command import ROOT, run


def _example():
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.yaml")
        config.write_text((ROOT / "etc/config.yaml").read_text().replace("exclude: [retired]", "include: [gpu]"))
        ldif = run("ldif", "--replay", "demo", "-c", config).stdout
    header = "# The demo cluster's queue `gpu` under etc/config.yaml, by `make examples`. Load base.ldif first.\n\n"
    return header + re.sub(r"(?<=CreationTime: ).*", "2026-12-25T16:20:00Z", ldif)


def _with_codes(page):
    rows = "".join(
        f"| `{name}` | {code.profile} | {code.severity} | {code.meaning} |\n" for name, code in CODES.items()
    )
    return f"{page.partition('| Code |')[0]}| Code | Profile | Severity | Meaning |\n|---|---|---|---|\n{rows}"


def files():
    return {
        "ldif/example.ldif": _example(),
        "schema/Glue-LoadMin.schema": run("schema", "ldap").stdout,
        "docs/validate.md": _with_codes((ROOT / "docs/validate.md").read_text()),
    }


if __name__ == "__main__":
    for name, text in files().items():
        (ROOT / name).write_text(text)
    for name in figures.SITES:
        figures.path_of(name).write_text(figures.figures_of(name))
