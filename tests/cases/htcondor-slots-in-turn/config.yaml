site: {name: EXAMPLE-SITE}
ce: {host: ce1.example.org}
batch:
  system: htcondor
  htcondor:
    queues:
      condor: {}
      el9: {slots: 'HasEL9 =?= true', jobs: 'WantEL9 =?= true'}
queues:
  overrides:
    '*':
      max_wall_minutes: 60
      job: {memory_mb: 2000}
vos:
  atlas:
    groups: [games]
  cms:
    groups: [man]
  lhcb:
    groups: [news]
  ops:
    groups: [lp]
