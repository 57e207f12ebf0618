# For HTTP mode. Replace wilco.example.com, then create the app from this at
# https://api.slack.com/apps ("From a manifest").
display_information:
  name: Wilco
  description: A coding and operations agent that asks before it does anything risky
  background_color: "#1f2a37"
features:
  bot_user:
    display_name: wilco
    always_online: true
  app_home:
    home_tab_enabled: false
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  agent_view:
    agent_description: A coding and operations agent that asks before it does anything risky
  slash_commands:
    - command: /wilco
      description: Ask Wilco for work, or give it a command
      usage_hint: fix the failing test | run COMMAND | help
      url: https://wilco.example.com/slack/events
      should_escape: true
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - commands
      - chat:write
      - reactions:write # shows that a request was seen
      - assistant:write # the thread's status, and Slack's own stop button
      - files:read # attachments
      - files:write # long answers and output
      - users:read # names, and who is a guest or an outsider
      - usergroups:read # groups as approvers
      # Who can see a channel, and so its threads in the console.
      - channels:read
      - groups:read
      - mpim:read
      # Replies in threads, their history, and finding a message after a crash.
      - channels:history
      - groups:history
      - im:history
      - mpim:history
settings:
  socket_mode_enabled: false
  interactivity:
    is_enabled: true
    request_url: https://wilco.example.com/slack/events
  event_subscriptions:
    request_url: https://wilco.example.com/slack/events
    bot_events:
      - agent_session_stopped
      - app_mention
      - message.channels
      - message.groups
      - message.im
      - message.mpim
  org_deploy_enabled: false
  token_rotation_enabled: false
