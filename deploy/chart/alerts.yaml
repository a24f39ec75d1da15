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
          summary: No planner has the Lease, so no node is being changed.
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
      - alert: NodemusterRemovalsHeld
        expr: max by (kind, rule) (nodemuster_rule_held_removals) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The removals of {{ $labels.kind }} {{ $labels.rule }} are held on {{ $value }} nodes."
          description: "If they are a mistake, correct or restore the rule, or roll the probes back. If they are meant, run `muster approve {{ $labels.kind }}/{{ $labels.rule }}`."
      - alert: NodemusterKeysFrozen
        expr: max by (kind) (nodemuster_frozen_nodes) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "No {{ $labels.kind }} can be listed, so their keys and taints are frozen on {{ $value }} nodes."
          description: Apply the CRDs and the rules again, or give the planner back its right to list them.
      - alert: NodemusterGateAtCap
        # Either many nodes are closed by mistake, or failing nodes are still taking pods.
        expr: max by (rule) (nodemuster_gate_held_nodes) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "ReadinessRule {{ $labels.rule }} has used up maxUnavailable, and {{ $value }} more nodes fail it."
          description: If the gate is mistaken, correct it. Otherwise repair the closed nodes, or raise maxUnavailable.
      - alert: NodemusterManyNodesClosed
        # Nodes that have never opened need no slot, so a gate can close all of them without reaching its cap. The wait
        # gives new nodes time to pass, and one closed node is not many however few the gate selects.
        expr: |
          (max by (rule) (nodemuster_gate_closed_nodes) > 1)
            / sum by (rule) (max by (rule, state) (nodemuster_rule_nodes{kind="ReadinessRule"})) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "ReadinessRule {{ $labels.rule }} has closed {{ $value | humanizePercentage }} of its nodes."
          description: Run `muster explain` on one of them. If it is healthy, correct the gate or get its probe to report.
      - alert: NodemusterDevicesMissing
        expr: max(nodemuster_nodes_missing_devices) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes are missing a device that they once had."
          description: Repair them, or run `muster accept NODE` where a device was removed on purpose. If it is most of the fleet, suspect the probes.
      - alert: NodemusterHardwareFault
        # The alert's own severity would replace the fault's.
        expr: >-
          max by (code, fault_severity) (label_replace(nodemuster_faults{severity=~"Fatal|Degraded"}, "fault_severity", "$1", "severity", "(.*)")) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Nodes have {{ $value }} {{ $labels.fault_severity }} faults with the code {{ $labels.code }}."
          description: Run `muster nodes --where 'size(faults) > 0'` to find them, and `muster explain NODE` for the device.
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
