TOOLS         := $(CURDIR)/.cache/tools
CONTROL_PLANE := $(CURDIR)/.cache/control-plane
KUBERNETES    := 1.34.3
HELM          := v4.0.4
GRPCURL       := v1.9.3
VERSION       ?= $(shell sed -n 's/^version: //p' deploy/chart/Chart.yaml)
STAMP          = -X github.com/nodemuster/nodemuster/internal/rpc.version=$(VERSION)

export PATH := $(TOOLS):$(if $(KUBEBUILDER_ASSETS),$(KUBEBUILDER_ASSETS):)$(CONTROL_PLANE)/bin:$(PATH)
# One setting for every target, so that they share compiled packages.
export CGO_ENABLED := 0

# gRPC's tracing uses html/template, which makes the linker keep every exported method: a fifth of each program.
tags = -tags 'grpcnotrace,$(1)'
have = $(shell PATH="$(PATH)" command -v $(1))

.PHONY: build test race generate generators api reference lint alerts dashboard demo e2e-images e2e e2e-upgrade lab old-source upgrade binaries images dist bench soak control-plane clean

build:
	go build $(call tags) -ldflags '$(STAMP)' -o bin/ ./cmd/...

# setup-envtest has no kube-scheduler, so the tests that need one carry a tag.
TEST_TAGS = $(if $(call have,kube-scheduler),scheduler),$(TAGS)
test: build control-plane
	@$(if $(call have,kube-scheduler),,echo 'No kube-scheduler was found, so the tests tagged "scheduler" are left out.')
	go test $(call tags,$(TEST_TAGS)) $(TESTFLAGS) ./...

# On several CPUs the race runtime has crashed in synctest's timers. It finds races by ordering, so one is enough.
race:
	CGO_ENABLED=1 go test -race -cpu 1 -vet=off ./api/... ./internal/... ./services/... ./cmd/...

generate: api
	$(MAKE) reference

generators: $(addprefix $(TOOLS)/,buf protoc-gen-go protoc-gen-go-grpc controller-gen) .cache/protodeps

api: generators
	buf generate
	controller-gen object crd paths=./api/... output:crd:dir=deploy/chart/crds

reference: build $(TOOLS)/buf .cache/protodeps
	go run $(call tags) ./internal/reference

lint: $(addprefix $(TOOLS)/,buf golangci-lint) .cache/protodeps
	buf lint
	buf format --diff --exit-code proto
	go vet $(call tags) ./...
	golangci-lint run

alerts:
	promtool check rules deploy/chart/alerts.yaml
	promtool test rules integration/chart/testdata/alerts.yaml

# This needs Prometheus on PATH. It runs the whole demo.
dashboard: build control-plane
	go build $(call tags) -o bin/demo ./integration/demo
	go test $(call tags,prometheus) -count 1 ./integration/dashboard $(TESTFLAGS)

# Without micromamba helm is compiled, which takes minutes, and the demo has no use for it.
demo: build
	$(MAKE) --no-print-directory control-plane NEEDED='$(filter-out helm,$(NEEDED))'
	go build $(call tags) -o .cache/demo ./integration/demo
	exec .cache/demo $(DEMOFLAGS)

ARCHES   ?= amd64 arm64
REGISTRY ?= localhost/nodemuster
DIST     ?= dist
PCI_IDS  ?= $(firstword $(wildcard /usr/share/misc/pci.ids /usr/share/hwdata/pci.ids))
CA_FILE  ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem))
TRIM     ?= -trimpath
release   = $(DIST)/nodemuster-$(VERSION)-linux-$(1)

binaries:
	$(foreach arch,$(ARCHES),GOOS=linux GOARCH=$(arch) go build $(call tags) $(TRIM) -ldflags '-s -w $(STAMP)' -o $(call release,$(arch))/bin/ ./cmd/... &&) true

# An image holds its program and one file. The executor needs the public authorities to call AWS.
file-for = $(if $(filter muster-executor,$(1)),-ca-file $(CA_FILE),-pci-ids $(PCI_IDS))
images: binaries
	$(if $(PCI_IDS),,$(error No pci.ids was found: install the pci.ids or hwdata package, or set PCI_IDS))
	$(if $(CA_FILE),,$(error No certificate authorities were found: install the ca-certificates package, or set CA_FILE))
	$(foreach program,$(notdir $(wildcard cmd/muster-*)),\
		go run ./deploy/image -name $(REGISTRY)/$(program):$(VERSION) -out $(DIST)/$(program)-$(VERSION).tar $(call file-for,$(program)) \
			$(foreach arch,$(ARCHES),$(arch)=$(call release,$(arch))/bin/$(program)) &&) true

