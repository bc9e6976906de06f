# What was configured and submitted. Conventions:
# - max_* is the tighter of the partition's and its partition QOS's value; job-QOS and association limits are under `limits`.
# - priority is PriorityTier. accepts_jobs / starts_jobs follow the partition State alone.
# - A pending job sent to several partitions counts in each of those queues, and once in its group.
# - Dependency and begin-time jobs count as waiting. `groups` are the VOs; `other_groups` belong to no VO.
# - cpus is the configured total (threads); used_cpus counts a shared CPU once and leaves out suspended jobs; usable = the
#   node's own state lets ordinary jobs run there.
# - Which jobs had started, and where, was read from `scontrol -d show job`, which is not in the recording.
# - The daemons were real. The hardware, load and free memory were declared, and the clock was moved forward between steps.
# - started: after the recording, the VO's users took turns to submit jobs that name only the partition, until each was refused
#   or had a job that still waited after two backfill cycles. Those that started were counted, and all were cancelled.
#   Slurm's periodic update of priorities and usage was held back meanwhile.
#   A VO that the partition does not admit has 0. started_like is the same for jobs with the options given.
queues:
  main:
    accepts_jobs: true
    starts_jobs: true
    max_wall_minutes: 2880
    max_cpu_minutes: null
    max_running_jobs: null
    max_total_jobs: null
    priority: 1
    hosts: [wn01, wn02, wn03, wn04, wn05, wn06]
    running_jobs: 18
    waiting_jobs: 13
    held_jobs: 1
    suspended_jobs: 1
    note: default partition; DefaultTime is 4 hours in all partitions
  narrow:
    accepts_jobs: true
    starts_jobs: true
    max_wall_minutes: 720
    max_cpu_minutes: null
    max_running_jobs: null
    max_total_jobs: null
    priority: 1
    hosts: [wn01, wn02, wn03, wn04, wn05, wn06]
    running_jobs: 1
    waiting_jobs: 2
    held_jobs: 0
    suspended_jobs: 0
    note: 'MaxTime 2 days; QOS p_narrow: MaxWall 12 hours, GrpTRES node=2'
  capped:
    accepts_jobs: true
    starts_jobs: true
    max_wall_minutes: 1440
    max_cpu_minutes: null
    max_running_jobs: null
    max_total_jobs: null
    priority: 1
    hosts: [gpu01, gpu02]
    running_jobs: 1
    waiting_jobs: 1
    held_jobs: 0
    suspended_jobs: 0
    note: MaxCPUsPerNode=6
  gpu:
    accepts_jobs: true
    starts_jobs: true
    max_wall_minutes: 2880
    max_cpu_minutes: null
    max_running_jobs: null
    max_total_jobs: null
    priority: 1
    hosts: [gpu01, gpu02]
    running_jobs: 3
    waiting_jobs: 1
    held_jobs: 0
    suspended_jobs: 0
    note: 'AllowAccounts=atlas,atlasprd,cms; QOS p_gpu: GrpTRES gres/gpu=6'
  shared:
    accepts_jobs: true
    starts_jobs: true
    max_wall_minutes: 1440
    max_cpu_minutes: null
    max_running_jobs: null
    max_total_jobs: null
    priority: 1
    hosts: [ht01, ht02]
    running_jobs: 3
    waiting_jobs: 0
    held_jobs: 0
    suspended_jobs: 0
    note: OverSubscribe=FORCE:2
hosts:
  wn01: {cpus: 16, used_cpus: 8, memory_mb: 64000, gpus: 0, usable: true, note: 2x8x1; el9}
  wn02: {cpus: 16, used_cpus: 6, memory_mb: 64000, gpus: 0, usable: true, note: 2x8x1; el9}
  wn03: {cpus: 16, used_cpus: 16, memory_mb: 64000, gpus: 0, usable: true, note: 2x8x1; el9}
  wn04: {cpus: 16, used_cpus: 4, memory_mb: 64000, gpus: 0, usable: true, note: 2x8x1; el9}
  wn05: {cpus: 16, used_cpus: 12, memory_mb: 64000, gpus: 0, usable: true, note: 2x8x1; el8}
  wn06: {cpus: 16, used_cpus: 1, memory_mb: 64000, gpus: 0, usable: true, note: 2x8x1; el8}
  ht01: {cpus: 8, used_cpus: 8, memory_mb: 64000, gpus: 0, usable: true, note: 1x4x2; el9}
  ht02: {cpus: 8, used_cpus: 2, memory_mb: 64000, gpus: 0, usable: true, note: 1x4x2; el9}
  gpu01: {cpus: 16, used_cpus: 6, memory_mb: 128000, gpus: 4, usable: true, note: 2x8x1; el9}
  gpu02: {cpus: 16, used_cpus: 4, memory_mb: 128000, gpus: 4, usable: true, note: 2x8x1; el9}
