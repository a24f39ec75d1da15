// Package aws tests NICPolicies that attach ENIs, with the real programs on a real API server, and a fake EC2 on loopback.
package aws
