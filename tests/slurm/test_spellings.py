"""Names and numbers mean the same to us as to Slurm, however the admin wrote them."""

import pytest

from glue_provider.backends.slurm.commands import billing
from tests.slurm.changes import ASSOCIATIONS, QOS, job

pytestmark = pytest.mark.usefixtures("uncapped")


def free(site, **config):
    """In the partition `ops`, whose nodes have room for 8 jobs."""
    view = site.entries(**config).views("ops").get("ops")
    return view["FreeJobSlots"] if view else 0


CAPITALS = {
    "the partition's QOS": (lambda site: site.partition("ops", QoS="Normal").qos("normal", GrpJobs=3), 3),
    "a QOS in slurmdbd": (lambda site: site.qos("normal", GrpJobs=3).replace(QOS, "normal|", "Normal|"), 3),
    "AllowQos": (lambda site: site.partition("ops", AllowQos="NORMAL"), 8),
    "DenyQos": (lambda site: site.partition("ops", AllowQos=None, DenyQos="NORMAL"), 0),
    "AllowAccounts": (lambda site: site.partition("ops", AllowAccounts="OPS"), 8),
    "DenyAccounts": (lambda site: site.partition("ops", AllowAccounts=None, DenyAccounts="OPS"), 0),
    "the cluster": (lambda site: site.association("ops", GrpJobs=3).replace(ASSOCIATIONS, "alpha|", "Alpha|"), 3),
    "an account in slurmdbd": (
        lambda site: site.association("ops", GrpJobs=3).replace(ASSOCIATIONS, "|ops|", "|Ops|"),
        3,
    ),
    "an association's partition": (lambda site: site.association("ops", "ops001", Partition="OPS", MaxJobs=3), 3),
    "a job's account": (lambda site: site.association("ops", GrpJobs=3).jobs(job(state="RUNNING", account="Ops")), 2),
    "a job's QOS": (lambda site: site.qos("normal", GrpJobs=3).jobs(job(state="RUNNING", qos="Normal")), 2),
    "a resource": (lambda site: site.qos("normal", GrpTRES="CPU=0"), 0),
}


@pytest.mark.parametrize("name", CAPITALS)
def test_the_case_of_a_name_does_not_matter(quiet, name):
    change, expected = CAPITALS[name]
    assert free(change(quiet)) == expected


def test_before_23_02_the_case_of_an_allowed_account_matters(quiet):
    quiet.setting(SLURM_VERSION="22.05.8").jobs()
    assert (free(quiet.partition("ops", AllowAccounts="ops")), free(quiet.partition("ops", AllowAccounts="OPS"))) == (
        8,
        0,
    )


@pytest.mark.parametrize("account", ["OPS", "Op*"])
def test_the_configuration_can_write_an_account_in_any_case(quiet, account):
    result = quiet.jobs(job(state="RUNNING")).run("ldif", vos={"monitoring": {"accounts": [account]}})
    assert result.entries.views("ops")["monitoring"]["StateRunningJobs"] == 1
    assert "matches no" not in result.stderr


@pytest.mark.parametrize(
    ("text", "weight"),
    [
        ("CPU=1.", 1),
        ("CPU=+.5", 0.5),
        ("CPU=25e-1", 2.5),
        ("CPU=0x1.8p1", 3),
        ("CPU=2048k", 2),
        ("Mem=0.25GB", 0.25 / 1024),
        ("mem=0.25gib,", 0.25 / 1024),
        ("Mem=2M", 2),
        ("Mem=2K", 2),
        ("BB/datawarp=1T", 1 / 1024**2),
        ("CPU=inf", None),
        ("CPU=1e999", None),
        ("CPU=-1", None),
        ("CPU", None),
    ],
)
def test_the_forms_of_a_billing_weight(text, weight):
    assert list(billing.weights(text).values()) == [weight]


@pytest.mark.parametrize(("flag", "cost"), [("", 21), ("max_tres", 15), ("max_tres_gres", 19)])
def test_a_licence_always_adds_to_the_cost(flag, cost):
    weights = billing.weights("CPU=1,Mem=1G,GRES/gpu=8,License/matlab=7")
    taken = {"cpu": 4, "mem": 2048, "gres/gpu": 1, "license/matlab": 1}
    assert billing.cost(taken, weights, frozenset({flag})) == cost


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ({"TRESBillingWeights": "CPU=inf"}, 8),
        ({"JobDefaults": "DefCpuPerGPU"}, 8),
        ({"TRES": "cpu=many"}, 8),
        ({"MinNodes": "some"}, None),
        ({"OverSubscribe": "SOMETIMES"}, None),
        ({"AllocNodes": "login[1-"}, None),
    ],
    ids=str,
)
def test_an_unreadable_setting_costs_only_the_figures_that_depend_on_it(quiet, setting, expected):
    before = quiet.entries().ces["ops"]["TotalCPUs"]
    ce = quiet.partition("ops", **setting).entries().ces["ops"]
    assert (ce["TotalCPUs"], ce["FreeJobSlots"]) == (before, expected)


def test_an_unreadable_weight_is_a_doubt_under_a_limit_on_billing(quiet):
    result = quiet.partition("ops", TRESBillingWeights="CPU=inf").qos("normal", MaxTRES="billing=100").run("ldif")
    assert result.entries.views("ops")["ops"]["FreeJobSlots"] is None
    assert "add 'TRESBillingWeights'" in result.stderr


def test_an_unreadable_factor_costs_only_the_jobs_of_its_qos(quiet):
    quiet.edit(QOS, lambda text: text + text.splitlines()[1].replace("normal|", "odd|") + "\n")
    assert free(quiet.qos("odd", UsageFactor="twice")) == 8
    assert free(quiet.qos("normal", UsageFactor="twice")) is None


@pytest.mark.parametrize(
    ("state", "expected"), [("MIXED+POWER_DOWN", 8), ("MIXED+DRAIN+POWER_DOWN", 6), ("IDLE+POWER_DOWN", 6)]
)
def test_a_node_that_is_to_power_down_takes_jobs_while_it_is_busy(quiet, state, expected):
    assert free(quiet.node("wn002", State=state)) == expected
