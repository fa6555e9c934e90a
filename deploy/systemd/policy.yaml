# The policy of keymoat.service. As shipped it allows nothing. Every user can read this file: put no key in it.
# After a change: sudo systemctl reload keymoat
version: 1

# Who may approve requests, and see or stop everybody's runs.
admins: [root]

# Put each key in a file of its own under /etc/keymoat/keys, and restart the service. systemd hands it
# /etc/keymoat/keys/anthropic under the name below.
#secrets:
#  ANTHROPIC_API_KEY:
#    from: file:/run/credentials/keymoat.service/keys_anthropic
#    hosts: [api.anthropic.com]

# A user who is named here can then start a sandbox, and needs no key:
#     keymoat run --socket /run/keymoat/control.sock -- python3 agent.py
#tasks:
#  default:
#    users: [ci]
#    secrets: [ANTHROPIC_API_KEY]
#    allow: [api.anthropic.com]

# The service neither starts nor reloads while one of these fails.
#tests:
#  - {request: "POST https://api.anthropic.com/v1/messages", expect: allow}
#  - {request: "GET https://example.com/", expect: deny}
