"""Recordings of an OpenPBS and a Torque site of real shape. A job has all the attributes that a real server prints."""

import itertools
import json
import re
import time
from collections import Counter

from benchmarks.workload import Site
from tests.support.recordings import write_config

LETTERS = {"running": "R", "waiting": "Q", "held": "H"}
SERVER = "pbs.example.org"
RESERVED_RACKS = (1, 2, 3)


def _date(seconds):
    return time.asctime(time.gmtime(seconds))


def _record(heading, attributes, indent=4):
    """Those whose value is empty are left out. A list takes a line for each value."""
    lines = [heading]
    for key, values in attributes.items():
        for value in values if isinstance(values, list) else [values]:
            if value != "":
                lines.append(f"{' ' * indent}{key} = {value}")
    return "\n".join(lines) + "\n"


class _PbsSite(Site):
    def __init__(self, folder, shape, groups=None):
        """Without `groups`, each VO is one group."""
        super().__init__(self.recording, folder, shape)
        vos = {vo: {"groups": [f"{vo}g*" if groups else vo]} for vo in self.groups}
        write_config(folder, vos=vos, batch={"timeout": 600})  # a busy machine must not end the benchmark
        if groups:
            self._divide_users_into(groups)
        self._counts = {queue: Counter() for queue in self.queues}
        self.write(self.job_command, self._job_records(self.recorded(self.job_command, "Job Id: 3.")))
        self.write(self.node_command, (_record(node.name, self.node(node), indent=5) for node in self.nodes))
        self.write("qstat -Qf", itertools.starmap(self._queue_record, enumerate(self.queues)))
        server = {**self.recorded("qstat -Bf", "Server: "), **self._states(sum(self._counts.values(), Counter()))}
        self.write("qstat -Bf", [_record(f"Server: {SERVER}", {**server, **self.server()})])

    def _divide_users_into(self, groups):
        self.groups = [f"vo{number % self.shape.vos}g{number}" for number in range(groups)]
        self.users = [user._replace(group=self.groups[number % groups]) for number, user in enumerate(self.users)]
        self.cluster.manifest["people"] = {"primary_groups": {user.name: user.group for user in self.users}}
        (self.cluster.recording / "commands.json").write_text(json.dumps(self.cluster.manifest))

    def recorded(self, command, start):
        """The attributes of the first record that starts so."""
        records = self.cluster.text(command).replace("\n\t", "").split("\n\n")
        return dict(re.findall(r"\n +(\S+) = (.*)", next(each for each in records if each.startswith(start))))

    def _job_records(self, recorded):
        for job in self.jobs():
            self._counts[job.queue][job.state] += 1
            user, submitted = job.user.name, _date(job.submitted)
            attributes = {
                **recorded,
                "Job_Name": f"job{job.number}",
                "Job_Owner": f"{user}@{SERVER}",
                "job_state": LETTERS[job.state],
                "queue": job.queue,
                "Hold_Types": "u" if job.state == "held" else "n",
                **dict.fromkeys(["ctime", "mtime", "qtime", "etime"], submitted),
                "Error_Path": f"{SERVER}:/home/{user}/job.e{job.number}",
                "Output_Path": f"{SERVER}:/home/{user}/job.o{job.number}",
                "Resource_List.mem": f"{job.pieces * job.memory_each}mb",
                "Resource_List.nodect": job.pieces,
                "Resource_List.walltime": f"{job.minutes // 60:02}:{job.minutes % 60:02}:00",
                **self.job(job),
            }
            if not job.hosts:
                of_a_run = ("resources_used", "exec_", "stime", "start_", "session_id", "jobdir", "run_count")
                attributes = {key: value for key, value in attributes.items() if not key.startswith(of_a_run)}
            yield _record(f"Job Id: {job.number}.{SERVER}", attributes)

    def _queue_record(self, number, name):
        attributes = {
            "queue_type": "Execution",
            **self._states(self._counts[name]),
            "resources_max.walltime": f"{24 * (1 + number % 7)}:00:00",
            "resources_default.walltime": "01:00:00",
            "resources_default.mem": "400mb",
            "acl_group_enable": True,
            "acl_groups": ",".join(self.groups),
            **self.queue(name),
            "enabled": True,
            "started": True,
        }
        return _record(f"Queue: {name}", attributes)

    def _states(self, jobs):
        counts = f"Queued:{jobs['waiting']} Held:{jobs['held']} Waiting:0 Running:{jobs['running']}"
        return {"total_jobs": sum(jobs.values()), "state_count": f"Transit:0 {counts} Exiting:0 {self.last_state}:0"}


