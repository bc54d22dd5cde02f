---
# The cluster that kubectl uses on this machine; the same as giving no inventory.
clusters:
  hosts:
    localhost:
