// Package eni creates elastic network interfaces (ENIs) on AWS and attaches them to instances. It never detaches one.
//
// All state is in EC2, whose describe calls may be out of date, so any number of processes may work on one instance and
// may stop between any two calls. Two things that EC2 does enforce keep them from attaching too many ENIs.
//
// The first is the client token. A policy's ENIs on an instance are numbered from 0 to count-1, and each number has a
// sequence of tokens, one for each generation. A token creates at most one ENI. The subnet and the security groups are
// no part of it, so an edit cannot create a second. An ENI of generation 0 may be attached at once. A used token stays
// used after its ENI is deleted, and EC2 gives no way to tell a deleted ENI from one that is not yet visible. So an ENI
// of a later generation is attached only when it is older than Options.Settle and no earlier one has shown up.
//
// The second is that a device index of a network card holds one ENI. Every process tries the indexes in the same order,
// and passes over one only when it has seen what is there. Two that do not see each other's work therefore collide.
//
// Too many ENIs can be attached only if both fail together: EC2 lags by more than Settle, or forgets a token, in the
// same moment that something else frees a device index.
package eni
