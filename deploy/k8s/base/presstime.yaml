# The poller's sinks, deadlines and schedules. With none, it publishes.
# A variable reads that key of the Secret "presstime-poller":
#
# sinks:
#   partner: {type: webhook, url: "https://partner.example.com/hook", secret: "${HOOK_SECRET}"}
