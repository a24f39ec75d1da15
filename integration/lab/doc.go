// Package lab checks muster-probe and muster on a real Linux kernel, which qemu runs under software emulation. Its tests
// have the build tag "lab", and `make lab` runs them. See docs/lab.md.
package lab
