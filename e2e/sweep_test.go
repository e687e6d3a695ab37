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
	// checkIntact checks what must be true whichever request fails. Its argument is the request that failed.
	checkIntact func(request string)
	// checkFailure, if it is set, is called only if the command has failed. Its argument has the fault and the output.
	checkFailure func(outcome string)
	// oneIn, if it is set, thins out the usual run of a sweep whose cases are slow.
	oneIn int
	// failureCode is what the command exits with when it fails, if that is not 1 or 2.
	failureCode int
	// remainingWork lists the work that is left.
	remainingWork func() []string
}

func sweepProject(t *testing.T) *project {
	notOnEmulatedEngine(t, "a single sweep can take twenty minutes there")
	allowLongSweep(t)
	return parallel(t)
}

// allowLongSweep allows more time when the sweep is told how many cases to try.
func allowLongSweep(t *testing.T) {
	if os.Getenv("HARNESS_FAULTS_ONE_IN") != "" {
		allowLongRun(t)
	}
}

// fault is one way in which a request can go wrong, with a pattern for the message that the user must then see.
type fault struct {
	name  string
	plant func(http.ResponseWriter, *http.Request, http.Handler)
	words string
	// timeout is the value of HARNESS_ENGINE_TIMEOUT. It is short only for the fault that has to wait for it, because a
	// busy machine could exceed it without any fault.
	timeout string
}

var faults = []fault{
	{"fails", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { answerWithError(w) }, "planted fault|(received|returned) 500", ""},
	{"stalls", func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { neverAnswer(r) }, "did not answer within", "1s"},
	{"is cut", dropAnswer, "EOF|connection reset|closed", ""},
}

// run tries every HARNESS_FAULTS_ONE_IN-th case, starting at HARNESS_FAULTS_FROM, so that the cases can be divided
// among several processes.
func (s sweep) run(t *testing.T) {
	var requests []string
	s.attempt("", func(request string) *fault { requests = append(requests, request); return nil }).exits(0)
	assert.Assert(t, is.Len(s.remainingWork(), 0))
	slices.Sort(requests)

	oneIn := intFromEnv(t, "HARNESS_FAULTS_ONE_IN", cmp.Or(s.oneIn, 14))
	tried, absorbed := 0, 0
	for n := intFromEnv(t, "HARNESS_FAULTS_FROM", 0); n < len(requests)*len(faults); n += oneIn {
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
		s.checkIntact(request)
		if r.code != 0 && s.checkFailure != nil {
			s.checkFailure(what)
		}
		assert.Check(t, is.Contains([]int{0, 1, 2, s.failureCode}, r.code), what)
		told := regexp.MustCompile(f.words).MatchString(r.stdout + r.stderr)
		assert.Check(t, told || r.code == 0 && len(s.remainingWork()) == 0, what)

		s.must(s.args...)
		assert.Assert(t, is.Len(s.remainingWork(), 0), "after another run, %s", what)
	}
	assert.Check(t, tried > 0)
	t.Logf("%d requests; %d faults planted, of which %d ended in exit code 0", len(requests), tried, absorbed)
}

var (
	apiVersion = regexp.MustCompile(`^/v[\d.]+`)
	objectID   = regexp.MustCompile(`(sha256:)?[0-9a-f]{64}|harness-(held|work|net)-\w+|harness\.id=\w+`)
)

// attempt runs the command once. The order of its requests varies, so each is identified by its method and path, and by
// how many such requests came before it.
func (s sweep) attempt(timeout string, choose func(request string) *fault) result {
	names, counts := s.prepare(), map[string]int{}
	var mutex sync.Mutex
	relayed := s.withRelayHandler(func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		request := r.Method + " " + apiVersion.ReplaceAllString(r.URL.Path, "") + " " + r.URL.Query().Get("filters")
		request = objectID.ReplaceAllStringFunc(request, func(id string) string { return cmp.Or(names[id], "ID") })
		request = regexp.MustCompile(`:1\.\d+`).ReplaceAllString(request, ":VERSION")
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
	// If the command hangs, it is killed here, and its exit code fails the test.
	defer time.AfterFunc(2*time.Minute, command.kill).Stop()
	r := command.wait()
	mutex.Lock()
	defer mutex.Unlock()
	choose = func(string) *fault { return nil }
	return r
}