groups:
  atlas:
    users: [atlas001, atlas002]
    running_jobs: 6
    waiting_jobs: 5
    held_jobs: 0
    suspended_jobs: 1
  cms:
    users: [cms001, cms002]
    running_jobs: 15
    waiting_jobs: 5
    held_jobs: 0
    suspended_jobs: 0
  lhcb:
    users: [lhcb001, lhcb002]
    running_jobs: 4
    waiting_jobs: 5
    held_jobs: 0
    suspended_jobs: 0
  ops:
    users: [ops001]
    running_jobs: 1
    waiting_jobs: 1
    held_jobs: 1
    suspended_jobs: 0
limits:
  enforced: true
  safe: true
  licences: {matlab: 4, ansys: 10}
  qos:
    small: {group_cpus: 6, group_memory_mb: 16000, max_wall_minutes: 1440}
    budget: {group_wall_minutes: 1200, flags: NoDecay}
  accounts:
    atlas: {group_cpus: 70, group_gpus: 3}
    atlasprd: {parent: atlas, group_nodes: 2}
    cms: {group_memory_mb: 150000}
    lhcb: {group_running_cpu_minutes: 6000, max_wall_minutes: 1200}
    ops: {group_wall_minutes: 144000, group_nodes: 1}
  users:
    atlas001: {group_cpus: 24}
    atlas002:
      accounts: [atlas, atlasprd]
      default_account: atlas
    cms001: {group_gpus: 2}
    cms002: {group_nodes: 3, group_memory_mb: 60000}
    lhcb002:
      only_in_partitions:
        main: {max_running: 2}
        shared: {group_cpus: 4, max_wall_minutes: 360}
started:
  main: {atlas: 28, cms: 44, lhcb: 16, ops: 0}
  narrow: {atlas: 8, cms: 8, lhcb: 8, ops: 8}
  capped: {atlas: 8, cms: 8, lhcb: 8, ops: 0}
  gpu: {atlas: 22, cms: 22, lhcb: 0, ops: 0}
  shared: {atlas: 10, cms: 10, lhcb: 8, ops: 0}
started_like:
- {queue: main, vo: cms, options: -n1 -C el9 --mem=3000 -t 1-0, started: 29}
- {queue: main, vo: atlas, options: '-n1 -L ansys:1', started: 8}
- {queue: main, vo: atlas, options: -n1 -q small, started: 2}
- {queue: gpu, vo: atlas, options: '--gres=gpu:1', started: 1}
jobs:
- ids: ['7000']
  user: atlas001
  queues: [main]
  options: -p main -N2 --ntasks-per-node=6 -w wn[01-02] -t 1-0
  running: 1
  note: two nodes
- ids: ['7001']
  user: atlas002
  queues: [main]
  options: -p main -A atlasprd -N2 -n10 -w wn[03-04] -t 1-12
  running: 1
  note: the user's second account; two nodes, unevenly
- ids: ['7002']
  user: atlas002
  queues: [main]
  options: -p main -q small -c4 --mem=8000 -C el8 -t 20:00:00
  running: 1
- ids: ['7003', '7004', '7005', '7006', '7007', '7008', '7009', '7010', '7011', '7012']
  user: cms001
  queues: [main]
  options: -p main -n1 -C el9 --mem=3000 -t 1-0
  running: 10
- ids: ['7013']
  user: cms002
  queues: [narrow]
  options: -p narrow -c4 -w wn05 -t 10:00:00
  running: 1
  note: takes one of the partition QOS's two nodes
- ids: ['7014']
  user: cms002
  queues: [main]
  options: -p main -q budget -c2 -C el8 -L matlab:3 -t 12:00:00
  running: 1
  note: licences; a QOS with a GrpWall
- ids: ['7015']
  user: lhcb001
  queues: [main]
  options: -p main,narrow -c2 -w wn05 -L ansys:2 -t 10:00:00
  running: 1
  note: was sent to two partitions
- ids: ['7016', '7017']
  user: lhcb002
  queues: [main]
  options: -p main -n1 -C el8|el9 -t 8:00:00
  running: 2
  note: an association for this partition; its features hold |
- ids: ['7018']
  user: atlas001
  queues: [capped]
  options: -p capped -c4 -w gpu01 -t 12:00:00
  running: 1
  note: 4 of MaxCPUsPerNode=6
