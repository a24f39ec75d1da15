# Prometheus alerting rules. Every planner replica reports the same counts, hence each max.
groups:
  - name: nodemuster
    rules:
      - alert: NodemusterNotDispatching
        # A preview has no executor, and so no leader either.
        expr: max(nodemuster_leader) == 0 and on() count(up{job="nodemuster-executor"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No planner holds the Lease, so no node is being changed.
      - alert: NodemusterSecondInstall
        expr: max by (other_namespace) (nodemuster_waiting_for_install) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A second install is idle, because the one in the namespace {{ $labels.other_namespace }} dispatches."
      - alert: NodemusterPlannerDown
        expr: absent(nodemuster_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No planner can be scraped.
      - alert: NodemusterExecutorDown
        expr: max(nodemuster_leader) == 1 unless on() max(up{job="nodemuster-executor"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No executor can be scraped, so no node may be getting changed.
      - alert: NodemusterActionsFailing
        expr: sum by (kind, result) (rate(nodemuster_actions_total{result=~"failed|refused"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Actions of the kind {{ $labels.kind }} keep ending as {{ $labels.result }}."
      - alert: NodemusterRuleInvalid
        expr: max by (kind, rule) (nodemuster_rule_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.rule }} does not compile, and what it owns is frozen."
      - alert: NodemusterRuleStuck
        expr: max by (kind, rule, state) (nodemuster_rule_nodes{state=~"failed|held"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.rule }} has {{ $value }} {{ $labels.state }} nodes."
      - alert: NodemusterHardwareUnknown
        expr: max by (kind, rule) (nodemuster_rule_nodes{state="unknown"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.rule }} cannot decide {{ $value }} nodes, for want of a report."
      - alert: NodemusterCleanupStuck
        expr: max by (policy, state) (nodemuster_cleanup_targets{state=~"held|blocked|failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "CleanupPolicy {{ $labels.policy }} has {{ $value }} {{ $labels.state }} targets."
      - alert: NodemusterNetworkNotReady
        expr: max by (reason) (nodemuster_networks{reason!~"Ready|DryRun"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} DeviceNetworks are not ready, for the reason {{ $labels.reason }}."
