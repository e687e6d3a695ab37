package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// sweep is a command that is run again and again, each time with a fault at another of its requests.
type sweep struct {
	*project

	args []string
	// prepare gives the command its work, and returns the names of the objects that it made, by ID.
	prepare func() map[string]string
	// intact checks what must hold whatever fails. request is the one that did.
	intact func(request string)
	// undone lists the work that is left.
	undone func() []string
}

// sweepProject is parallel for a sweep, which needs more time when it is told to try more cases than usual.
func sweepProject(t *testing.T) *project {
	if os.Getenv("HARNESS_FAULTS_ONE_IN") != "" {
		allowLongRun(t)
	}
	return parallel(t)
}

// fault is one way in which a request goes wrong, with the words that must then tell the user of it.
type fault struct {
	name  string
	plant func(http.ResponseWriter, *http.Request, http.Handler)
	words string
	// timeout is short only where it is waited for, since a busy machine would miss it.
	timeout string
}

var faults = []fault{
	{"fails", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { refuse(w) }, "planted fault|received 500", ""},
	{"stalls", func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { stall(r) }, "did not answer within", "1s"},
	{"is cut", cut, "EOF|connection reset|closed", ""},
}

// run tries one case in HARNESS_FAULTS_ONE_IN, from HARNESS_FAULTS_FROM on, so that several processes can share them all.
func (s sweep) run(t *testing.T) {
	var requests []string
	s.attempt("", func(request string) *fault { requests = append(requests, request); return nil }).exits(0)
	assert.Assert(t, is.Len(s.undone(), 0))
	slices.Sort(requests)

	oneIn := setting(t, "HARNESS_FAULTS_ONE_IN", 14)
	tried, absorbed := 0, 0
	for n := setting(t, "HARNESS_FAULTS_FROM", 0); n < len(requests)*len(faults); n += oneIn {
		request, f, planted := requests[n/len(faults)], faults[n%len(faults)], false
		r := s.attempt(f.timeout, func(seen string) *fault {
			if seen != request {
				return nil
			}
			planted = true
			return &f
		})
		what := fmt.Sprintf("when %s %s, it exits %d with:\n%s%s", request, f.name, r.code, r.stdout, r.stderr)
		if !planted {
			// How often a shared listing is read depends on timing.
			request = ""
		} else if tried++; r.code == 0 {
			absorbed++
		}
		t.Logf("%s %s: exit %d: %s", request, f.name, r.code, regexp.MustCompile(`.*(`+f.words+`).*`).FindString(r.stdout+r.stderr))
		s.intact(request)
		assert.Check(t, is.Contains([]int{0, 1, 2}, r.code), what)
		told := regexp.MustCompile(f.words).MatchString(r.stdout + r.stderr)
		assert.Check(t, told || r.code == 0 && len(s.undone()) == 0, what)

		s.must(s.args...)
		assert.Assert(t, is.Len(s.undone(), 0), "after another run, %s", what)
	}
	assert.Check(t, tried > 0)
	t.Logf("%d requests; %d faults planted, of which %d ended in exit code 0", len(requests), tried, absorbed)
}

var (
	apiVersion = regexp.MustCompile(`^/v[\d.]+`)
	objectID   = regexp.MustCompile(`(sha256:)?[0-9a-f]{64}|harness-held-\w+`)
)

// attempt runs the command once. Requests race, so each is known by its subject and by how often that was asked before.
func (s sweep) attempt(timeout string, choose func(request string) *fault) result {
	names, counts := s.prepare(), map[string]int{}
	var mutex sync.Mutex
	relayed := s.around(func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		request := r.Method + " " + objectID.ReplaceAllStringFunc(apiVersion.ReplaceAllString(r.URL.Path, ""), func(id string) string { return cmp.Or(names[id], "ID") })
		request = regexp.MustCompile(`:1\.\d+`).ReplaceAllString(request, ":VERSION") + " " + r.URL.Query().Get("filters")
		mutex.Lock()
		counts[request]++
		f := choose(fmt.Sprintf("%s #%d", strings.TrimSpace(request), counts[request]))
		mutex.Unlock()
		if f == nil {
			engine.ServeHTTP(w, r)
		} else {
			f.plant(w, r, engine)
		}
	})
	command := relayed.with("HARNESS_ENGINE_TIMEOUT=" + timeout).background(s.args...)
	// A command with no deadline ends here, with an exit code that no check accepts.
	defer time.AfterFunc(2*time.Minute, command.kill).Stop()
	r := command.wait()
	mutex.Lock()
	defer mutex.Unlock()
	choose = func(string) *fault { return nil }
	return r
}
