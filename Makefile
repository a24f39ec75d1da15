TOOLS         := $(CURDIR)/.cache/tools
CONTROL_PLANE := $(CURDIR)/.cache/control-plane
KUBERNETES    := 1.34.3
HELM          := v4.0.4
VERSION       ?= $(shell sed -n 's/^version: //p' deploy/chart/Chart.yaml)
STAMP          = -X github.com/nodemuster/nodemuster/services/rpc.version=$(VERSION)

export PATH := $(TOOLS):$(if $(KUBEBUILDER_ASSETS),$(KUBEBUILDER_ASSETS):)$(PATH):$(CONTROL_PLANE)/bin
# One setting for every target, so that they share compiled packages.
export CGO_ENABLED := 0

have = $(shell PATH="$(PATH)" command -v $(1))

.PHONY: build test race generate lint demo e2e images dist bench soak control-plane clean

build:
	go build -ldflags '$(STAMP)' -o bin/ ./cmd/...

# setup-envtest has no kube-scheduler, so the tests that need one carry a tag.
test: build control-plane
	@$(if $(call have,kube-scheduler),,echo 'No kube-scheduler was found, so the tests tagged "scheduler" are left out.')
	go test -tags '$(if $(call have,kube-scheduler),scheduler),$(TAGS)' $(TESTFLAGS) ./...

race:
	CGO_ENABLED=1 go test -race -vet=off ./services/... ./cmd/...

generate: $(addprefix $(TOOLS)/,buf protoc-gen-go protoc-gen-go-grpc controller-gen) .cache/protodeps
	buf generate
	controller-gen object crd paths=./services/policy/... output:crd:dir=deploy/chart/crds

# golangci-lint includes every analyser of go vet.
lint: $(addprefix $(TOOLS)/,buf golangci-lint) .cache/protodeps
	buf lint
	buf format --diff --exit-code proto
	golangci-lint run

demo: build control-plane
	go build -o .cache/demo ./integration/demo
	exec .cache/demo $(DEMOFLAGS)

BENCH ?= .
bench: build control-plane
	go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 ./integration/bench/... $(BENCHFLAGS)

DURATION ?= 10m
soak: build control-plane
	go test -tags soak -count 1 -timeout 0 -v ./integration/soak -duration $(DURATION)

control-plane:
ifneq ($(words $(foreach program,etcd kube-apiserver kubectl helm,$(call have,$(program)))),4)
ifneq ($(call have,micromamba),)
	micromamba create --yes --quiet --prefix $(CONTROL_PLANE) --channel conda-forge \
		kubernetes-server=$(KUBERNETES) kubernetes-client=$(KUBERNETES) etcd kubernetes-helm grpcurl
else
	mkdir -p $(CONTROL_PLANE)/bin
	$(if $(and $(call have,etcd),$(call have,kube-apiserver),$(call have,kubectl)),,\
		assets=$$(go -C tools tool setup-envtest use $(basename $(KUBERNETES)).x --bin-dir $(CONTROL_PLANE) -p path) && \
		ln -sf "$$assets"/* $(CONTROL_PLANE)/bin)
	$(if $(call have,helm),,GOBIN=$(CONTROL_PLANE)/bin go install helm.sh/helm/v4/cmd/helm@$(HELM))
endif
endif

clean:
	rm -rf bin dist

.cache/protodeps: tools/go.mod
	go -C tools run ./protodeps $(CURDIR)/$@
	touch $@

$(TOOLS)/%: tools/go.mod
	go -C tools build -o $@ $$(go -C tools list tool | grep '/$*$$')
