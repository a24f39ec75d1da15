// Package ownership is what nodemuster stores on other objects, and which of their keys it may touch: the record
// and overrides on a Node, the binding on a cleanup target, and the annotations on a network attachment.
// Users' clusters hold these, so every later release must read what this one writes.
package ownership
