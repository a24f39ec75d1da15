version: "2"

run:
  build-tags: [captures, e2e, grpcnotrace, lab, netns, prometheus, reallogs, scheduler, soak, upgrade]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        probe:
          files: ["**/services/probe/**", "**/cmd/muster-probe/**"]
          deny:
            - {pkg: github.com/nodemuster/nodemuster/services/planner, desc: &apart "services meet only in gen/"}
            - {pkg: github.com/nodemuster/nodemuster/services/executor, desc: *apart}
            - {pkg: k8s.io/client-go, desc: the probe has no Kubernetes client}
            - {pkg: github.com/nodemuster/nodemuster/services/provisioner, desc: *apart}
        provisioner:
          files: ["**/services/provisioner/**", "**/cmd/muster-provisioner/**"]
          deny:
            - {pkg: github.com/nodemuster/nodemuster/services/probe, desc: *apart}
            - {pkg: github.com/nodemuster/nodemuster/services/planner, desc: *apart}
            - {pkg: github.com/nodemuster/nodemuster/services/executor, desc: *apart}
            - {pkg: k8s.io/client-go, desc: the provisioner has no Kubernetes client}
        planner:
          files: ["**/services/planner/**", "**/cmd/muster-planner/**"]
          deny:
            - {pkg: github.com/nodemuster/nodemuster/services/probe, desc: *apart}
            - {pkg: github.com/nodemuster/nodemuster/services/executor, desc: *apart}
            - {pkg: github.com/nodemuster/nodemuster/services/provisioner, desc: *apart}
            - {pkg: github.com/aws, desc: only the executor calls AWS}
        executor:
          files: ["**/services/executor/**", "**/cmd/muster-executor/**"]
          deny:
            - {pkg: github.com/nodemuster/nodemuster/services/probe, desc: *apart}
            - {pkg: github.com/nodemuster/nodemuster/services/planner, desc: *apart}
            - {pkg: github.com/nodemuster/nodemuster/services/provisioner, desc: *apart}
        shared:
          files: ["**/api/**", "**/internal/**", "**/cmd/muster/**"]
          deny:
            - {pkg: github.com/nodemuster/nodemuster/services, desc: the shared packages and the command depend on no service}
        decide:
          files: ["**/internal/{decide,expr,ownership,hardware/machine}/**"]
          deny:
            - {pkg: k8s.io/client-go, desc: &pure "a decision is a pure function"}
            - {pkg: k8s.io/klog, desc: *pure}
            - {pkg: google.golang.org/grpc, desc: *pure}
            - {pkg: github.com/prometheus, desc: *pure}
            - {pkg: github.com/nodemuster/nodemuster/internal/rpc, desc: *pure}
            - {pkg: github.com/nodemuster/nodemuster/internal/kube, desc: *pure}
            - {pkg: log, desc: *pure}
            - {pkg: net/http, desc: *pure}
        product:
          files: ["**/api/**", "**/internal/**", "**/services/**", "**/cmd/**"]
          deny:
            - {pkg: sigs.k8s.io/controller-runtime, desc: the services use client-go alone}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/nodemuster/nodemuster]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
