site:
  name: EXAMPLE-SITE
ce:
  host: ce.example.org
vos:
  atlas:
    accounts:
    - atlas
  cms:
    accounts:
    - cms
queues:
  overrides:
    grid:
      job:
        wall_minutes: 10
