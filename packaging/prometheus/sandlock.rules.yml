# Alerts for pam_sandlock. sandlock-metrics writes the metrics; docs/guides/servers.md has the steps.
groups:
  - name: sandlock
    rules:
      - alert: SandlockPolicyInvalid
        expr: sandlock_policy_valid == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The policy on {{ $labels.instance }} cannot be used
          description: Logins are refused, or get the last good policy. Run `sandlock check` there.

      - alert: SandlockPoliciesDisagree
        expr: count(count by (digest) (sandlock_policy_info)) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The hosts have {{ $value }} different policies
          description: The metric sandlock_policy_info has each host's digest. Install the policy again.

      # What a host can never give, such as a pool without cgroups, would keep this on for ever.
      - alert: SandlockSandboxDegraded
        expr: sandlock_degraded > 0 unless sandlock_degraded == sandlock_degraded_by_host
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A sandbox on {{ $labels.instance }} lacks something that its policy names
          description: Run `sandlock check` there, which names the accounts and the fix.

      - alert: SandlockSandboxUnresponsive
        expr: sandlock_up == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The supervisor of {{ $labels.name }} on {{ $labels.instance }} does not answer
          description: The account's new logins are refused. Root's `sandlock stop` ends the sandbox.

      - alert: SandlockPoolFull
        expr: >-
          sandlock_pool_memory_bytes / sandlock_pool_max_memory_bytes > 0.9
          or sandlock_pool_tasks / sandlock_pool_max_tasks > 0.9
          or increase(sandlock_pool_out_of_memory_total[10m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The pool {{ $labels.pool }} on {{ $labels.instance }} is full
          description: Its members' jobs are killed or cannot start. `sandlock top` shows who uses it.

      - alert: SandlockLoginsRefused
        expr: increase(sandlock_refused_logins_total[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: Logins to {{ $labels.instance }} were refused
          description: Run `sandlock history` there, which gives each account and the cause.

      - alert: SandlockMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?sandlock[.]prom"} > 5 * 60
        labels: {severity: warning}
        annotations:
          summary: The metrics of sandlock on {{ $labels.instance }} are out of date
          description: The other alerts cannot be trusted. Run `sandlock-metrics` there, and check cron.

      - alert: SandlockMetricsMissing
        expr: max_over_time(sandlock_policy_valid[1d]) unless sandlock_policy_valid
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The metrics of sandlock on {{ $labels.instance }} have gone
          description: The host or its node exporter is down, or sandlock.prom has been deleted.
