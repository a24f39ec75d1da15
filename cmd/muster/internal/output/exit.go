package output

// Unmet is the error of a command that worked, and whose answer is no. muster then exits with 2, not 1.
type Unmet string

func (u Unmet) Error() string { return string(u) }
