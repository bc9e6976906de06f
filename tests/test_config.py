import json

import jsonschema
import pytest
import yaml

from glue_provider.common.resources import DEMO_DIR, ETC_DIR
from glue_provider.config.loader import load_config, parse_config
from glue_provider.model import JobRequest
from tests.support.command import run
from tests.support.recordings import RECORDINGS, REFERENCE

CLEAN = "site:\n  name: SITE\nce:\n  gateway: arc\n  host: ce.example.org\nvos:\n  atlas:\n    groups: [atlas]\n"


@pytest.fixture
def publish(tmp_path):
    def with_file(content):
        (tmp_path / "site.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return run("ldif", "--replay", RECORDINGS["slurm26.05-a"], "-c", tmp_path / "site.yaml")

    return with_file


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        "# Zürich — 東京\n" + CLEAN,
        CLEAN.rstrip(),
        f"---\n{CLEAN}...\n",
        CLEAN + "publish:\nqueues: {}\noutage:\n  grace:\n",
        CLEAN.replace("[atlas]", "atlas"),
        CLEAN.replace("arc", "ARC"),
        CLEAN + "publish:\n  glue: ['1.3', 2.0]\n  hosts: Auto\n",
        CLEAN.replace("\n", "  \n"),
        CLEAN.replace("  gateway", "- gateway"),
        CLEAN.replace("[atlas]", "[\u201catlas\u201d]"),
        CLEAN.replace("[atlas]", "\u2018atlas\u2019").replace("SITE", "\u201eSITE\u201c"),
        CLEAN.replace("  atlas:", "  \u201catlas\u201d:"),
        CLEAN.replace("[atlas]", "[\xa0atlas]"),
        CLEAN.replace("[atlas]", '[atlas,\xa0"atlas*"]'),
        CLEAN.replace("[atlas]", "[\u200batlas\ufeff]").replace("SITE", "SITE\xa0"),
        CLEAN.replace("\n    groups: [atlas]", " {accounts: [atlas],\xa0groups: [atlas]}"),
        CLEAN + "outage: {grace: 600.0}\n",
    ],
)
def test_a_file_as_people_save_it_works_like_a_clean_one(publish, saved):
    expected = publish(CLEAN).entries.content()
    result = publish(saved)
    assert (result.status, result.stderr) == (0, "")
    assert result.entries.content() == expected


