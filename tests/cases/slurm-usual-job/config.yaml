site: {name: EXAMPLE-SITE}
ce: {host: ce.example.org}
vos:
  atlas: {accounts: [atlas]}
  cms: {accounts: [cms]}
