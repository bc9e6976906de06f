"""A default installation of each release raises no doubt.

These are the settings whose names look like limits, or whose values we check, as each release's source prints them.
"""

import pytest

from glue_provider.backends.slurm.commands import scontrol
from glue_provider.backends.slurm.doubts import cluster_doubts, partition_doubts
from glue_provider.backends.slurm.settings import SlurmConf

# By the first release that prints them so.
OF_CLUSTER = {
    "20.11": """
        AccountingStorageEnforce=none AllowSpecResourcesUsage=No CliFilterPlugins=(null) DefMemPerNode=UNLIMITED
        EnforcePartLimits=NO InactiveLimit=0 JobSubmitPlugins=(null) MaxArraySize=1001 MaxDBDMsgs=0 MaxJobCount=10000
        MaxJobId=67043328 MaxMemPerNode=UNLIMITED MaxStepCount=40000 MaxTasksPerNode=512 MCSPlugin=mcs/none
        MCSParameters=(null) MinJobAge=300 OverTimeLimit=0 PropagateResourceLimits=ALL
        PropagateResourceLimitsExcept=(null) RequeueExit=(null) RequeueExitHold=(null) SelectType=select/linear
        SelectTypeParameters=NONE
    """,
    "22.05": "MaxNodeCount=4",
    "23.02": "MaxBatchRequeue=5",
    "23.11": "MCSPlugin=(null) SelectType=select/cons_tres SelectTypeParameters=CR_CORE_MEMORY",
    "26.11": "DefRuntimePlugin=runtime/oci",
}
OF_PARTITION = {
    "20.11": """
        PartitionName=debug AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL AllocNodes=ALL Default=YES DefaultTime=NONE
        ExclusiveUser=NO MaxNodes=UNLIMITED MaxTime=UNLIMITED MinNodes=0 MaxCPUsPerNode=UNLIMITED ReqResv=NO
        OverTimeLimit=NONE SelectTypeParameters=NONE DefMemPerNode=UNLIMITED MaxMemPerNode=UNLIMITED
    """,
    "23.02": "MaxCPUsPerSocket=UNLIMITED",
    "24.05": "ExclusiveTopo=NO",
    "26.05": "Exclusive=NO",
}


def printed_by(release, settings):
    return {
        key: value
        for first, text in settings.items()
        if first <= release
        for key, value in scontrol.fields(text).items()
    }


@pytest.mark.parametrize("release", sorted({*OF_CLUSTER, *OF_PARTITION}, reverse=True))
def test_the_defaults_of_a_release_raise_no_doubt(release):
    assert list(cluster_doubts(SlurmConf(printed_by(release, OF_CLUSTER)))) == []
    assert list(partition_doubts(printed_by(release, OF_PARTITION), submit_hosts=[])) == []
