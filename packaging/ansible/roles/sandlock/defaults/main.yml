# The policy's main file on the control node, which has no default:
# sandlock_policy: /srv/policy/sandlock.conf
# The drop-ins of X.conf are X.d/*.conf. A host's other drop-ins are deleted.

# A name in the hosts' apt sources, perhaps with =VERSION, or a .deb on the control node.
# With "" the role uses the installed sandlock.
sandlock_package: libpam-sandlock

# Whether to add the module to the PAM stacks. With false they are left as they are.
sandlock_enable: true

# The folder of node exporter's textfile collector. With "" no metrics are written.
sandlock_metrics_dir: ""
