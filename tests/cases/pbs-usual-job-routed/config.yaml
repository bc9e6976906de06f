site:
  name: EXAMPLE-SITE
ce:
  host: ce01.example.org
batch:
  system: pbs
vos:
  atlas:
    groups:
    - atlas
  cms:
    groups:
    - cms
  lhcb:
    groups:
    - lhcb
