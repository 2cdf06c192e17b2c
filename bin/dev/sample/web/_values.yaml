# Values for the chart.
greeting: "hello"
ports:
  - 6379
motd: |
  two
  lines
