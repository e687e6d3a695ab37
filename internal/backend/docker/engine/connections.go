package engine

import (
	"net/http"
	"strings"
	"time"

	"github.com/docker/cli/cli/connhelper"
	"github.com/moby/moby/client"
)

const (
	maxConcurrency = 32
	// Over ssh each connection is a login, and by default sshd refuses more than ten logins at once.
	maxConcurrencyOverSSH = 8
)

// Concurrency returns how many requests to send to an engine at once.
func Concurrency(api client.APIClient) int {
	// docker/cli gives an http:// address to a client that connects through ssh.
	if strings.HasPrefix(api.DaemonHost(), "http://") {
		return maxConcurrencyOverSSH
	}
	return maxConcurrency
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