class OpenPbsSite(_PbsSite):
    """Each user has a limit of their own on the server, and each group has one in every queue."""

    recording, job_command, node_command, last_state = "openpbs-a", "qstat -f -w -t", "pbsnodes -av", "Begun"

    def __init__(self, folder, shape, groups=None):
        super().__init__(folder, shape, groups)
        self.write("pbs_rstat -f", map(self._reservation, RESERVED_RACKS))

    def _reservation(self, number):
        """Of half of each node in a rack."""
        nodes = [node for node in self.nodes if node.rack == number]
        attributes = {
            "reserve_state": "RESV_CONFIRMED",
            "reserve_start": _date(self.now + 1500 * number),
            "reserve_end": _date(self.now + 86400),
            "queue": f"R{number}",
            "resv_nodes": "+".join(f"({node.name}:ncpus={node.cpus // 2})" for node in nodes),
        }
        return _record(f"Resv ID: R{number}.{SERVER}", attributes, indent=0)

    def server(self):
        return {"max_run": ["[u:PBS_GENERIC=50]", *(f"[u:{user.name}={user.limit}]" for user in self.users)]}

    def queue(self, name):
        limits = [f"[g:{group}={self.chance.randint(2000, 9000)}]" for group in self.groups]
        return {"default_chunk.Qlist": name, "max_run": "[u:PBS_GENERIC=20]", "max_run_res.ncpus": limits}

    def node(self, node):
        state = "job-busy" if len(node.slots) == node.cpus else "free"
        return {
            "Mom": f"{node.name}.example.org",
            "ntype": "PBS",
            "state": "offline" if node.is_offline else state,
            "pcpus": node.cpus,
            "jobs": ", ".join(f"{job}.{SERVER}/{slot}" for slot, job in enumerate(node.slots)),
            "resources_available.arch": "linux",
            "resources_available.host": node.name,
            "resources_available.mem": f"{node.memory * 1024}kb",
            "resources_available.ncpus": node.cpus,
            "resources_available.Qlist": ",".join(node.queues),
            "resources_available.vnode": node.name,
            **{f"resources_assigned.{name}": "0kb" for name in ("accelerator_memory", "hbmem", "vmem")},
            "resources_assigned.mem": f"{node.used_memory * 1024}kb",
            "resources_assigned.naccelerators": 0,
            "resources_assigned.ncpus": len(node.slots),
            "resv": f"R{node.rack}.{SERVER}" if node.rack in RESERVED_RACKS else "",
            "resv_enable": True,
            "sharing": "default_shared",
            "license": "l",
            "last_state_change_time": _date(self.now - self.chance.randrange(100_000)),
        }

    def job(self, job):
        chunk = f"ncpus={job.cpus_each}:mem={job.memory_each}mb"
        vnodes = "+".join(f"({host}:{chunk})" for host in job.hosts)
        if job.hosts:
            comment = f"Job run at {time.strftime('%a %b %d at %H:%M', time.gmtime(job.started))} on {vnodes}"
        elif job.user.limit < 10:
            comment = f"Not Running: Server job limit reached for user {job.user.name}"
        else:
            amounts = f"R: {job.memory_each}mb A: {self.chance.randrange(job.memory_each)}mb T: 512000mb"
            comment = f"Not Running: Insufficient amount of resource: mem ({amounts})"
        plan = {}
        if job.state == "waiting" and job.number <= 30:  # the scheduler has planned for the first few
            nodes = self.chance.sample(self.nodes, job.pieces)
            plan["estimated.exec_vnode"] = "+".join(f"({node.name}:{chunk})" for node in nodes)
            plan["estimated.start_time"] = _date(self.now + 100 * job.number)
        return {
            **plan,
            "exec_host": "+".join(f"{host}/0*{job.cpus_each}" for host in job.hosts),
            "exec_vnode": vnodes,
            "Resource_List.ncpus": job.cpus,
            "Resource_List.place": "scatter" if job.pieces > 1 else "free",
            "Resource_List.select": f"{job.pieces}:{chunk}",
            "stime": _date(job.started),
            "comment": "" if job.state == "held" else comment,
            "Submit_arguments": f"-q {job.queue} -l select={job.pieces}:{chunk} job{job.number}.sh",
        }


