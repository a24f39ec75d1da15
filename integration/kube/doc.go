// Package kube tests internal/kube against a real API server.
package kube
