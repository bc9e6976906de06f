"""A default installation raises no doubt."""

import pytest

from tests.lsf.master import IBM

# Of IBM's lsb.params, the names that are most like limits. The values only say whether each is set.
IBM_PARAMETERS = """
    DEFAULT_APPLICATION= DEFAULT_JOBGROUP= DEFAULT_PROJECT=default DEFAULT_QUEUE=normal ENABLE_DEFAULT_EGO_SLA=N
    ADVRSV_USER_LIMIT=100 JOB_RUNLIMIT_RATIO=0 MAX_CONCURRENT_JOB_QUERY=100 MAX_JOB_ARRAY_SIZE=1000 MAX_JOB_NUM=1000
    MAX_JOB_MSG_NUM=128 MAX_JOB_PREEMPT=2147483647 MAX_JOB_REQUEUE=2147483647 MAX_JOBID=999999 MAX_SBD_CONNS=64
    MAX_PEND_JOBS=2147483647 MAX_PEND_SLOTS=2147483647 PARALLEL_SCHED_BY_SLOT=Y PEND_REASON_MAX_JOBS=20
"""
# What volclava's development branch prints besides the recorded settings of 2.2.
VOLCLAVA_PARAMETERS = "DEFAULT_JOB_CWD=/work JOB_CWD_TTL=24"


@pytest.mark.parametrize("is_ibm", [False, True])
def test_the_defaults_raise_no_doubt(small, is_ibm):
    parameters = (IBM_PARAMETERS if is_ibm else VOLCLAVA_PARAMETERS).split()
    small.add_queue().append("bparams", *(f"    {each.replace('=', ' = ')}\n" for each in parameters))
    small.cluster.answer("blimits -c", "No resource configuration found.\n")
    if is_ibm:
        small.cluster.answer("lsid", IBM)
    assert (small.free(), small.warnings()) == (8, "")
