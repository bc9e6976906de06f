"""Adding jobs to the idle cluster of the `small` fixture, in all the commands that show them."""

from collections import Counter

from tests.lsf.master import JOB_HEADER, JOBS, job

LONG = "bjobs -u all -UF"
NO_ROOM = "Job slot limit reached: 3 hosts"
NEW = "New job is waiting for scheduling: 1 host"
EARLIER = "Sat Dec 26 08:00:00"
_NO_INTERVAL = "Interval for a host to accept two jobs is 0 seconds"
RESERVING = "Maximum slot reservation time: 600 seconds"
BACKFILL = "SCHEDULING POLICIES:  BACKFILL"


class BusySite:
    """Its queue `q` has priority 5, and room for 8 jobs."""

    def __init__(self, master):
        self.master = master
        self._queues = {"q": {}}
        self._rows, self._reasons, self._details = [], [], []
        self._pending, self._of_user = Counter(), Counter()
        self._running, self._running_of_user = Counter(), Counter()

    def queue(self, name, **settings):
        self._queues[name] = settings
        return self

    def waits(
        self, jobs=1, *, slots=1, queue="q", user="cms001", reason=NEW, needs="", options="", events="", **others
    ):
        """`others` can give the `id` that the tasks of an array share, the `state`, and the slots that are `held`."""
        state = others.get("state", "PEND")
        for _ in range(jobs):
            number = others.get("id", 100 + len(self._rows))
            size = f", {slots} Task(s)" if slots > 1 else ""
            self._rows.append(job(state, "-", user=user, queue=queue, id=number))
            self._reasons.append(f"{number} {user} {state} {queue} ce01 j Dec 25 16:10\n {reason};\n")
            self._details.append(
                f"\nJob <{number}>, User <{user}>, Project <default>, Status <{state}>, Queue <{queue}>, Command <x>\n"
                f"{others.get('submitted', EARLIER)}: Submitted from host <ce01>, CWD </>{options}{size};\n{events}"
                f" PENDING REASONS:\n {reason};\n\n RESOURCE REQUIREMENT DETAILS:\n"
                f" Combined: {needs or 'select[type == any]'}\n Effective: -\n"
            )
            self._pending[queue] += slots - others.get("held", 0)
            self._of_user[user] += slots - others.get("held", 0)
        return self

    def runs(self, jobs=10, *, slots=1, user="atlas001", needs="", options="", limits="", **others):
        """They are on ce01, so they take no room. `others` can give the `project`, and the `host` in the listing."""
        for _ in range(jobs):
            number = 100 + len(self._rows)
            size = f", {slots} Task(s)" if slots > 1 else ""
            self._rows.append(job("RUN", f"{slots}*ce01", user=user, id=number))
            self._details.append(
                f"\nJob <{number}>, User <{user}>, Project <{others.get('project', 'default')}>, Status <RUN>, "
                f"Queue <q>, Command <x>\n{EARLIER}: Submitted from host <ce01>, CWD </>{size}{options};\n"
                f"{EARLIER}: Started {slots} Task(s) on Host(s) <{slots}*{others.get('host', 'ce01')}>;\n\n{limits}\n"
                f" RESOURCE REQUIREMENT DETAILS:\n Combined: {needs or 'select[type == local]'}\n Effective: -\n"
            )
            self._running["q"] += slots
            self._running_of_user[user] += slots
        return self

    def reserves_wn01(self, start="Sat Dec 26 12:00:00", **options):
        """A job of the queue `wide` has reserved all of wn01, and wn02 is closed."""
        events = f"{EARLIER}: Reserved <4> job slots on host(s) <4*wn01>;\n"
        events += f"{start}: Will be started;\n" if start else ""
        self.master.row("bhosts -w", "wn01", "closed_Full - 4 4 0 0 0 4")
        self.master.row("bhosts -w", "wn02", "closed_Adm - 4 0 0 0 0 0")
        self.queue("wide", PRIO=9, policies=RESERVING)
        return self.waits(slots=8, queue="wide", reason=NO_ROOM, events=events, held=4, **options)

    def written(self):
        master = self.master
        for name, settings in self._queues.items():
            pending, running = self._pending[name], self._running[name]
            counts = {"NJOBS": pending + running, "PEND": pending, "RUN": running}
            limits = settings.get("limits", "")
            limits = limits if "Interval" in limits else f"{_NO_INTERVAL}\n{limits}"
            master.add_queue(name, **{**counts, **settings, "limits": limits})
        for user in {*self._of_user, *self._running_of_user}:
            slots, running = self._of_user[user], self._running_of_user[user]
            master.row("busers", user, f"- - {slots + running} {slots} {running} 0 0 0 - {slots} -")
        master.cluster.answer(JOBS, JOB_HEADER + "".join(self._rows))
        header = "JOBID USER STAT QUEUE FROM_HOST JOB_NAME SUBMIT_TIME\n"
        if self._reasons:
            master.cluster.answer("bjobs -u all -p -w", header + "".join(self._reasons))
        master.cluster.answer(LONG, "".join(self._details))
        return master

    def free(self, vo="atlas", **override):
        return self.written().free(vo, **override)
