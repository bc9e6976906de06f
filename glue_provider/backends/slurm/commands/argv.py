"""The commands that we run, except for squeue. Each has one form."""

Argv = tuple[str, ...]

CONF = ("scontrol", "show", "config")
PARTITIONS = ("scontrol", "-a", "-o", "show", "partition")
NODES = ("scontrol", "-a", "-o", "-d", "show", "node")
RESERVATIONS = ("scontrol", "-o", "show", "reservation")
LICENCES = ("scontrol", "-o", "show", "licenses")

# The default columns of sacctmgr move between releases, so we name them.
_QOS_COLUMNS = (
    "Name,Priority,Flags,GraceTime,Preempt,PreemptMode,GrpJobs,GrpSubmit,GrpTRES,GrpTRESMins,MaxWall,"
    "MaxTRES,MaxTRESMins,MaxTRESPerNode,MaxJobsPU,MaxSubmitPU,MaxTRESPU,MaxJobsPA,MaxSubmitPA,MaxTRESPA,"
    "GrpWall,GrpTRESRunMins,MaxTRESRunMinsPU,MaxTRESRunMinsPA,MinTRES,UsageFactor"
)
_ASSOCIATION_COLUMNS = (
    "Cluster,Account,User,Partition,ParentName,Share,Priority,GrpJobs,GrpSubmit,GrpTRES,GrpTRESMins,"
    "MaxJobs,MaxSubmit,MaxWall,MaxTRES,MaxTRESMins,QOS,DefaultQOS,GrpWall,GrpTRESRunMins,MaxTRESPerNode"
)
QOS = ("sacctmgr", "-P", "show", "qos", f"format={_QOS_COLUMNS},LimitFactor")
QOS_BEFORE_21_08 = ("sacctmgr", "-P", "show", "qos", f"format={_QOS_COLUMNS}")
ASSOCIATIONS = ("sacctmgr", "-P", "show", "assoc", f"format={_ASSOCIATION_COLUMNS}")
DEFAULT_ACCOUNTS = ("sacctmgr", "-P", "show", "user", "format=User,DefaultAccount")

# The controller's copy of the limits, with the use of each.
CONTROLLER_QOS = ("scontrol", "-o", "show", "assoc_mgr", "flags=qos")
CONTROLLER_ASSOCIATIONS = ("scontrol", "-o", "show", "assoc_mgr", "flags=assoc")
CONTROLLER_ACCOUNTS = (*CONTROLLER_ASSOCIATIONS, "users=root")  # with a filter on users, it still lists every account

PRIORITY_FACTORS = ("sprio", "-h", "-o", "%i|%r|%u|%Y|%A|%F|%J|%P|%Q|%N")
FAIR_SHARES = ("sshare", "-a", "-l", "-P")
