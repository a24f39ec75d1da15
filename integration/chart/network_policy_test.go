package chart

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	networkingv1 "k8s.io/api/networking/v1"
)

// allowed lists what a component's NetworkPolicy lets through, with a line for each port.
func allowed(t *testing.T, objects release, component string) (lines []string) {
	add := func(direction string, ports []networkingv1.NetworkPolicyPort, peers []networkingv1.NetworkPolicyPeer) {
		assert.NotEmpty(t, ports, "a rule with no ports opens them all")
		var names []string
		for _, peer := range peers {
			if peer.IPBlock != nil {
				names = append(names, peer.IPBlock.CIDR)
			} else {
				names = append(names, peer.PodSelector.MatchLabels["app.kubernetes.io/component"])
			}
		}
		for _, port := range ports {
			lines = append(lines, strings.TrimSpace(fmt.Sprint(direction, " ", port.Port, "/", *port.Protocol, " ", strings.Join(names, " "))))
		}
	}
	policy := decode[networkingv1.NetworkPolicy](t, objects, "NetworkPolicy/nodemuster-"+component).Spec
	assert.Subset(t, objects[workloadName(component)].Spec.Template.Labels, policy.PodSelector.MatchLabels)
	for _, rule := range policy.Ingress {
		add("in", rule.Ports, rule.From)
	}
	for _, rule := range policy.Egress {
		add("out", rule.Ports, rule.To)
	}
	return lines
}

func TestNetworkPolicies(t *testing.T) {
	assert.NotContains(t, render(t, "{}"), "NetworkPolicy/nodemuster-planner")
	andDNS := func(lines ...string) []string {
		return append(lines, "out 53/UDP", "out 53/TCP", "out 5353/UDP", "out 5353/TCP")
	}

	objects := render(t, "networkPolicy: {enabled: true}")
	assert.ElementsMatch(t, andDNS("in 9742/TCP", "in 9743/TCP", "out 443/TCP", "out 6443/TCP", "out 9744/TCP"), allowed(t, objects, "planner"))
	assert.ElementsMatch(t, andDNS("in 9744/TCP planner", "in 9745/TCP", "out 443/TCP", "out 6443/TCP"), allowed(t, objects, "executor"))

	objects = render(t, `
planner: {executorAddress: "[::1]:1234"}
executor: {aws: {enabled: true}}
networkPolicy:
  enabled: true
  apiServerPorts: [8443]
  plannerFrom: [{ipBlock: {cidr: 10.1.0.0/16}}]
  metricsFrom: [{ipBlock: {cidr: 10.2.0.0/16}}]
  extraEgress: [{ports: [{protocol: TCP, port: 3128}]}]
`)
	assert.ElementsMatch(t, andDNS("in 9742/TCP 10.1.0.0/16", "in 9743/TCP 10.2.0.0/16", "out 8443/TCP", "out 3128/TCP", "out 1234/TCP"),
		allowed(t, objects, "planner"))
	assert.ElementsMatch(t, andDNS("in 9744/TCP planner", "in 9745/TCP 10.2.0.0/16", "out 8443/TCP", "out 3128/TCP",
		"out 443/TCP", "out 80/TCP 169.254.170.23/32 fd00:ec2::23/128"), allowed(t, objects, "executor"))
}
