// Package ownership defines what nodemuster stores on other objects, and which of their keys it may touch. It covers
// the record and the overrides on a Node, the binding on a cleanup target, and the annotations on a network attachment.
// These formats are stored in users' clusters, so every later release must be able to read what this one writes.
package ownership