class UserLimitsOnServer(OpenPbsSite):
    """Every queue has all the nodes, and a limit on each user. The first waiting jobs are top jobs."""

    def queue(self, name):
        return {"max_run": "[u:PBS_GENERIC=20]"}


class UserLimitsOnQueues(UserLimitsOnServer):
    """Each user's own limit is in one of the queues instead."""

    def server(self):
        return {"max_run": "[u:PBS_GENERIC=50]"}

    def queue(self, name):
        named = self.users[self.queues.index(name) :: len(self.queues)]
        return {"max_run": ["[u:PBS_GENERIC=20]", *(f"[u:{user.name}={user.limit}]" for user in named)]}


class AllKindsOfLimit(UserLimitsOnServer):
    """Each user and each group has limits of its own on jobs, nodes, wall time and queued CPUs. One queue routes."""

    def server(self):
        named = [*(f"u:{user.name}" for user in self.users), *(f"g:{group}" for group in self.groups)]
        typical = {
            "max_run": 20,
            "max_run_res.nodect": 20,
            "max_run_res.walltime": 900_000,
            "max_queued_res.ncpus": 500,
        }
        return {
            setting: [f"[{name}={self.chance.randint(1, 5 * n) * (50 if name[0] == 'g' else 1)}]" for name in named]
            for setting, n in typical.items()
        }

    def queue(self, name):
        if name == self.queues[0]:
            return {"queue_type": "Route", "route_destinations": ",".join(self.queues[1:])}
        return {**super().queue(name), "from_route_only": True if name == self.queues[1] else ""}


class TorqueSite(_PbsSite):
    """Torque has no limit for one user by name, so each queue limits every user."""

    recording, job_command, node_command, last_state = "torque-manager", "qstat -f -1 -t", "pbsnodes -a", "Complete"

    def server(self):
        return {"next_job_number": self.shape.jobs + 1, "acl_hosts": ""}

    def queue(self, name):
        return {"resources_default.neednodes": name, "max_user_run": 20, "max_user_queuable": 500}

    def node(self, node):
        jobs, first = [], 0
        for job, slots in Counter(node.slots).items():
            jobs.append(f"{_slot_range(first, slots)}/{job}.{SERVER}")
            first += slots
        status = (
            f"opsys=linux,uname=Linux {node.name} 5.14.0 #1 SMP x86_64,nsessions={len(jobs)},idletime=75519,"
            f"totmem={node.memory * 1100}kb,availmem={(node.memory - node.used_memory) * 1024}kb,"
            f"physmem={node.memory * 1024}kb,ncpus={node.cpus},loadave={self.chance.uniform(0, first):.2f},gres=,"
            f"netload=54472,state=free,varattr= ,version=6.1.3,rectime={self.now},"
            f"jobs={' '.join(job.partition('/')[2] for job in jobs)}"
        )
        state = "job-exclusive" if first == node.cpus else "free"
        return {
            "state": "offline" if node.is_offline else state,
            "power_state": "Running",
            "np": node.cpus,
            "properties": ",".join(node.queues),
            "ntype": "cluster",
            "jobs": ",".join(jobs),
            "status": status,
            "mom_service_port": 15002,
            "mom_manager_port": 15003,
        }

    def job(self, job):
        nodes, slots = f"{job.pieces}:ppn={job.cpus_each}", _slot_range(self.chance.randrange(16), job.cpus_each)
        return {
            "exec_host": "+".join(f"{host}/{slots}" for host in job.hosts),
            "Resource_List.nodes": nodes,
            "Resource_List.neednodes": nodes,
            "euser": job.user.name,
            "egroup": job.user.group,
            "submit_args": f"-q {job.queue} -l nodes={nodes} job{job.number}.sh",
            "start_time": _date(job.started),
        }


def _slot_range(first, slots):
    return f"{first}-{first + slots - 1}" if slots > 1 else str(first)
