"""A recording of an LSF site of real shape. Each user has a limit, and half of the queues reserve memory."""

import time
from collections import Counter, defaultdict

from benchmarks.workload import Site

STATES = {"running": "RUN", "waiting": "PEND", "held": "PSUSP"}
USE = "NJOBS   PEND    RUN  SSUSP  USUSP    RSV"
THRESHOLDS = """           r15s   r1m  r15m   ut      pg    io   ls    it    tmp    swp    mem
 loadSched   -     -     -     -       -     -    -     -     -      -      -
 loadStop    -     -     -     -       -     -    -     -     -      -      -
"""


def _date(seconds):
    return time.strftime("%b %d %H:%M", time.gmtime(seconds))


class LsfSite(Site):
    def __init__(self, folder, shape):
        super().__init__("volclava-a", folder, shape)
        self._slots = defaultdict(Counter)  # by queue, user or group, and then by whether they run
        self._reasons = ["JOBID   USER    STAT  QUEUE       FROM_HOST      JOB_NAME           SUBMIT_TIME"]
        self._details = []
        self.write("bjobs -u all -w", self._jobs())
        self.write("bjobs -u all -p -w", self._reasons)
        self.write("bjobs -u all -UF", self._details)
        self.write("bqueues -l", self._queues())
        self.write("busers all", self._users())
        self.write("bhosts -w", self._batch_hosts())
        self.write("bhosts -l", self._host_loads())
        self.write("bhosts -s", ["No shared resource"])
        self.write("lshosts -w", self._static_hosts())
        self.write("lsload -w", self._loads())
        hosts = (f"{queue}_hosts {' '.join(node.name for node in nodes)}" for queue, nodes in self.nodes_of.items())
        self.write("bmgroup -r -w", ["GROUP_NAME    HOSTS", *hosts])
        self.write("bugroup -r -w", self._user_groups())

    def _user_groups(self):
        yield "GROUP_NAME    USERS"
        for vo in self.groups:
            yield f"{vo} {' '.join(user.name for user in self.users if user.group == vo)}"

    def _jobs(self):
        yield "JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME"
        for job in self.jobs():
            for name in (job.queue, job.user.name, job.user.group):
                self._slots[name][job.state == "running"] += job.cpus
            start = f"{job.number:<7} {job.user.name} {STATES[job.state]:<5} {job.queue:<10} ce01       "
            end = f"job{job.number}  {_date(job.submitted)}"
            hosts = ":".join(host for host in job.hosts for _ in range(job.cpus_each))
            yield f"{start} {hosts or '-':<11} {end}"
            if not hosts:
                self._reasons.append(f"{start} {end}\n {self._reason(job)};")
            self._details.append(self._in_detail(job))

    def _in_detail(self, job):
        date = time.strftime("%a %b %d %H:%M:%S", time.gmtime(job.submitted))
        slots = f", {job.cpus} Task(s)" if job.cpus > 1 else ""
        # Each VO has another usual job.
        needs = f"select[(maxmem>{self.groups.index(job.user.group)}) && (type == local)] order[r15s:pg]"
        needs += f" rusage[mem={1000 * (1 + job.number % 4)}.00] span[ptile={job.cpus_each}]"
        if job.hosts:
            hosts = " ".join(f"<{job.cpus_each}*{host}>" for host in job.hosts)
            state = f"{date}: Started {job.cpus} Task(s) on Host(s) {hosts}, Execution Home </home/{job.user.name}>;"
        else:
            state = f" PENDING REASONS:\n {self._reasons[-1].splitlines()[1].strip()}"
        return (
            f"\nJob <{job.number}>, Job Name <job{job.number}>, User <{job.user.name}>, Project <default>, "
            f"Status <{STATES[job.state]}>, Queue <{job.queue}>, Command </var/spool/grid/{job.number}/pilot.sh>\n"
            f"{date}: Submitted from host <ce01>, CWD </var/spool/grid/{job.number}>, Output File </dev/null>{slots};\n"
            f"{state}\n\n RUNLIMIT\n 1440.0 min\n\n SCHEDULING PARAMETERS:\n{THRESHOLDS}\n"
            f" RESOURCE REQUIREMENT DETAILS:\n Combined: {needs}\n Effective: -\n{'-' * 78}"
        )

    def _reason(self, job):
        if job.state == "held":
            return "The job was suspended by the user while pending: 1 host"
        if job.user.limit < 10:
            return "The user has reached his/her job slot limit: 1 host"
        return f"Not enough job slot(s): {self.chance.randint(2, 900)} hosts"

    def _use(self, name):
        waiting, running = self._slots[name][False], self._slots[name][True]
        return f"{waiting + running:6} {waiting:6} {running:6}      0      0      0"

    def _queues(self):
        for number, name in enumerate(self.queues):
            if number:
                yield "-" * 79
            yield f"\nQUEUE: {name}\n  -- A queue\n\nPARAMETERS/STATISTICS"
            yield f"PRIO NICE STATUS          MAX JL/U JL/P JL/H {USE}"
            yield f" 40    0  Open:Active       -  200    -    - {self._use(name)}"
            yield "Interval for a host to accept two jobs is 0 seconds\n"
            yield f" RUNLIMIT\n {1440 * (1 + number % 7)}.0 min\n\nSCHEDULING PARAMETERS\n{THRESHOLDS}"
            yield f"USERS: {' '.join(f'{group}/' for group in self.groups)}\nHOSTS:  {name}_hosts/"
            if number % 2:
                yield "RES_REQ:  select[type==any] rusage[mem=2000]"
            yield ""

    def _users(self):
        yield f"USER/GROUP          JL/P    MAX  {USE}"
        for user in self.users:
            yield f"{user.name:<22} - {4 * user.limit:6} {self._use(user.name)}"
        for group in self.groups:
            yield f"{group:<22} - {20 * self.shape.nodes:6} {self._use(group)}"

    def _batch_hosts(self):
        yield "HOST_NAME          STATUS          JL/U    MAX  NJOBS    RUN  SSUSP  USUSP    RSV"
        for node in self.nodes:
            used = len(node.slots)
            status = "closed_Adm" if node.is_offline else "closed_Full" if used == node.cpus else "ok"
            yield f"{node.name:<18} {status:<18} - {node.cpus:6} {used:6} {used:6}      0      0      0"

    def _host_loads(self):
        for node in self.nodes:
            used, free = len(node.slots), node.memory - node.used_memory
            yield f"HOST  {node.name}\nSTATUS   CPUF  JL/U    MAX  NJOBS    RUN  SSUSP  USUSP    RSV DISPATCH_WINDOW"
            yield f"ok      10.00     - {node.cpus:6} {used:6} {used:6}      0      0      0      -\n"
            yield " CURRENT LOAD USED FOR SCHEDULING:"
            yield "              r15s   r1m  r15m    ut    pg    io   ls    it   tmp   swp   mem  slots"
            yield f" Total         0.1 {used:5.1f}   0.0   22%   0.0     0    0 3e+05   12G 2048M {free}M {node.cpus}"
            yield " Reserved      0.0   0.0   0.0    0%   0.0     0    0     0    0M    0M    0M      -\n\n"
            yield f" LOAD THRESHOLD USED FOR SCHEDULING:\n{THRESHOLDS}\n"

    def _static_hosts(self):
        yield "HOST_NAME     type       model  cpuf ncpus maxmem maxswp server RESOURCES"
        for node in self.nodes:
            yield f"{node.name}    X86_64     Xeon_E5  10.0 {node.cpus:5} {node.memory}M  4095M    Yes (wn cvmfs)"

    def _loads(self):
        yield "HOST_NAME   status  r15s   r1m  r15m   ut    pg  ls    it   tmp   swp   mem"
        for node in self.nodes:
            loads = " ".join(f"{self.chance.uniform(0, len(node.slots)):5.1f}" for _ in range(3))
            yield f"{node.name}        ok {loads}  99%   0.0   0 3e+05   20G 4094M {node.memory - node.used_memory}M"
