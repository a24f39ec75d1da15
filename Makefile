TOOLS := $(CURDIR)/.cache/tools
export PATH := $(TOOLS):$(PATH)

.PHONY: build generate

build:
	CGO_ENABLED=0 go build -o bin/ ./cmd/...

generate: $(addprefix $(TOOLS)/,buf protoc-gen-go protoc-gen-go-grpc controller-gen) .cache/protodeps
	buf generate
	controller-gen object crd paths=./services/policy/... output:crd:dir=deploy/chart/crds

.cache/protodeps: tools/go.mod
	go -C tools run ./protodeps $(CURDIR)/$@
	touch $@

$(TOOLS)/%: tools/go.mod
	CGO_ENABLED=0 go -C tools build -o $@ $$(go -C tools list tool | grep '/$*$$')
