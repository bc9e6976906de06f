"""What is kept of a running job's ad."""

import pytest

from glue_provider.backends.htcondor.commands.ads import read_ad
from glue_provider.backends.htcondor.reference_job.submitted import as_submitted


def kept(attributes, needs=(), group=""):
    return as_submitted(read_ad(f'[ Owner = "cms001"; {attributes} ]'), needs, group)


def test_what_the_job_has_used_since_it_started_is_forgotten():
    ad = kept(
        "Requirements = NumJobStarts < 2 && JobStatus == 1; NumJobStarts = 3; JobStatus = 2; "
        "RequestMemory = MemoryUsage ?: ImageSize / 1024; MemoryUsage = 9000; ImageSize = 9000000; "
        "RequestDisk = DiskUsage; DiskUsage = 777777; ExecutableSize = 45; TransferInputSizeMB = 2; "
        "RequestCpus = MATCH_TotalCpus ?: 1; MATCH_TotalCpus = 64"
    )
    assert {name: value for name, value in ad.items() if not name.startswith("requ")} == {
        "numjobstarts": "0",
        "jobstatus": "1",
        "imagesize": "45",
        "diskusage": str(45 + 2 * 1024),
    }


def test_it_says_which_of_the_attributes_that_slots_need_the_job_lacks():
    ad = kept('Requirements = true; Flavour = "long"; Note = "x"', needs=["flavour", "wantgpu", "owner"])
    assert ad == {"requirements": "true", "flavour": '"long"', "wantgpu": "undefined"}


@pytest.mark.parametrize("name", ["environment", "args", "x509userproxysubject", "orig_authtokensubject", "mytoken"])
def test_nothing_private_is_kept(name):
    assert kept(f'Requirements = true; {name} = "x"; Alias = {name}', needs=[name, "alias"]) == {"requirements": "true"}
    assert kept(f'Requirements = size({name}) > 0; {name} = "x"') == {}


def test_the_name_of_the_vo_is_not_private():
    assert kept('Requirements = true; x509UserProxyVOName = "cms"', ["x509userproxyvoname"])["x509userproxyvoname"]


@pytest.mark.parametrize(("group", "needs"), [("group_cms", []), ("", ["accountinggroup", "acctgroupuser"])])
def test_the_accounting_group_is_kept_without_its_user(group, needs):
    ad = kept('Requirements = true; AccountingGroup = "group_cms.alice"; AcctGroupUser = "alice"', needs, group)
    assert ad == {"requirements": "true", "accountinggroup": '"group_cms"'}
