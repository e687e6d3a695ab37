package engine

import (
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/docker/cli/cli/connhelper"
	"github.com/moby/moby/client"
)

const (
	maxConcurrency = 32
	// Over ssh each connection is a login, and by default sshd refuses more than ten logins at once.
	maxConcurrencyOverSSH = 6
)

// Concurrency returns how many requests to send to an engine at once.
func Concurrency(api client.APIClient) int {
	if isOverSSH(api) {
		return maxConcurrencyOverSSH
	}
	return maxConcurrency
}

// isOverSSH goes by the http:// address that docker/cli gives to a client that connects through ssh.
func isOverSSH(api client.APIClient) bool { return strings.HasPrefix(api.DaemonHost(), "http://") }

// maxExecsOverSSH is small, because an exec uses up its connection, and so costs a login.
const maxExecsOverSSH = 3

// ExecAllowance is for a check that can do without an exec. The function that it returns says whether one more is worth its cost.
func ExecAllowance(api client.APIClient) (mayExec func() bool) {
	var used atomic.Int64
	return func() bool { return !isOverSSH(api) || used.Add(1) <= maxExecsOverSSH }
}

// KeepLogins makes a client keep its ssh connections from one batch of requests to the next.
// Docker's default client keeps only two, so a command that polls would log in again and again.
func KeepLogins(ssh *connhelper.ConnectionHelper) client.Opt {
	return client.WithHTTPClient(&http.Client{
		Transport: &http.Transport{
			DialContext: ssh.Dialer, MaxIdleConnsPerHost: maxConcurrency,
			// A router may silently drop a connection that has been idle for minutes.
			IdleConnTimeout: 90 * time.Second,
		},
	})
}
