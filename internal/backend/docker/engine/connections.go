package engine

import (
	"net/http"
	"strings"
	"time"

	"github.com/docker/cli/cli/connhelper"
	"github.com/moby/moby/client"
)

const (
	widest = 32
	// Over ssh each connection is a login, and sshd by default drops logins beyond ten at once.
	widestOverSSH = 8
)

// Concurrency is how many requests are worth making at once.
func Concurrency(api client.APIClient) int {
	if strings.HasPrefix(api.DaemonHost(), "http://") {
		return widestOverSSH
	}
	return widest
}

// KeepLogins makes a client keep its ssh connections from one batch of requests to the next.
// Docker's own keeps two, so a command that polls would log in without end.
func KeepLogins(ssh *connhelper.ConnectionHelper) client.Opt {
	return client.WithHTTPClient(&http.Client{
		// A router may silently forget a connection that is quiet for minutes.
		Transport: &http.Transport{DialContext: ssh.Dialer, MaxIdleConnsPerHost: widest, IdleConnTimeout: 90 * time.Second},
	})
}
