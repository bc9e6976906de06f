site: {name: EXAMPLE-SITE}
ce: {host: ce1.example.org}
batch: {system: htcondor}
queues:
  overrides:
    '*': {max_wall_minutes: 60}
vos:
  atlas:
    groups: [games]
  cms:
    groups: [man]
  lhcb:
    groups: [news]
  ops:
    groups: [lp]
