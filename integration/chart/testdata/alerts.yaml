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
