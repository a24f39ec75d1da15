package output

// Unmet is the error of a command that ran properly but whose condition was not met, such as a search that found too few
// nodes. muster then exits with 2 instead of 1.
type Unmet string

func (u Unmet) Error() string { return string(u) }
