// Package upgrade runs a fleet under the last release's programs, and replaces them with the present ones.
//
// Its tests have the build tag "upgrade". NODEMUSTER_OLD_RELEASE names a folder with that release's bin/ and deploy/.
package upgrade
