# Every key that a release has documented. Add new ones; change and remove none.
model: anthropic/claude-opus-5-5:high
mode: code-only
workspace: https://example.com/team/api.git
max_steps: 50
approval_timeout: 30m
approvers_channel: slack:C0456
people:
  admins: ["slack:U01"]
  approvers: ["slack:U02", "slack-group:S01", "discord:501", "discord-role:77"]
  users: ["slack:*", "discord:*"]
  links: [["slack:U01", "discord:502", "web:operator"], ["slack:U02", "api:laptop"]]
permissions:
  allow: ["Bash(go test *)", "Edit(src/**)"]
  observe: ["Bash(kubectl get *)", "mcp__tracker__get_*"]
  ask: ["Bash(git push *)"]
  deny: ["Read(.env)", mcp__tracker__delete_project]
approvals:
  - {match: Bash(kubectl delete *), quorum: 2, from: ["slack-group:S01"], channel: "slack:C0456", remind: 10m}
hosts: [example.com]
secrets:
  KUBECONFIG: {file: /etc/wilco/kubeconfig}
  GH_TOKEN: {env: TEAM_GITHUB_TOKEN}
  TRACKER_TOKEN: {}
credentials:
  - {match: Bash(kubectl get *), secrets: [KUBECONFIG], hosts: ["k8s.example.com:6443"]}
bindings:
  mcp:tracker: {secrets: [TRACKER_TOKEN], hosts: [tracker.example.com], workspace: true}
  hooks: {hosts: [policy.example.com]}
  hooks:my-plugin: {env: {LEVEL: strict}}
  repository:hooks: {hosts: [ci.example.com]}
mcp_idle: 5m
pull_requests: {repository: team/api, base: main}
github:
  url: https://github.example.com
  token: {file: /run/secrets/github}
  logins: {"slack:U01": octocat}
language_servers:
  ruby:
    command: [ruby-lsp]
    languages: {.rb: ruby}
    env: {BUNDLE_USER_CACHE: "${CACHE}"}
    options: {formatter: none}
    settings: {ruby: {lint: true}}
debuggers:
  python: {command: [python3, -m, debugpy.adapter], endings: [.py], runs: python3, launch: {console: internalConsole}}
catalog: [.]
agent_order: [worker, plan, explore, debugger]
default_agent: worker
symbols: {"?": explore}
subagent_model: sonnet
max_parallel_agents: 4
channels:
  slack:C0123: {mode: plan, max_steps: 20, permissions: {deny: ["Bash(curl *)"]}}
  discord:201: {mode: auto, model: gateway/big-coder, workspace: ""}
  web:chat: {mode: manual}
max_turns: 64
pace_chat: false
public_url: https://wilco.example.com
judge: ollama/qwen3:8b
search: {searxng: "https://search.example.com", brave_url: "https://brave.example.com"}
browser: {path: /bin/sh}
sandbox:
  read_paths: [/usr/share]
  env: {CI: "1"}
  memory_mib: 4096
  processes: 512
  private_hosts: [k8s.example.com]
retention: {threads: 180d, workspaces: 30d, grace: 7d, copies: 12h, mirrors: forever}
budgets:
  person: {daily_usd: 10, monthly_usd: 100, daily_tokens: 5M, monthly_tokens: 50M}
  channel: {daily_usd: 100, monthly_usd: 1000, daily_tokens: 50M, monthly_tokens: 500M}
  people:
    "slack:U01": {daily_usd: 50, monthly_usd: 500, daily_tokens: 20000000, monthly_tokens: unlimited}
  channels:
    "slack:C0123": {daily_usd: 0.5, monthly_usd: unlimited, daily_tokens: 500k, monthly_tokens: unlimited}
providers:
  gateway: {api: chat, base_url: "https://llm.example.com/v1", key_env: GATEWAY_KEY}
models:
  gateway/big-coder:
    context_window: 128000
    max_output: 16000
    vision: false
    prompt: fuller
    thinking: effort
    min_thinking: low
    price: {input: 0.5, output: 2, cache_read: 0.05, cache_write: 0.6, above: 100000, input_factor: 2, output_factor: 1.5}
webhooks:
  prod:
    kind: alertmanager
    secret: {env: PROD_WEBHOOK_SECRET}
    channel: slack:C01
    prompt: Find the cause.
    mode: manual
    group_by: [commonLabels.service]
    quiet: 2h
  ci:
    kind: github
    secret: {file: /run/secrets/github-webhook}
    channel: "discord:201"
    only: {workflow_run.conclusion: [failure]}
  other: {kind: json, secret: {env: OTHER_WEBHOOK_SECRET}, channel: "slack:C01"}
