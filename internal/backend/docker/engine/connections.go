package engine

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/moby/moby/client"
)

const (
	maxConcurrency = 32
	// Over ssh each connection is a login, and by default sshd refuses more than ten logins at once.
	maxConcurrencyOverSSH = 6
)

// Concurrency returns how many requests to send to an engine at once.
func Concurrency(api client.APIClient) int {
	if IsOverSSH(api) {
		return maxConcurrencyOverSSH
	}
	return maxConcurrency
}

// IsOverSSH goes by the http:// address that docker/cli gives to a client that connects through ssh.
func IsOverSSH(api client.APIClient) bool { return strings.HasPrefix(api.DaemonHost(), "http://") }

// maxExecsOverSSH is small, because an exec uses up its connection, and so costs a login.
const maxExecsOverSSH = 3

// ExecAllowance is for a check that can do without an exec. The function that it returns says whether one more is worth its cost.
func ExecAllowance(api client.APIClient) (mayExec func() bool) {
	var used atomic.Int64
	return func() bool { return !IsOverSSH(api) || used.Add(1) <= maxExecsOverSSH }
}

// NewSSHClient returns a client that keeps its ssh connections from one batch of requests to the next, and shares them.
// Docker's default client keeps only two, so a command that polls would log in again and again.
func NewSSHClient(login func(context.Context) (net.Conn, error), options ...client.Opt) (client.APIClient, error) {
	api, err := client.New(append(options, client.WithHTTPClient(&http.Client{
		Transport: &http.Transport{
			DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return login(ctx) },
			MaxIdleConnsPerHost: maxConcurrency,
			// A router may silently drop a connection that has been idle for minutes.
			IdleConnTimeout: 90 * time.Second,
		},
	}))...)
	if err != nil {
		return nil, err
	}
	return queued{api, make(chan struct{}, maxConcurrencyOverSSH)}, nil
}
