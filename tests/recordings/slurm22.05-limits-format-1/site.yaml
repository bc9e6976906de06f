# The VOs of this recording.
site:
  name: EXAMPLE-SITE
ce:
  host: ce.example.org
vos:
  atlas: {groups: [atlas]}
  cms: {groups: [cms]}
  lhcb: {groups: [lhcb]}
  ops: {groups: [ops]}
node_defaults:
  os: {family: linux, name: AlmaLinux, release: "9.4"}
  cpu: {architecture: x86_64}
  benchmarks: {hep-spec06: 12, hepscore23: 12}
  network: {inbound: false, outbound: true}
