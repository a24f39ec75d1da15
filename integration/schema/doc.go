// Package schema tests internal/schema against the API server: its libraries for the words, and a real one for the verdict.
package schema
