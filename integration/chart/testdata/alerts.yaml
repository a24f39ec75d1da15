# For `promtool test rules`. Each case lists every alert that fires.
rule_files: [../../../deploy/chart/alerts.yaml]
tests:
  - name: a healthy install is quiet
    interval: 1m
    input_series:
      - {series: 'nodemuster_leader{pod="a"}', values: 1x40}
      - {series: 'nodemuster_leader{pod="b"}', values: 0x40}
      - {series: 'up{job="nodemuster-executor"}', values: 1x40}
      - {series: 'nodemuster_actions_total{kind="node", result="applied"}', values: 0+5x40}
      - {series: 'nodemuster_rule_valid{kind="LabelRule", rule="gpu"}', values: 1x40}
      - {series: 'nodemuster_rule_nodes{kind="LabelRule", rule="gpu", state="converged"}', values: 9x40}
      - {series: 'nodemuster_rule_held_removals{kind="LabelRule", rule="gpu"}', values: 0x40}
      - {series: 'nodemuster_frozen_nodes{kind="LabelRule"}', values: 0x40}
      - {series: nodemuster_nodes_missing_devices, values: 0x40}
      - {series: 'nodemuster_faults{code="Xid", severity="Fatal"}', values: 0x40}
      - {series: 'nodemuster_faults{code="Xid", severity="Notice"}', values: 7x40}
      - {series: 'nodemuster_gate_held_nodes{rule="links"}', values: 0x40}
      - {series: 'nodemuster_gate_closed_nodes{rule="links"}', values: 10x40}
      - {series: 'nodemuster_rule_nodes{kind="ReadinessRule", rule="links", state="converged"}', values: 40x40}
      - {series: 'nodemuster_gate_closed_nodes{rule="small"}', values: 1x40}
      - {series: 'nodemuster_rule_nodes{kind="ReadinessRule", rule="small", state="converged"}', values: 2x40}
      - {series: 'nodemuster_gate_closed_nodes{rule="unused"}', values: 0x40}
      - {series: 'nodemuster_rule_nodes{kind="ReadinessRule", rule="unused", state="converged"}', values: 0x40}
      - {series: 'nodemuster_cleanup_targets{policy="volumes", state="stale"}', values: 2x40}
      - {series: 'nodemuster_networks{reason="DryRun"}', values: 1x40}
    promql_expr_test:
      - {expr: &firing 'sum by (alertname) (ALERTS{alertstate="firing"})', eval_time: 40m}

  - name: a preview is quiet with no leader
    interval: 1m
    input_series:
      - {series: nodemuster_leader, values: 0x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 40m}

  - name: with an executor, no leader is a fault
    interval: 1m
    input_series:
      - {series: nodemuster_leader, values: 0x40}
      - {series: 'up{job="nodemuster-executor"}', values: 1x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 40m, exp_samples: [{labels: '{alertname="NodemusterNotDispatching"}', value: 1}]}

  - name: silence is a fault
    interval: 1m
    promql_expr_test:
      - {expr: *firing, eval_time: 40m, exp_samples: [{labels: '{alertname="NodemusterPlannerDown"}', value: 1}]}

  - name: each other fault fires once, however many replicas report it
    interval: 1m
    input_series:
      - {series: nodemuster_leader, values: 1x40}
      - {series: 'nodemuster_actions_total{kind="node", result="failed"}', values: 0+1x40}
      - {series: 'nodemuster_rule_valid{kind="LabelRule", rule="gpu"}', values: 0x40}
      - {series: 'nodemuster_rule_nodes{kind="ReadinessRule", rule="links", state="held", pod="a"}', values: 3x40}
      - {series: 'nodemuster_rule_nodes{kind="ReadinessRule", rule="links", state="held", pod="b"}', values: 3x40}
      - {series: 'nodemuster_rule_nodes{kind="ReadinessRule", rule="links", state="unknown"}', values: 1x40}
      - {series: 'nodemuster_cleanup_targets{policy="volumes", state="held"}', values: 2x40}
      - {series: 'nodemuster_networks{reason="Conflict"}', values: 1x40}
      - {series: 'nodemuster_waiting_for_install{other_namespace="first", pod="a"}', values: 1x40}
      - {series: 'nodemuster_waiting_for_install{other_namespace="first", pod="b"}', values: 1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="NodemusterExecutorDown"}', value: 1}
          - {labels: '{alertname="NodemusterActionsFailing"}', value: 1}
          - {labels: '{alertname="NodemusterRuleInvalid"}', value: 1}
          - {labels: '{alertname="NodemusterRuleStuck"}', value: 1}
          - {labels: '{alertname="NodemusterHardwareUnknown"}', value: 1}
          - {labels: '{alertname="NodemusterCleanupStuck"}', value: 1}
          - {labels: '{alertname="NodemusterNetworkNotReady"}', value: 1}
          - {labels: '{alertname="NodemusterSecondInstall"}', value: 1}

  # The series in the cases below are those that integration/mistakes sees on 40 nodes.
  - name: a typo in a rule, or a planner that starts before its policies, is reported within a minute
    interval: 1m
    input_series:
      - &leading {series: nodemuster_leader, values: 1x10}
      - {series: 'nodemuster_rule_held_removals{kind="LabelRule", rule="gpus", pod="a"}', values: 40x4 0x5}
      - {series: 'nodemuster_rule_held_removals{kind="LabelRule", rule="gpus", pod="b"}', values: 40x4 0x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: [{labels: '{alertname="NodemusterRemovalsHeld"}', value: 1}]}
      - {expr: 'ALERTS{alertname="NodemusterRemovalsHeld"}', eval_time: 5m}
    alert_rule_test:
      - alertname: NodemusterRemovalsHeld
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, kind: LabelRule, rule: gpus}
            exp_annotations:
              summary: The removals of LabelRule gpus are held on 40 nodes.
              description: If they are a mistake, correct or restore the rule, or roll the probes back. If they are meant, run `muster approve LabelRule/gpus`.

  - name: probes that see no devices
    interval: 1m
    input_series:
      - *leading
      - &executor {series: 'up{job="nodemuster-executor"}', values: 1x10}
      - {series: 'nodemuster_rule_held_removals{kind="LabelRule", rule="gpus"}', values: 36x10}
      - {series: 'nodemuster_rule_held_removals{kind="DevicePool", rule="infiniband"}', values: 36x10}
      - {series: 'nodemuster_nodes_missing_devices{pod="a"}', values: 40x10}
      - {series: 'nodemuster_nodes_missing_devices{pod="b"}', values: 40x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: [{labels: '{alertname="NodemusterRemovalsHeld"}', value: 2}]}
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="NodemusterRemovalsHeld"}', value: 2}
          - {labels: '{alertname="NodemusterDevicesMissing"}', value: 1}

  - name: faults, which both replicas report
    interval: 1m
    input_series:
      - *leading
      - *executor
      - {series: 'nodemuster_faults{pod="a", code="Xid", severity="Fatal"}', values: 1x10}
      - {series: 'nodemuster_faults{pod="b", code="Xid", severity="Fatal"}', values: 1x10}
      - {series: 'nodemuster_faults{pod="a", code="LinkFlapping", severity="Degraded"}', values: 3x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: [{labels: '{alertname="NodemusterHardwareFault"}', value: 2}]}

  - name: deleted CRDs
    interval: 1m
    input_series:
      - *leading
      - {series: 'nodemuster_frozen_nodes{kind="LabelRule"}', values: 40x10}
      - {series: 'nodemuster_frozen_nodes{kind="DevicePool"}', values: 0x10}
      - {series: 'nodemuster_frozen_nodes{kind="ReadinessRule"}', values: 6x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: [{labels: '{alertname="NodemusterKeysFrozen"}', value: 2}]}

  - name: a typo in a NoSchedule gate
    interval: 1m
    input_series:
      - *leading
      - *executor
      - {series: 'nodemuster_gate_held_nodes{rule="all-devices"}', values: 20x10}
      - {series: 'nodemuster_gate_closed_nodes{rule="all-devices"}', values: 20x10}
      - {series: 'nodemuster_rule_nodes{kind="ReadinessRule", rule="all-devices", state="converged"}', values: 20x10}
      - {series: 'nodemuster_rule_nodes{kind="ReadinessRule", rule="all-devices", state="held"}', values: 20x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: [{labels: '{alertname="NodemusterGateAtCap"}', value: 1}]}
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="NodemusterGateAtCap"}', value: 1}
          - {labels: '{alertname="NodemusterManyNodesClosed"}', value: 1}

  - name: a NoExecute gate at its cap, as after an edit of its effect or the loss of its closed nodes' records
    interval: 1m
    input_series:
      - *leading
      - *executor
      - {series: 'nodemuster_gate_held_nodes{rule="all-devices"}', values: 36x10}
      - {series: 'nodemuster_gate_closed_nodes{rule="all-devices"}', values: 4x10}
      - {series: 'nodemuster_rule_nodes{kind="ReadinessRule", rule="all-devices", state="converged"}', values: 4x10}
      - {series: 'nodemuster_rule_nodes{kind="ReadinessRule", rule="all-devices", state="held"}', values: 36x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: [{labels: '{alertname="NodemusterGateAtCap"}', value: 1}]}
      - {expr: *firing, eval_time: 10m, exp_samples: [{labels: '{alertname="NodemusterGateAtCap"}', value: 1}]}

  - name: restored nodes whose probes do not report
    interval: 1m
    input_series:
      - *leading
      - *executor
      - {series: 'nodemuster_gate_closed_nodes{rule="all-devices", pod="a"}', values: 40x10}
      - {series: 'nodemuster_gate_closed_nodes{rule="all-devices", pod="b"}', values: 40x10}
      - {series: 'nodemuster_rule_nodes{kind="ReadinessRule", rule="all-devices", state="unknown", pod="a"}', values: 40x10}
      - {series: 'nodemuster_rule_nodes{kind="ReadinessRule", rule="all-devices", state="unknown", pod="b"}', values: 40x10}
      - {series: 'nodemuster_rule_nodes{kind="LabelRule", rule="all-devices", state="converged"}', values: 40x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m}
    alert_rule_test:
      - alertname: NodemusterManyNodesClosed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, rule: all-devices}
            exp_annotations:
              summary: ReadinessRule all-devices has closed 100% of its nodes.
              description: Run `muster explain` on one of them. If it is healthy, correct the gate or get its probe to report.
