# JupyterHub: each notebook server joins the sandbox of its user's ssh logins. On Debian:
#
#   cp sandlock_spawner.py /etc/jupyterhub/
#   cat jupyterhub_config.py >> /etc/jupyterhub/config/jupyterhub_config.d/config.py
#   install -D -m 644 jupyterhub.override /etc/systemd/system/jupyterhub.service.d/sandlock.conf
#   systemctl daemon-reload && systemctl restart jupyterhub
#
# /etc/pam.d/runuser needs the same pam_sandlock.so line as the other stacks.

import sys

c = get_config()  # noqa: F821

sys.path.append("/etc/jupyterhub")
c.JupyterHub.spawner_class = "sandlock_spawner.SandlockSpawner"
# The hub would open these sessions in its own process, where they confine no server.
c.PAMAuthenticator.open_sessions = False
