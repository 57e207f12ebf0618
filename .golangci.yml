version: "2"
linters:
  default: standard
  disable: [govet] # make lint runs go vet itself
  enable: [depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
    rules:
      # MCP is phasing roots out, but its own filesystem server still asks for them.
      - {path: agentworker/mcp/, linters: [staticcheck], text: "the roots feature is deprecated"}
  settings:
    depguard:
      rules:
        leaves:
          list-mode: lax
          files: ["**/internal/**"]
          allow: [github.com/wilco/wilco/internal]
          deny: [{pkg: github.com/wilco/wilco, desc: internal holds leaves}]
        gate:
          list-mode: lax
          files: ["**/gate/**"]
          allow: [github.com/wilco/wilco/gate, github.com/wilco/wilco/internal]
          deny: [{pkg: github.com/wilco/wilco, desc: gate imports nothing of ours}]
        storage:
          list-mode: lax
          files: ["**/storage/**"]
          allow: [github.com/wilco/wilco/storage, github.com/wilco/wilco/internal]
          deny: [{pkg: github.com/wilco/wilco, desc: storage imports nothing of ours}]
        dispatcher:
          list-mode: lax
          files: ["**/dispatcher/**"]
          allow:
            - github.com/wilco/wilco/dispatcher
            - github.com/wilco/wilco/gate
            - github.com/wilco/wilco/storage
            - github.com/wilco/wilco/internal
          deny: [{pkg: github.com/wilco/wilco, desc: dispatcher imports storage and gate}]
        agentworker:
          list-mode: lax
          files: ["**/agentworker/**"]
          allow:
            - github.com/wilco/wilco/agentworker
            - github.com/wilco/wilco/dispatcher
            - github.com/wilco/wilco/gate
            - github.com/wilco/wilco/storage
            - github.com/wilco/wilco/internal
            - github.com/wilco/wilco/tests # in tests only, by the rule "binary"
          deny: [{pkg: github.com/wilco/wilco, desc: "agentworker imports dispatcher, gate and storage"}]
        bot:
          list-mode: lax
          files: ["**/bot/**"]
          allow:
            - github.com/wilco/wilco/bot
            - github.com/wilco/wilco/dispatcher
            - github.com/wilco/wilco/storage
            - github.com/wilco/wilco/internal
          deny: [{pkg: github.com/wilco/wilco, desc: bot imports dispatcher and storage}]
        binary:
          list-mode: lax
          files: ["**/cmd/**", "**/agentworker/**", "!$test"]
          deny: [{pkg: github.com/wilco/wilco/tests, desc: stand-ins never ship}]
formatters:
  enable: [gofmt]
