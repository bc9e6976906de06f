"""A default installation of each release raises no doubt. The values are those of each release's table of defaults."""

import pytest

from tests.htcondor.recorded import PARAMETERS, publish
from tests.support.command import ROOT

ALWAYS = """
ARCH = X86_64
OPSYS = LINUX
APPEND_REQUIREMENTS =
JOB_DEFAULT_REQUESTCPUS = 1
MAX_JOBS_PER_OWNER = 100000
MAX_JOBS_PER_SUBMISSION = 20000
MAX_JOBS_RUNNING = MIN({24149, 10000})
MAX_JOBS_SUBMITTED = 2147483647
MODIFY_REQUEST_EXPR_REQUESTCPUS = quantize(RequestCpus,{1})
MODIFY_REQUEST_EXPR_REQUESTMEMORY = quantize(RequestMemory,{128})
"""
BY_USE = """
JOB_DEFAULT_REQUESTDISK = DiskUsage
JOB_DEFAULT_REQUESTMEMORY = ifthenelse(MemoryUsage =!= UNDEFINED,MemoryUsage,(ImageSize+1023)/1024)
"""
FIXED = """
JOB_DEFAULT_REQUESTDISK = MAX({1024, (TransferInputSizeMB+1) * 1.25}) * 1024
JOB_DEFAULT_REQUESTMEMORY = 128
"""
DISK = "MODIFY_REQUEST_EXPR_REQUESTDISK = quantize(RequestDisk"
RELEASES = {
    "25.12 and later": (
        ROOT / "tests/cases/htcondor-disk-rounding/condor_config_val-address-192-0-2-10.out"
    ).read_text(),
    "25.11": f"{ALWAYS}{FIXED}{DISK},{{Target.DiskQuantum?:1024}})\n",
    "24.12 and 25.0": f"{ALWAYS}{BY_USE}{DISK},{{Target.DiskQuantum?:1024}})\n",
    "8.8 to 24.0": f"{ALWAYS}{BY_USE}{DISK},{{1024}})\n",
}


def outcome(pool, settings):
    result = publish(pool.answer(PARAMETERS, settings))
    return result.entries.ces["condor"]["FreeJobSlots"], "cannot count" in result.stderr


@pytest.mark.parametrize("release", RELEASES)
def test_the_defaults_of_a_release_raise_no_doubt(pool, release):
    assert outcome(pool, RELEASES[release]) == (4, False)


@pytest.mark.parametrize("change", ["- (Offset)", "- (CatalogSize) + max(500000000)"])
def test_any_other_change_to_the_disk_is_a_doubt(pool, change):
    assert outcome(pool, f"{ALWAYS}{DISK} {change},{{1024}})\n") == (None, True)