# The copy of examples/ is removed again, or the go command would take it for more packages of this module.
dist: binaries
	for release in $(foreach arch,$(ARCHES),$(call release,$(arch))); do \
		rm -rf $$release/deploy $$release/docs $$release/proto $$release/examples && mkdir $$release/deploy && \
		cp -R deploy/chart deploy/examples $$release/deploy && cp -R docs proto examples $(wildcard *.md LICENSE) $$release && \
		tar -czf $$release.tar.gz -C $(DIST) $$(basename $$release) && rm -r $$release/examples || exit; \
	done

# Built for this machine alone and without -trimpath, the release reuses what `make build` compiled.
e2e-images: build
	$(MAKE) control-plane NEEDED='$(NEEDED) kubelet kube-proxy kube-scheduler kube-controller-manager grpcurl'
	rm -rf .cache/e2e
	$(MAKE) images dist DIST=.cache/e2e ARCHES=$$(go env GOARCH) TRIM=
	go build -o .cache/e2e/pause ./integration/e2e/pause
	go run ./deploy/image -name localhost/nodemuster/pause:e2e -out .cache/e2e/pause.tar $$(go env GOARCH)=.cache/e2e/pause

# This takes root, containerd, runc, iptables and the CNI plugins; .ci/run shows Debian's packages.
e2e: e2e-images
	go test $(call tags,e2e) -count 1 -v -exec $(CURDIR)/integration/e2e/isolate ./integration/e2e $(TESTFLAGS)
	go test $(call tags,e2e) -count 1 -v ./integration/e2e/release $(TESTFLAGS)

# The first run downloads qemu and two kernels into .cache/lab; see docs/lab.md.
lab: build control-plane
	go build $(call tags,lab) -o bin/lab-agent ./integration/lab/agent
	go test $(call tags,lab) -count 1 -v ./integration/lab $(TESTFLAGS)

# The last release is built from this repository's history, so the clone must not be shallow.
LAST_RELEASE := 2b13f3f
OLD          := $(CURDIR)/.cache/release-$(LAST_RELEASE)
old-source:
	mkdir -p $(OLD) && git archive $(LAST_RELEASE) | tar -x -C $(OLD)

upgrade: build control-plane old-source
	go -C $(OLD) build -buildvcs=false -o bin/ ./cmd/...
	NODEMUSTER_OLD_RELEASE=$(OLD) go test $(call tags,upgrade) -count 1 -v ./integration/upgrade $(TESTFLAGS)

E2E_UPGRADE_TAGS := e2e,upgrade
e2e-upgrade: e2e-images old-source
	GOFLAGS=-buildvcs=false $(MAKE) -C $(OLD) images DIST=$(CURDIR)/.cache/e2e ARCHES=$$(go env GOARCH) TRIM=
	NODEMUSTER_OLD_RELEASE=$(OLD) go test $(call tags,$(E2E_UPGRADE_TAGS)) -count 1 -v -exec $(CURDIR)/integration/e2e/isolate ./integration/e2e -run Upgrade $(TESTFLAGS)

BENCH ?= .
bench: build control-plane
	go test $(call tags) -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 ./integration/bench/... $(BENCHFLAGS)

DURATION ?= 10m
soak: build control-plane
	go test $(call tags,soak) -count 1 -timeout 0 -v ./integration/soak -duration $(DURATION)

NEEDED := etcd kube-apiserver kubectl helm grpcurl
control-plane:
ifneq ($(words $(foreach program,$(NEEDED),$(call have,$(program)))),$(words $(NEEDED)))
ifneq ($(call have,micromamba),)
	micromamba create --yes --quiet --prefix $(CONTROL_PLANE) --channel conda-forge \
		kubernetes-server=$(KUBERNETES) kubernetes-client=$(KUBERNETES) etcd kubernetes-helm grpcurl
else
	mkdir -p $(CONTROL_PLANE)/bin
	$(if $(and $(call have,etcd),$(call have,kube-apiserver),$(call have,kubectl)),,\
		assets=$$(go -C tools tool setup-envtest use $(basename $(KUBERNETES)).x --bin-dir $(CONTROL_PLANE) -p path) && \
		ln -sf "$$assets"/* $(CONTROL_PLANE)/bin || \
		{ echo 'setup-envtest could not download a control plane from GitHub. Install micromamba, which gets one from conda-forge,' \
			'or put etcd, kube-apiserver and kubectl on PATH or in $$KUBEBUILDER_ASSETS.' >&2; exit 1; })
	$(if $(call have,grpcurl),,GOBIN=$(CONTROL_PLANE)/bin go install github.com/fullstorydev/grpcurl/cmd/grpcurl@$(GRPCURL))
	$(if $(filter helm,$(NEEDED)),$(if $(call have,helm),,GOBIN=$(CONTROL_PLANE)/bin go install helm.sh/helm/v4/cmd/helm@$(HELM)))
endif
endif

clean:
	rm -rf bin dist

.cache/protodeps: tools/go.mod
	go -C tools run ./protodeps $(CURDIR)/$@
	touch $@

$(TOOLS)/%: tools/go.mod
	go -C tools build -o $@ $$(go -C tools list tool | grep '/$*$$')
