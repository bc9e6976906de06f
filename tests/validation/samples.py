import re
import time

from glue_provider.glue.glue2 import creation_time
from tests.support.command import run
from tests.support.recordings import REFERENCE


def glue1():
    """The reference, with the URL that its SubCluster lacks."""
    text = (REFERENCE / "glue1.ldif").read_text()
    added = "objectClass: GlueInformationService\nGlueInformationServiceURL: ldap://ce.example.org:2170/o=grid\n"
    return text.replace("objectClass: GlueSubCluster\n", f"objectClass: GlueSubCluster\n{added}")


def glue2(age=0):
    text = (REFERENCE / "glue2.ldif").read_text()
    return re.sub(r"(?<=CreationTime: ).*", creation_time(time.time() - age), text)


def findings(text, *options):
    result = run(
        "validate", "-", "--format", "json", *options, stdin=text if isinstance(text, bytes) else text.encode()
    )
    found = result.json["findings"]
    assert result.status == any(finding["severity"] != "info" for finding in found)
    return found


def codes(text, *options):
    return [finding["code"] for finding in findings(text, *options)]


def changed(text, change):
    """`Name: value` replaces the first such line, `+Name: value` adds one after it, and `-Name` removes it."""
    for step in change.split(" & "):
        name = step.lstrip("+-").partition(":")[0]
        line = re.search(rf"^{name}:.*\n", text, re.MULTILINE) or re.search(r"^objectClass:.*\n", text, re.MULTILINE)
        kept = "" if step[0] != "+" and line[0].startswith(name) else line[0]
        new = "" if step[0] == "-" else f"{step.lstrip('+')}\n"
        text = text[: line.start()] + kept + new + text[line.end() :]
    return text


def without_entry(text, object_class):
    return "\n\n".join(each for each in text.split("\n\n") if f"objectClass: {object_class}\n" not in each)
