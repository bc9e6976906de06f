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
  grid:
    accepts_jobs: true
    starts_jobs: true
    max_wall_minutes: 4320
    max_cpu_minutes: 34560
    max_running_jobs: null
    max_total_jobs: 4000
    priority: 1
    hosts: [wn001, wn002, wn003, wn004, wn005, wn006, wn007, wn008, wn009, wn010, wn011, wn012, wn013, wn014, wn015, wn016]
    running_jobs: 95
    waiting_jobs: 59
    held_jobs: 3
    suspended_jobs: 0
    note: default partition; DefaultTime 2 days; AllowGroups=atlas,cms,lhcb,ops; QOS p_grid; has a backlog
  long:
    accepts_jobs: true
    starts_jobs: true
    max_wall_minutes: 10080
    max_cpu_minutes: null
    max_running_jobs: null
    max_total_jobs: 500
    priority: 1
    hosts: [mem01, mem02, mem03, mem04, wn013, wn014, wn015, wn016]
    running_jobs: 17
    waiting_jobs: 36
    held_jobs: 0
    suspended_jobs: 0
    note: DefaultTime 3 days; AllowGroups=atlas,cms,lhcb; QOS p_long
  gpu:
    accepts_jobs: true
    starts_jobs: true
    max_wall_minutes: 2880
    max_cpu_minutes: null
    max_running_jobs: null
    max_total_jobs: null
    priority: 1
    hosts: [gpu01, gpu02, gpu03]
    running_jobs: 11
    waiting_jobs: 0
    held_jobs: 0
    suspended_jobs: 0
    note: 'DefaultTime 12 hours; AllowAccounts=atlas,cms,physics; QOS p_gpu: 4 GPUs per user'
  local:
    accepts_jobs: true
    starts_jobs: true
    max_wall_minutes: 7200
    max_cpu_minutes: null
    max_running_jobs: null
    max_total_jobs: null
    priority: 1
    hosts: [gpu03, mem04, mem05]
    running_jobs: 2
    waiting_jobs: 0
    held_jobs: 0
    suspended_jobs: 0
    note: DefaultTime 8 hours; AllowGroups=physics
hosts:
  wn001: {cpus: 32, used_cpus: 25, memory_mb: 128000, gpus: 0, usable: true, note: '2x16x1; el9,amd'}
  wn002: {cpus: 32, used_cpus: 32, memory_mb: 128000, gpus: 0, usable: true, note: '2x16x1; el9,amd'}
  wn003: {cpus: 32, used_cpus: 28, memory_mb: 128000, gpus: 0, usable: true, note: '2x16x1; el9,amd'}
  wn004: {cpus: 32, used_cpus: 25, memory_mb: 128000, gpus: 0, usable: true, note: '2x16x1; el9,amd'}
  wn005: {cpus: 32, used_cpus: 32, memory_mb: 128000, gpus: 0, usable: true, note: '2x16x1; el9,amd'}
  wn006: {cpus: 32, used_cpus: 32, memory_mb: 128000, gpus: 0, usable: true, note: '2x16x1; el9,amd'}
  wn007: {cpus: 32, used_cpus: 0, memory_mb: 128000, gpus: 0, usable: false, note: 'drained; reason: disk replacement'}
  wn008: {cpus: 32, used_cpus: 29, memory_mb: 128000, gpus: 0, usable: true, note: '2x16x1; el9,amd'}
  wn009: {cpus: 32, used_cpus: 32, memory_mb: 128000, gpus: 0, usable: true, note: '2x16x1; el9,amd'}
  wn010: {cpus: 32, used_cpus: 32, memory_mb: 128000, gpus: 0, usable: true, note: '2x16x1; el9,amd'}
  wn011: {cpus: 32, used_cpus: 32, memory_mb: 128000, gpus: 0, usable: true, note: '2x16x1; el9,amd'}
  wn012: {cpus: 32, used_cpus: 32, memory_mb: 128000, gpus: 0, usable: true, note: '2x16x1; el9,amd'}
  wn013: {cpus: 32, used_cpus: 32, memory_mb: 128000, gpus: 0, usable: true, note: '2x16x1; el9,amd'}
  wn014: {cpus: 32, used_cpus: 32, memory_mb: 128000, gpus: 0, usable: true, note: '2x16x1; el9,amd'}
  wn015: {cpus: 32, used_cpus: 32, memory_mb: 128000, gpus: 0, usable: true, note: '2x16x1; el9,amd'}
  wn016: {cpus: 32, used_cpus: 32, memory_mb: 128000, gpus: 0, usable: true, note: '2x16x1; el9,amd'}
  mem01: {cpus: 48, used_cpus: 48, memory_mb: 384000, gpus: 0, usable: true, note: '2x24x1; el9,intel,bigmem'}
  mem02: {cpus: 48, used_cpus: 48, memory_mb: 384000, gpus: 0, usable: true, note: '2x24x1; el9,intel,bigmem'}
  mem03: {cpus: 48, used_cpus: 0, memory_mb: 384000, gpus: 0, usable: true, note: '2x24x1; el9,intel,bigmem'}
  mem04: {cpus: 48, used_cpus: 40, memory_mb: 384000, gpus: 0, usable: true, note: '2x24x1; el9,intel,bigmem'}
  mem05: {cpus: 48, used_cpus: 0, memory_mb: 384000, gpus: 0, usable: true, note: '2x24x1; el9,intel,bigmem'}
  gpu01: {cpus: 32, used_cpus: 16, memory_mb: 256000, gpus: 4, usable: true, note: '2x16x1; el9,intel'}
  gpu02: {cpus: 32, used_cpus: 20, memory_mb: 256000, gpus: 4, usable: true, note: '2x16x1; el9,intel'}
  gpu03: {cpus: 32, used_cpus: 12, memory_mb: 256000, gpus: 4, usable: true, note: '2x16x1; el9,intel'}
