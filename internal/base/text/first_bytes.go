package text

import "strings"

// FirstBytes is a writer that keeps enough for a message, and drops the rest.
type FirstBytes []byte

func (b FirstBytes) String() string { return strings.TrimSpace(string(b)) }

func (b *FirstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), 1000-len(*b))]...)
	return len(p), nil
}
