package doctor

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Probe is a service that agent runs depend on.
type Probe struct {
	Name string
	URL  string
	// Expect is text that the body must contain, if it is set.
	Expect string
	// KeyEnv names the environment variable with the service's key. The key is never sent.
	KeyEnv string
}

const serviceTimeout = 5 * time.Second

// checkService gives at worst a warning, because the service may be started later.
func (c *checker) checkService(ctx context.Context, p Probe) Result {
	if c.NoProbe {
		return skip("%v", errNoProbe)
	}
	target, err := url.Parse(p.URL)
	if err != nil {
		return warn("its URL cannot be read").fix("correct probes.%s.url", p.Name)
	}
	shown := text.URLWithoutSecrets(p.URL)
	var found warnings
	status, body, err := get(ctx, p.URL)
	switch {
	case err != nil:
		found.add("start the service, or correct probes."+p.Name+".url", "%s is unreachable: %v", shown, err)
	case status == http.StatusNotFound:
		found.add("see what listens at "+target.Host+", or correct the URL's path",
			"%s answers 404, which usually means that something else holds the port", shown)
	case status/100 != 2:
		found.add("look at the service's log", "%s answers %d %s", shown, status, http.StatusText(status))
	case !strings.Contains(body, p.Expect):
		found.add("look at the service's log, or correct probes."+p.Name+".expect",
			"%s answers with an unexpected body, which lacks %q: %.80q", shown, p.Expect, body)
	}
	if !isLoopback(target.Hostname()) && os.Getenv(p.KeyEnv) == "" {
		if p.KeyEnv == "" {
			found.add("set probes."+p.Name+".key-env to the variable that holds its key",
				"%s is not on loopback, and has no key-env", target.Hostname())
		} else {
			found.add("export "+p.KeyEnv, "%s is not on loopback, and %s is unset", target.Hostname(), p.KeyEnv)
		}
	}
	return found.warningOr(ok("%s answers as expected", shown))
}

// get does not follow redirects, because they could lead to a host that the user did not name.
func get(ctx context.Context, address string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody)
	if err != nil {
		return 0, "", err
	}
	web := http.Client{
		Timeout:       serviceTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := web.Do(request)
	if err != nil {
		// The outer error repeats the URL, which may hold a password or a token.
		return 0, "", errors.Unwrap(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	return response.StatusCode, string(content), err
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.HasSuffix("."+strings.ToLower(host), ".localhost")
}
