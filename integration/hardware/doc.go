// Package hardware tests the probe against what no synthetic tree can stand for.
//
// The build tag captures compares scans with real machines' sysfs, found in the
// folder $NODEMUSTER_CAPTURES. The tag netns runs the probe against the kernel in
// namespaces of its own, which takes root or unprivileged user namespaces, and iproute2.
package hardware
