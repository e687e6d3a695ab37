package dockertest

import "strings"

// DeadOwner turns the owner token of a live process into the token of an earlier process that had the same PID.
func DeadOwner(token string) string {
	const startTime = 2
	fields := strings.Split(token, ":")
	fields[startTime] += "0"
	return strings.Join(fields, ":")
}