groups:
  atlas:
    users: [atlas001, atlas002, atlas003]
    running_jobs: 38
    waiting_jobs: 24
    held_jobs: 0
    suspended_jobs: 0
  cms:
    users: [cms001, cms002, cms003]
    running_jobs: 42
    waiting_jobs: 49
    held_jobs: 1
    suspended_jobs: 0
  lhcb:
    users: [lhcb001, lhcb002]
    running_jobs: 42
    waiting_jobs: 21
    held_jobs: 2
    suspended_jobs: 0
  ops:
    users: [ops001]
    running_jobs: 1
    waiting_jobs: 0
    held_jobs: 0
    suspended_jobs: 0
other_groups:
  physics:
    users: [alex]
    running_jobs: 2
    waiting_jobs: 0
    held_jobs: 0
    suspended_jobs: 0
limits:
  enforced: true
  qos:
    monitor: {priority: 100, max_running_per_user: 4}
  accounts:
    atlas: {share: 45, max_submitted_per_user: 1000}
    cms: {share: 35, group_cpus: 320}
    lhcb: {share: 12, group_running: 60}
    ops: {share: 1, max_submitted_per_user: 10, default_qos: monitor}
    physics: {share: 7}
  users: {}
reservations:
  maintenance: {start: '2027-01-26T08:00:00Z', minutes: 600, note: all nodes; MAINT}
started:
  grid: {atlas: 0, cms: 0, lhcb: 0, ops: 3}
  long: {atlas: 56, cms: 56, lhcb: 18, ops: 0}
  gpu: {atlas: 48, cms: 48, lhcb: 0, ops: 0}
  local: {atlas: 0, cms: 0, lhcb: 0, ops: 0}
started_like:
- {queue: grid, vo: atlas, options: -N1 -n8 --mem-per-cpu=2000 -t 2-0, started: 0}
- {queue: grid, vo: cms, options: -N1 -c8 --mem=20000 -t 2-0, started: 0}
- {queue: grid, vo: lhcb, options: -n1 --mem=4000 -t 1-12, started: 0}
- {queue: long, vo: atlas, options: -C bigmem -N1 -n8 --mem=48000 -t 5-0, started: 7}
- {queue: gpu, vo: cms, options: '-N1 -c4 --gres=gpu:1 --mem=32000 -t 1-0', started: 1}
jobs:
- ids: ['481233', '481382', '481432', '481477']
  user: atlas001
  queues: [long]
  options: -p long -C bigmem -N1 -n8 --mem=48000 -t 5-0
  running: 4
- ids: ['481300', '481388', '481449', '481496']
  user: atlas002
  queues: [long]
  options: -p long -C bigmem -N1 -n8 --mem=48000 -t 5-0
  running: 4
- ids: ['481314', '481334', '481335', '481339', '481347', '481398', '481399', '481402', '481420', '481424', '481429', '481433',
    '481437', '481438', '481446', '481447', '481455', '481465', '481467', '481479', '481483', '481487', '481489', '481491',
    '481498', '481511', '481512', '481513', '481515', '481529', '481533']
  user: lhcb002
  queues: [grid]
  options: -p grid -n1 --mem=4000 -t 1-12
  running: 19
  waiting: 12
