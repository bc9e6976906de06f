# An example for /etc/glue-provider/config.yaml. Every key is optional; `glue-provider init` drafts your own.
site:
  name: EXAMPLE-SITE
ce:
  host: ce.example.org
  gateway: arc
  version: "7.0.0"
batch:
  system: auto
  timeout: 60
vos:
  atlas: {groups: [atlas, atlasprd], share: 50}
  cms: {groups: [cms], rules: ["VOMS:/cms/Role=pilot"], share: 30}
  lhcb: {groups: [lhcb], share: 19}
  ops: {groups: [ops], accounts: [monitor], users: ["ops*"], share: 1}
queues:
  exclude: [retired]
  overrides:
    gpu: {max_wall_minutes: 2880}
node_defaults:
  os: {family: linux, name: AlmaLinux, release: "9.4"}
  cpu: {architecture: x86_64}
  benchmarks: {hep-spec06: 12, hepscore23: 12}
  network: {inbound: false, outbound: true}
  software: [CVMFS]
subclusters:
  large-memory:
    nodes: ["fat[01-02]"]
    cpu: {vendor: AMD, model: EPYC 9254, clock_mhz: 2900}
    benchmarks: {hep-spec06: 21, hepscore23: 22.5}
outage:
  grace: 600
