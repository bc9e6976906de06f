"""Benchmark scores, under the many names that sites give them."""

import re

_NAMES = {
    "hepscore23": "hepscore23", "hepscore": "hepscore23", "hs23": "hepscore23",
    "hepspec": "hep-spec06", "hepspec06": "hep-spec06", "hepspec2006": "hep-spec06", "hs06": "hep-spec06",
    "si2k": "si00", "specint2000": "si00", "sf2k": "sf00", "specfp2000": "sf00",
}  # fmt: skip
_SCORE = re.compile(r"([A-Za-z][\w-]*)\s*[\s:=]\s*(\d{1,6}(?:\.\d+)?)(?![\w.,])")


def benchmarks_in(text: str) -> dict[str, float]:
    """From `HEPSPEC 12.2 Si2k:3050` or `[hep_spec06 = 10.5]`, by the names in our configuration."""
    found = {}
    for name, score in _SCORE.findall(text):
        known = _NAMES.get(re.sub("[-_]", "", name.lower()))
        if known and float(score):
            found[known] = float(score) if "." in score else int(score)
    return found
