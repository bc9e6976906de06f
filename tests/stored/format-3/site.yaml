site: {name: EXAMPLE-SITE}
ce: {host: ce.example.org}
vos:
  atlas: {groups: [atlas], users: ["atlas*"]}
  cms: {groups: [cms], users: ["cms*"]}