@pytest.mark.parametrize("empty", ["", "\n", "# nothing yet\n", "---\n", "{}"])
def test_an_empty_file_gives_the_defaults(publish, empty):
    assert len(publish(empty).entries.ces) == 6


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("site:\n  nmae: X\n", 2, "site.nmae: unknown key; did you mean 'name'?"),
        ("ce:\n  host: a\ngateway: arc\n", 3, "did you mean to indent it under 'ce'?"),
        ("batch:\n  system: slrum\n", 2, "did you mean 'slurm'?"),
        ("batch:\n  timeout: soon\n", 2, "batch.timeout: 'soon' is not a number"),
        ("batch:\n  timeout: 0\n", 2, "batch.timeout: 0 is too small; it must be more than 0"),
        ("outage:\n  grace: -1\n", 2, "-1 is too small; the smallest value is 0"),
        ("ce:\n  port: 65536\n", 2, "65536 is too large; the largest value is 65535"),
        ("ce:\n  port: 1.5\n", 2, "'1.5' is not a whole number"),
        ("publish:\n  hosts: 1\n", 2, "'1' is not one of true, false, auto"),
        ("queues:\n  overrides:\n    q: {max_wall_minutes: -1}\n", 3, "or the word unlimited"),
        ("site:\n  name: [A]\n", 2, "site.name: expected one value"),
        ("batch:\n  system: {slurm: 1}\n", 2, "batch.system: expected one value"),
        ("site: [A]\n", 1, "site: expected `key: value` lines"),
        ("state_dir: ''\nsite:\n  nmae: A\n", 1, "state_dir: the value is empty"),
        ("downtimes:\n- end: 2027-01-12T08:00Z\n  strat: 2027-01-11T08:00Z\n", 3, "did you mean 'start'?"),
        pytest.param(f"site:\n  name: {'x' * 1001}\n", 2, "longer than 1000 characters", id="long text"),
        pytest.param(f"vos:\n  a: {{users: '{'x' * 500_000},'}}\n", 2, "is not one name", id="huge name"),
        pytest.param("ce:\n" + "- host: a\n" * 101, 1, "more than 100 items", id="long list"),
        ("site:\n  name: A\n  name: B\n", 3, "repeated key; it is also on line 2"),
        ("site:\n\tname: A\n", 2, "a tab"),
        ("site:\n  name:A\n", 1, "a space after the colon"),
        ("vos:\n  a: {users: [*sgm]}\n", 2, "in quotes"),
        ("ce:\n  host: a b\n", 2, "ce.host"),
        ("information_service:\n  url: http://x\n", 2, "not an LDAP URL"),
        ("publish:\n  base_dn: resource\n", 2, "not a DN"),
        ("queues:\n  overrides:\n    q: {vos: [atlsa]}\nvos: {atlas: {}}\n", 3, "did you mean 'atlas'?"),
        ("subclusters:\n  a: {nodes: ['wn[1-']}\n", 2, "do not match"),
        ("vos:\n  a: {share: 60}\n  b: {share: 60}\n", 1, "more than 100"),
        (b"site:\n  name: Z\xfcrich\n", 2, "UTF-8"),
        ("site:\n  name:\xa0A\n", 1, "line 2 has a no-break space"),
        ("vos:\n  a: {groups: atlas atlasprd}\n", 2, "write several values as [a, b]"),
        ("vos:\n  a:\n    groups: [atlas cms]\n", 3, "'atlas cms' contains a space"),
        ("vos:\n  a:\n    users:\n    - a\n    - b\n      c\n", 5, "'b c' contains a space"),
        ("queues: {exclude: [debug local*]}\n", 1, "contains a space"),
        ("node_defaults: {software: [CVMFS APPTAINER]}\n", 1, "contains a space"),
        ("vos:\n  a: {rules: [VO:a VO:b]}\n", 2, "contains a space"),
        ("vos: {atlas cms}\n", 1, "a comma between two VOs"),
        ("vos:\n  a: {groups: [atlas;cms]}\n", 2, "the semicolon"),
        ('vos:\n  a: {groups: [atlas", cms]}\n', 2, "the quotation mark"),
        ("vos:\n  a: {groups: ['cms ']}\n", 2, "ends with a space"),
        ("vos:\n  a:\n    groups: \u00a0[atlas]\n", 3, "stands before the bracket"),
        ("queues:\n  overrides:\n    grid: {max_running_jobs: +3.000}\n", 3, "can mean two numbers"),
        ("vos:\n  a: {groups: [atlas\uff0ccms]}\n", 2, "the fullwidth comma"),
        ("vos:\n  a: {groups: [atlas\xa0cms]}\n", 2, "a no-break space"),
        ("vos:\n  a: {groups: [atlas\u2013prd]}\n", 2, "en dash"),
        ("vos:\n  a: {groups: [\u201catlas, cms\u201d]}\n", 2, "left double quotation mark"),
        ("site:\n  name: A\xa0# ours\n", 2, "the comment is part of the value"),
        ("vos:\n  a:\n  \xa0\xa0groups:\n", 3, "normal spaces"),
        ("queues:\n  overrides:\n    q: {max_running_jobs: 3.000}\n", 3, "write 3000 or 3"),
        ("queues:\n  overrides:\n    q: {max_running_jobs: 3,000}\n", 3, "write a number as 3000"),
        ("queues:\n  overrides:\n    q: {job: {memory_mb: 16.384}}\n", 3, "can mean two numbers"),
        ("outage:\n  grace: 3.600\n", 2, "write 3600 or 3.6"),
        ("node_defaults:\n  benchmarks: {si00: 5.250}\n", 2, "write 5250 or 5.25"),
        ('state_dir: "/tmp/\\ud800"\n', 1, "not a character"),
        ("- site\n", 1, "key: value"),
        ("ce: [ce1.example.org, ce2.example.org]\n", 1, "the keys here are host"),
        ("ce:\n  host: ce1.example.org\n  - host: ce2.example.org\n", 3, "check the indentation"),
        ("site:\n  name: upgrade: EL9\n", 2, "in quotes"),
        ("site: {}\n---\nce: {}\n", 2, "second document"),
        ("site: {name: ''}\n", 1, "site.name: the value is empty"),
        ("publish: {glue: []}\n", 1, "the list is empty"),
        ("batch:\n  env: {a-b: x}\n", 2, "not the name of an environment variable"),
        ("downtimes:\n- start: 2027-01-12 08:00\n  end: 2027-01-13T08:00Z\n", 2, "write 2027-01-12T08:00:00Z for UTC"),
        ("downtimes:\n- {start: 2027-01-12, end: 2027-01-13}\n", 2, "no time of day and no time zone"),
        ("downtimes:\n- {start: 2027-01-12 08:00 CET, end: 2027-01-13T08:00Z}\n", 2, "time zones by name"),
        ("downtimes:\n- {start: 12/01/2027 08:00Z, end: 2027-01-13T08:00Z}\n", 2, "is not a time"),
        ("downtimes:\n- {start: 2027-02-30T08:00Z, end: 2027-03-13T08:00Z}\n", 2, "does not exist"),
        ("downtimes:\n- start: 2027-01-12T08:00Z\n  end: 2027-01-12T08:30+01\n", 3, "later than its start"),
        ("downtimes:\n- start: 2027-01-12T08:00Z\n", 2, "`end` is missing"),
        ("ce:\n- host: a\n- gateway: arc\n", 3, "needs a `host`"),
        ("ce:\n- {host: a, gateway: arc}\n- {host: A, gateway: arc}\n", 3, "listed twice"),
        ("ce:\n- host: a\n- host: b\n  prot: 1\n", 4, "did you mean 'port'?"),
        ("ce: {gateway: arc, queue: grid}\n", 1, "only for `gateway: htcondor-ce`"),
        ("ce: {gateway: htcondor-ce, read: false, vo_queues: {cms: grid}}\n", 1, "'cms' is not listed under vos"),
    ],
)
def test_a_mistake_is_one_line_with_its_place(publish, tmp_path, text, line, words):
    result = publish(text)
    assert (result.status, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert f"{tmp_path}/site.yaml:{line}: " in result.stderr
    assert words in result.stderr


@pytest.mark.parametrize("name", ["yes", "no", "007", "9.10", "1e3", "2026-01-01", "1:30"])
def test_a_name_that_looks_like_something_else_stays_text(publish, name):
    entries = publish(f"site: {{name: {name}}}\nnode_defaults:\n  os:\n    release: {name}\n").entries
    assert entries.of("GLUE2Service")[0].all("AdminDomainForeignKey") == [name]
    assert entries.of("GlueSubCluster")[0].all("SystemRelease") == [name]


def test_input_past_the_limits_is_refused(publish):
    assert "over 1 MB" in publish("#" * (2 << 20)).stderr
    software = ", ".join(["x"] * 1000)
    aliases = "".join(f"  s{number}: *facts\n" for number in range(200))
    assert (
        "100,000 values" in publish(f"node_defaults: &facts {{software: [{software}]}}\nsubclusters:\n{aliases}").stderr
    )


def test_the_option_wins_over_the_variable_and_a_missing_file_is_named(tmp_path, monkeypatch):
    for name in ("option", "variable"):
        (tmp_path / name).write_text(f"site: {{name: {name}}}")
    monkeypatch.setenv("GLUE_PROVIDER_CONFIG", str(tmp_path / "variable"))
    assert (load_config().site_name, load_config(tmp_path / "option").site_name) == ("variable", "option")
    result = run("ldif", "-c", tmp_path / "absent")
    assert result.status == 2
    assert "absent: No such file" in result.stderr


@pytest.mark.parametrize("path", [REFERENCE / "site.yaml", ETC_DIR / "config.yaml", DEMO_DIR / "site.yaml"])
def test_shipped_files_fit_the_printed_schema(path):
    jsonschema.validate(yaml.safe_load(path.read_text()), json.loads(run("schema").stdout))
    assert load_config(path).site_name == "EXAMPLE-SITE"


def parsed(text):
    return parse_config(text.encode(), ETC_DIR / "site.yaml")


def test_what_only_looks_like_a_slip_stays_as_it_is():
    config = parsed("""
site: {name: \u201cBig\u201d site \u2013 Z\u00fcrich}
vos:
  a: {groups: ["domain users", \u201cgrid users\u201d, gr\u00fcn], rules: [/C=CH/CN=A Name]}
node_defaults: {benchmarks: {hepscore23: 22.500}, time_scaling: {cpu: 1.125}}
""")
    assert config.site_name == "\u201cBig\u201d site \u2013 Z\u00fcrich"
    assert config.vos[0].groups == ["domain users", "grid users", "gr\u00fcn"]
    assert (config.node_defaults.benchmarks["hepscore23"], config.node_defaults.time_scaling_cpu) == (22.5, 1.125)


@pytest.mark.parametrize(
    "start",
    [
        "2027-01-12T08:00:00Z",
        "'2027-01-12t08:00z'",
        "2027-1-12 8:00 UTC",
        "2027-01-12 09:00:00+01:00",
        "2027-01-12T13:30:00.000+0530",
        "2027-01-12 03:00 -05",
    ],
)
def test_a_time_can_be_written_in_the_usual_ways(start):
    [downtime] = parsed(f"downtimes:\n- start: {start}\n  end: 2027-02-01T00:00Z\n").downtimes
    assert downtime.start == 1799740800


def test_overrides_are_layered_with_the_exact_name_last():
    queues = parsed("""
queues:
  overrides:
    gpu: {max_wall_minutes: 1, job: {gpus: 0}}
    "*": {status: Draining, max_wall_minutes: 2, max_total_jobs: 5, job: {cpus: 8, gpus: 1}}
    "g*": {status: Closed, max_wall_minutes: 3}
""").queues
    gpu, grid, other = map(queues.override, ("gpu", "grid", "other"))
    assert [each.limits["wall_time"] for each in (gpu, grid, other)] == [60, 180, 120]
    assert (gpu.status, gpu.status_from, other.status) == ("Closed", "g*", "Draining")
    assert (gpu.limits["total_jobs"], gpu.job) == (5, JobRequest(cpus=8, gpus=0))


def test_a_stored_state_outlives_an_upgrade_a_downtime_and_a_second_gateway():
    rest = "batch: {timeout: 5}\nqueues: {overrides: {gpu: {max_wall_minutes: 60}}}\n"
    downtimes = "downtimes: [{start: 2027-01-12T08:00Z, end: 2027-01-13T08:00Z}]"
    files = [
        "ce: {host: ce.example.org, probe: check}",
        f"ce: {{host: ce.example.org, probe: check, {downtimes}}}\n{downtimes}",
        "ce: [{host: ce.example.org, probe: check}, {host: ce2.example.org}]",
    ]
    as_in_version_1_0 = "6e00403589872e4d224452bc94a49115fde198544be67c4ee88e1b2cf280f109"
    assert {parsed(f"{text}\n{rest}").fingerprint for text in files} == {as_in_version_1_0}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("vos: {atlas: {groups: [atlsa]}}", "vos.atlas.groups has 'atlsa', which matches no group"),
        ("vos: {atlas: {groups: [atlas, atlsa]}}", "did you mean 'atlas'?"),
        ("vos: {atlas: {groups: ['atlsa*'], users: ['atlas*']}}", "groups has 'atlsa*'"),
        ("vos: {atlas: {groups: ['atlas cms']}}", "groups has 'atlas cms'"),
        ("vos: {atlas: {groups: [atlas], accounts: [atlsa]}}", "accounts has 'atlsa'"),
        ("ce: {gateway: htcondor-ce, vo_queues: {cms: grid}}", "ce.vo_queues has 'cms'"),
        ("{ce: {gateway: arc}, vos: {atlas: }, queues: {overrides: {grid: {vos: [atlsa]}}}}", "did you mean 'atlas'?"),
        ("vos: {atlas: {groups: [atlas], users: ['atlas.*']}}", "users has 'atlas.*'"),
        ("vos: {atlsa: }", "vos.atlsa matches no job"),
        ("queues: {exclude: ['locl*']}", "queues.exclude names 'locl*'"),
        ("queues: {include: [grid, 'l?']}", "queues.include names 'l?'"),
        ("queues: {overrides: {'gpus*': {status: Closed}}}", "queues.overrides names 'gpus*'"),
    ],
)
def test_a_name_or_pattern_that_matches_nothing_gets_a_warning(publish, text, words):
    result = publish(text)
    assert (result.status, result.stderr.count("\n"), words in result.stderr) == (0, 1, True), result.stderr


def test_a_group_or_user_without_jobs_is_no_cause_for_a_warning(publish):
    assert publish("vos: {atlas: , admins: {groups: [daemon, 'dae*'], users: [daemon]}}").stderr == ""
