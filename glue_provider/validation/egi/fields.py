"""Values that have fields inside them, such as `Cores=8,Benchmark=12-HEP-SPEC06` and `WLCG_TIER=2`."""

import re
from typing import NamedTuple, Optional

from glue_provider.common.text import excerpt
from glue_provider.validation.rules import Complaint, Value

# https://ce.example.org:443/arex or ldap://[2001:db8::1]
URL = r"[A-Za-z][A-Za-z0-9+.-]*://([^\s/@]+@)?([\w-]+(\.[\w-]+)*\.?|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?([/?#]\S*)?"
# 12 or 0.5, but not 0.0
_POSITIVE = r"(?=[\d.]*[1-9])\d{1,9}(\.\d+)?"


class Form(NamedTuple):
    pattern: str
    description: str


_COUNT = Form(r"\d{1,20}", "a whole number, 0 or more")
_LINK = Form(URL, "a URL such as https://www.example.org")
_TEXT = Form(r".+", "some text")
_FORMS = {
    "Cores": Form(r"[1-9]\d{0,8}(\.\d+)?", "the number of cores in one CPU, 1 or more, as in Cores=8"),
    "Benchmark": Form(
        rf"{_POSITIVE}-(HEP-SPEC06|(?i:HEP-?score23))", "a score above 0 and its name, as in Benchmark=12-HEP-SPEC06"
    ),
    "CPUScalingReferenceSI00": Form(r"[1-9]\d{0,8}", "a whole number above 0"),
    "WLCG_TIER": Form(r"[0-3]", "0, 1, 2 or 3"),
    "ProfileName": Form(r"EGI", "EGI"),
    **dict.fromkeys(("InstalledOnlineCapacity", "InstalledNearlineCapacity", "SmpSize"), _COUNT),
    **dict.fromkeys(("MaxMemoryMB", "GPUs", "FreeGPUs", "MaxGPUsPerJob"), _COUNT),
    "ReferenceJobCPUs": Form(r"[1-9]\d{0,8}", "a whole number above 0"),
    **dict.fromkeys(("ReferenceJobMemoryMB", "ReferenceJobGPUs", "ReferenceJobWallTime"), _COUNT),
    **dict.fromkeys(("BLOG", "ICON", "WLCG_NAMEICON"), _LINK),
    **dict.fromkeys(("GRID", "EGI_NGI", "WLCG_NAME", "WLCG_PARENT", "HostDN"), _TEXT),
    **dict.fromkeys(("ProfileVersion", "MiddlewareName", "MiddlewareVersion"), _TEXT),
}


def known_field(value: Value) -> Optional[Complaint]:
    """Anyone may add fields of their own, so only the known ones are judged."""
    return _judge(value.text)


def processor_description(value: Value) -> Optional[Complaint]:
    unused = ["Cores", "Benchmark"]
    for field in value.text.split(","):
        name, _, _ = field.strip().partition("=")
        if name not in unused:
            return Complaint(
                "egi-value",
                f", where {excerpt(field.strip())} does not belong; write it as in Cores=8,Benchmark=12-HEP-SPEC06",
            )
        unused.remove(name)
        if complaint := _judge(field):
            return complaint
    return None


def _judge(field: str) -> Optional[Complaint]:
    name, _, content = field.partition("=")
    form = _FORMS.get(name.strip())
    if form is None or re.fullmatch(form.pattern, content.strip(), re.ASCII):
        return None
    return Complaint("egi-value", f", but {name.strip()}= must be followed by {form.description}")