- ids: ['481323', '481324', '481338', '481346', '481383', '481385', '481386', '481389', '481392', '481393', '481397', '481401',
    '481411', '481412', '481416', '481417', '481428', '481450', '481454', '481456', '481457', '481459', '481470', '481480',
    '481481', '481482', '481484', '481488', '481497', '481514', '481516', '481521']
  user: lhcb001
  queues: [grid]
  options: -p grid -n1 --mem=4000 -t 1-12
  running: 23
  waiting: 9
- ids: ['481331', '481361', '481372', '481373', '481395', '481414', '481422', '481434', '481435', '481441', '481442', '481460',
    '481468', '481473', '481501', '481534']
  user: atlas001
  queues: [grid]
  options: -p grid -N1 -n8 --mem-per-cpu=2000 -t 2-0
  running: 11
  waiting: 5
- ids: ['481332', '481353', '481369', '481374', '481375', '481380', '481381', '481387', '481400', '481451', '481474', '481495',
    '481500', '481510', '481523']
  user: cms001
  queues: [grid]
  options: -p grid -N1 -c8 --mem=20000 -t 2-0
  running: 10
  waiting: 5
- ids: ['481344', '481359', '481379', '481391', '481396', '481415', '481426', '481427', '481445', '481448', '481486', '481518',
    '481527']
  user: cms002
  queues: [grid]
  options: -p grid -N1 -c8 --mem=20000 -t 2-0
  running: 10
  waiting: 3
- ids: ['481345']
  user: alex
  queues: [local]
  options: -p local -C bigmem -N1 -c24 --mem=180G -t 4-0
  running: 1
- ids: ['481355', '481362', '481371', '481394', '481403', '481418', '481421', '481425', '481430', '481443', '481453', '481458',
    '481461', '481466', '481499', '481502', '481508', '481517', '481522', '481525', '481532']
  user: atlas002
  queues: [grid]
  options: -p grid -N1 -n8 --mem-per-cpu=2000 -t 2-0
  running: 11
  waiting: 10
- ids: ['481360', '481413', '481464']
  user: atlas003
  queues: [long]
  options: -p long -C bigmem -N1 -n8 --mem=48000 -t 5-0
  running: 3
- ids: ['481364', '481365', '481390', '481419', '481439', '481440', '481462', '481475', '481494', '481509', '481528', '481535']
  user: cms003
  queues: [grid]
  options: -p grid -N1 -c8 --mem=20000 -t 2-0
  running: 6
  waiting: 6
- ids: ['481376', '481377', '481378', '481431', '481471', '481472', '481485', '481490', '481506', '481507', '481526', '481530']
  user: atlas003
  queues: [grid]
  options: -p grid -N1 -n8 --mem-per-cpu=2000 -t 2-0
  running: 4
  waiting: 8
- ids: ['481404']
  user: cms003
  queues: [long]
  options: -p long -C bigmem -c2 --mem=12000 -t 3-0 -a 1-40%6
  running: 6
  note: an array with a throttle
  waiting: 34
- ids: ['481423', '481452', '481478', '481520']
  user: cms001
  queues: [gpu]
  options: -p gpu -N1 -c4 --gres=gpu:1 --mem=32000 -t 1-0
  running: 4
- ids: ['481436', '481463', '481492']
  user: cms002
  queues: [gpu]
  options: -p gpu -N1 -c4 --gres=gpu:1 --mem=32000 -t 1-0
  running: 3
- ids: ['481444', '481469', '481503']
  user: cms003
  queues: [gpu]
  options: -p gpu -N1 -c4 --gres=gpu:1 --mem=32000 -t 1-0
  running: 3
- ids: ['481476']
  user: atlas002
  queues: [gpu]
  options: -p gpu -N1 -c8 --gpus=1 --mem=64000 -t 1-12
  running: 1
- ids: ['481493']
  user: cms002
  queues: [grid]
  options: -p grid -N1 -c8 --mem=20000 -t 2-0 -H
  held: 1
  note: held by its owner
- ids: ['481504', '481505']
  user: lhcb002
  queues: [grid]
  options: -p grid -n1 --mem=4000 -t 1-12 -H
  held: 2
  note: held by the administrator
- ids: ['481519']
  user: alex
  queues: [local]
  options: -p local -C bigmem -N1 -c12 --mem=64G
  running: 1
- ids: ['481524']
  user: atlas001
  queues: [grid, long]
  options: -p grid,long -n1 --mem=4000 -t 6:00:00 -d afterok:481233
  waiting: 1
  note: dependency; two partitions
- ids: ['481531']
  user: cms003
  queues: [long]
  options: -p long -c4 --mem=16000 -t 12:00:00 -d afterany:481404
  waiting: 1
  note: waits for the array
- ids: ['481536']
  user: ops001
  queues: [grid]
  options: -p grid -t 2:00:00
  running: 1
  note: a monitoring probe
