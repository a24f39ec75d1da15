// Package network tests DeviceNetworks, and moving to nodemuster, with the real binaries and a real API server.
package network