- ids: ['7019']
  user: atlas002
  queues: [gpu]
  options: -p gpu -c2 --gres=gpu:a100:2 -w gpu01 -t 1-0
  running: 1
  note: GPUs per node
- ids: ['7020']
  user: cms001
  queues: [gpu]
  options: -p gpu -n2 --gpus-per-task=1 -w gpu02 --mem-per-cpu=4000 -t 1-0
  running: 1
  note: GPUs per task
- ids: ['7021']
  user: cms002
  queues: [gpu]
  options: -p gpu --gpus=1 --cpus-per-gpu=2 --mem-per-gpu=8000 -w gpu02 -t 1-0
  running: 1
  note: GPUs per job; CPUs and memory per GPU
- ids: ['7022']
  user: atlas002
  queues: [shared]
  options: -p shared -c8 -w ht01 -t 12:00:00
  running: 1
  note: fills ht01 once
- ids: ['7023']
  user: lhcb002
  queues: [shared]
  options: -p shared -c2 -w ht01 -t 5:00:00
  running: 1
  note: shares a core of ht01
- ids: ['7024']
  user: cms001
  queues: [shared]
  options: -p shared -n1 -w ht02 -t 12:00:00
  running: 1
  note: asks 1 CPU, is given a 2-thread core
- ids: ['7025']
  user: ops001
  queues: [main]
  options: -p main -n1 -w wn06 -t 6:00:00
  running: 1
  note: takes the account's one node
- ids: ['7026']
  user: atlas001
  queues: [main]
  options: -p main -c2 -w wn06 -t 1-0
  suspended: 1
  note: suspended by the administrator
- ids: ['7027']
  user: atlas001
  queues: [main, narrow]
  options: -p main,narrow -c12 -t 8:00:00
  waiting: 1
  note: two partitions; over the user's GrpTRES cpu
- ids: ['7028']
  user: atlas002
  queues: [main]
  options: -p main -A atlasprd -N3 -n3 -t 8:00:00
  waiting: 1
  note: over the account's GrpTRES node
- ids: ['7029']
  user: atlas002
  queues: [main]
  options: -p main -q small -c4 -t 8:00:00
  waiting: 1
  note: over the QOS's GrpTRES cpu
- ids: ['7030']
  user: atlas002
  queues: [main]
  options: -p main -q small -n1 --mem=12000 -t 8:00:00
  waiting: 1
  note: over the QOS's GrpTRES mem
- ids: ['7031']
  user: atlas002
  queues: [gpu]
  options: -p gpu --gres=gpu:2 -t 8:00:00
  waiting: 1
  note: over the GrpTRES gres/gpu of the partition QOS
- ids: ['7032']
  user: cms001
  queues: [capped]
  options: -p capped --gres=gpu:1 -t 8:00:00
  waiting: 1
  note: over the user's GrpTRES gres/gpu
- ids: ['7033']
  user: cms002
  queues: [main]
  options: -p main -n1 --mem=48000 -t 8:00:00
  waiting: 1
  note: over the user's GrpTRES mem
- ids: ['7034']
  user: cms001
  queues: [main]
  options: -p main -q budget -n1 -t 1-12
  waiting: 1
  note: longer than what is left of the QOS's GrpWall
- ids: ['7035']
  user: cms001
  queues: [main]
  options: -p main -n1 -L matlab:2 -t 8:00:00
  waiting: 1
  note: waits for licences
- ids: ['7036']
  user: cms001
  queues: [narrow]
  options: -p narrow -N3 -n3 -t 8:00:00
  waiting: 1
  note: over the partition QOS's GrpTRES node
- ids: ['7037']
  user: lhcb001
  queues: [main]
  options: -p main -c6 -t 18:00:00
  waiting: 1
  note: over the account's GrpTRESRunMins
- ids: ['7038']
  user: lhcb001
  queues: [main]
  options: -p main -n1 -t 1-12
  waiting: 1
  note: over the account's MaxWall
- ids: ['7039']
  user: lhcb002
  queues: [main]
  options: -p main -n1 -t 2:00:00 -a 1-3
  waiting: 3
  note: an array, over the MaxJobs of the association for this partition
- ids: ['7040']
  user: ops001
  queues: [main]
  options: -p main -N1 --exclusive -t 1:00:00 -H
  held: 1
  note: held by its owner; asks for a whole node
- ids: ['7041']
  user: ops001
  queues: [main]
  options: -p main -n1 -t 1:00:00 -b now+2days
  waiting: 1
  note: begin time
