"""Whatever is done to a valid entry, the schema profile and a real slapd give the same verdict."""

import ldap
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glue_provider.glue.catalogue import GLUE, catalogue
from glue_provider.ldif.dn import child_dn
from glue_provider.ldif.writer import format_line
from tests.support.command import Entries
from tests.support.recordings import REFERENCE
from tests.validation.samples import findings, glue1, glue2

VALID = Entries.parse("\n".join([glue1(), glue2(), (REFERENCE / "glue1-host.ldif").read_text()]))
NAMES = [*(name for name, each in catalogue().attributes.items() if each.part == GLUE), "GlueNone", "entryDN", "o"]
CLASSES = [
    *(name for name, each in catalogue().classes.items() if each.part == GLUE),
    "top",
    "extensibleObject",
    "None",
]
values = st.sampled_from(
    [
        "",
        " ",
        "0",
        "-0",
        "007",
        "-5",
        "+5",
        "1.5",
        " 5",
        "5 ",
        "9" * 30,
        "TRUE",
        "true",
        "é",
        "É",
        "ﬁ",
        "a  b",
        "A b",
        "\t",
    ]
) | st.text("aA1 -,=+\\#é\n", max_size=4)


@st.composite
def mutants(draw):
    entry = draw(st.sampled_from(VALID))
    lines = [(name, value) for name, each in entry.attributes.items() for value in each]
    rdn = entry.dn.partition(",")[0].split("=", 1)
    for _ in range(draw(st.integers(1, 3))):
        place = draw(st.integers(0, len(lines) - 1))
        name, value = lines[place]
        spelled = draw(st.sampled_from([value, value.upper(), value.lower(), f" {value}", f"{value} "]))
        lines[place : place + 1] = draw(
            st.sampled_from(
                [
                    [],
                    [(name, draw(values))],
                    [(name.lower(), spelled)],
                    [(f"{name};lang-en" if name != "objectClass" else name, value)],
                    [(name, value), (name, spelled)],
                    [(name, draw(values)), (name, draw(values))],
                    [(name, value), (draw(st.sampled_from(NAMES)), draw(values))],
                    [(name, value), ("objectClass", draw(st.sampled_from(CLASSES)))],
                ]
            )
        )
    if draw(st.integers(0, 5)) == 0:
        rdn = draw(st.sampled_from([(rdn[0], rdn[1].upper()), (rdn[0], "é"), (draw(st.sampled_from(NAMES)), "1")]))
    elif draw(st.integers(0, 20)) == 0:
        lines = [line for line in lines if line[0] != rdn[0]]
        rdn = (rdn[0], "," * 5 + "a" * draw(st.integers(200, 225)))
    return child_dn(*rdn, "o=grid"), lines


@pytest.fixture(scope="module")
def server(_running_slapd):
    _running_slapd.reset()
    return _running_slapd


@settings(max_examples=max(settings().max_examples, 1000))
@given(mutants())
def test_the_verdicts_agree(server, mutant):
    dn, lines = mutant
    attributes = {}
    for name, value in lines:
        attributes.setdefault(name.lower(), []).append(value.encode())
    refusal = server.refusal(dn, list(attributes.items()))
    assert not isinstance(refusal, (ldap.SERVER_DOWN, ldap.ALREADY_EXISTS, ldap.NO_SUCH_OBJECT))
    if refusal is None:
        server.admin.delete_s(dn)
    ours = findings("".join(format_line(*line) for line in [("dn", dn), *lines]), "--profile", "schema")
    assert bool(ours) == bool(refusal), (ours, refusal)
