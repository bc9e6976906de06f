"""Text that an admin or a user has typed can hold a password. What we do not read is neither shown nor stored."""

import re

LEFT_OUT = "..."

# A number, a size, a time or a switch: 12, 0.5, 4gb, 2-00:00:00 or NO
_PLAIN = re.compile(
    r"-?|-?\d[\d.:-]{0,23}[kmgtpe]?[bw]?|y|n|yes|no|true|false|on|off|all|none|unknown|unlimited|infinite|n/a|\(null\)",
    re.ASCII | re.IGNORECASE,
)
# In an HTCondor address such as <192.0.2.7:9618?addrs=192.0.2.7-9618&alias=ce1.example.org>
_ADDRESS_OPTIONS = re.compile(r"\?(?:[^\s>]*?alias=([\w.-]+))?[^\s>]*>")
# All from a quote, a URL's host or the value of a setting on, but not the 111 of `errno=111`
_FROM_A_VALUE_ON = re.compile(r"""("|(?<!\w)['`]|://|=(?!-?\d{1,5}(?![^\s),.]))).*""")


def if_plain(value: str) -> str:
    """For the value of a setting that we do not know, or do not count."""
    return value if _PLAIN.fullmatch(value) else LEFT_OUT


def without_values(complaint: str) -> str:
    """For a command's stderr, which can repeat a line of the scheduler's configuration."""
    with_hosts = _ADDRESS_OPTIONS.sub(lambda options: f"> ({options[1]})" if options[1] else ">", complaint)
    return _FROM_A_VALUE_ON.sub(rf"\1{LEFT_OUT}", with_hosts)
