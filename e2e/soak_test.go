//go:build throwaway

package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// soak simulates many users of one engine at once. It records what they need in a ledger, which shares no code with the
// plugin.
type soak struct {
	t        *testing.T
	engine   *throwaway
	api      *client.Client
	seed     uint64
	projects []*soakProject
	// served are the projects whose sandboxes have a service and a port. Only situations use them.
	served []*soakProject
	// keyed is the project whose proxy puts in a key. Only situations use it.
	keyed *soakProject
	// pruneFlags are added to every prune.
	pruneFlags []string
	// situations are played in place of one in situationOdds of the operations.
	situations    []situation
	situationOdds int
	orphan        *restartingOrphan

	// epoch is increased when a crash begins and again when it is over, so it is an even number while the engine is up.
	epoch   atomic.Int64
	done    atomic.Int64
	crashes []time.Time
	// noCrash is read-locked during the few commands that a crash must not cut short.
	noCrash sync.RWMutex

	mutex  sync.Mutex
	counts map[string]int
	// violations are the promises that were broken, and the situations that could not be played.
	violations []string
	volumes    map[string]bool
	// work names the sandboxes that have written the files of workScript.
	work []string
	// due are the situations that have not been played yet.
	due             []situation
	privateProjects []*soakProject
}

func TestSoak(t *testing.T) {
	s := newSoak(t)
	s.chooseSituations()
	s.run(intFromEnv(t, "HARNESS_SOAK_OPERATIONS", 200))
	assert.Assert(t, len(s.violations) == 0, "\n%s", strings.Join(s.violations, "\n"))
	assert.Check(t, is.Len(s.leftBehind(), 0))
	assert.Check(t, is.Len(s.lostWork(), 0))
	t.Logf("seed %d, %d operations: %v", s.seed, s.done.Load(), s.counts)
}

func TestSoakNoticesABrokenRule(t *testing.T) {
	s := newSoak(t)
	s.pruneFlags = []string{"--include-kept"}
	s.run(2000)
	assert.Assert(t, len(s.violations) > 0, "the prunes took kept things, and the ledger did not notice")
	t.Log(s.violations[0])
}

func newSoak(t *testing.T) *soak {
	t.Parallel()
	allowLongRun(t)
	flavour := cmp.Or(os.Getenv("HARNESS_TEST_FLAVOUR"), "containerd")
	if flavour == "old" {
		// If Engine 20.10 is killed while it removes a network, it can panic at every start after that.
		flavour = "classic"
	}
	e := newThrowawayOf(t, flavour)
	// A command that is killed leaves its temporary files behind.
	open := e.project().newRepository().with("TMPDIR=" + t.TempDir())
	open.loadGitImage()
	s := &soak{
		t: t, engine: e, api: open.api(), seed: uint64(intFromEnv(t, "HARNESS_SOAK_SEED", 1)),
		counts: map[string]int{}, volumes: map[string]bool{},
	}
	s.epoch.Store(2)
	guarded := e.project()
	guarded.loadDebian("squid", debian)
	s.projects = []*soakProject{{project: open}, {project: guarded, network: "network: {allow: [example.com], proxy-image: '" + debian + "'}"}}
	for _, p := range s.projects {
		p.writeDockerfile()
		p.configure("architect")
		p.current = p.build()
	}
	return s
}

// run performs the given number of operations, and ends early at the first violation.
func (s *soak) run(operations int) {
	busy := func() bool {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		return (s.done.Load() < int64(operations) || len(s.due) > 0) && len(s.violations) == 0
	}
	var actors sync.WaitGroup
	var streams uint64
	spawn := func(act func(*rand.Rand)) {
		streams++
		random := rand.New(rand.NewPCG(s.seed, streams))
		actors.Go(func() { act(random) })
	}
	for i := range 8 {
		spawn(func(random *rand.Rand) {
			w := &worker{soak: s, random: random, name: fmt.Sprint("w", i)}
			for ; busy(); s.done.Add(1) {
				if next, found := w.nextSituation(); found {
					w.play(next)
				} else {
					w.step()
				}
			}
			w.finish()
		})
	}
	for i, minAge := range []string{"0", "0", "0", "1s"} {
		spawn(func(random *rand.Rand) {
			for busy() {
				s.prune(random, s.projects[i%2], minAge)
				time.Sleep(time.Duration(random.IntN(5000)) * time.Millisecond)
			}
		})
	}
	if s.served != nil {
		spawn(func(random *rand.Rand) {
			for busy() {
				s.prune(random, s.served[random.IntN(len(s.served))], "0")
				time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
			}
		})
	}
	watch := s.projects[0].background("watch", "--every", "4s", "--min-age", "1s")
	for gap, next := min(operations*3/5, 900), 1; busy(); time.Sleep(20 * time.Millisecond) {
		if s.done.Load() >= int64(next*gap) {
			next++
			s.crash()
			s.t.Logf("%s: %d operations", time.Now().Format(time.TimeOnly), s.done.Load())
		}
	}
	actors.Wait()
	watch.signal(os.Interrupt).exits(130)
}

func (s *soak) crash() {
	s.noCrash.Lock()
	defer s.noCrash.Unlock()
	s.count("engine crashes")
	s.crashes = append(s.crashes, time.Now())
	s.epoch.Add(1)
	s.engine.crash()
	s.epoch.Add(1)
	s.auditRestartingOrphan()
}

// awaitEngine waits for the engine, and returns its epoch.
func (s *soak) awaitEngine() int64 {
	for {
		if epoch := s.epoch.Load(); epoch%2 == 0 {
			return epoch
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (s *soak) prune(random *rand.Rand, p *soakProject, minAge string) {
	epoch := s.awaitEngine()
	pass := p.start(p.command(plugin, append([]string{"prune", "-f", "--format", "json", "--min-age", minAge}, s.pruneFlags...)...))
	if random.IntN(3) == 0 {
		defer time.AfterFunc(time.Duration(random.IntN(700))*time.Millisecond, pass.kill).Stop()
	}
	r := pass.wait()
	s.count("prunes")
	if r.code == -1 {
		s.count("prunes killed")
		return
	}
	failures := r.stderr
	for _, i := range rows[pruneItem](r) {
		if i.Action == "failed" {
			failures += fmt.Sprintf("%s %s: %s\n", i.Kind, i.Name, i.Reason)
		} else if i.Action != "keep" {
			s.count(i.Kind + " " + i.Action)
		}
	}
	if r.code != 0 {
		s.recordFailure(epoch, "prune", failures)
	}
}

// recordFailure counts a failed command. That does not fail the test, but it is logged unless a crash explains it.
func (s *soak) recordFailure(epoch int64, what, why string) {
	if s.epoch.Load() != epoch {
		s.count("failed in a crash")
		return
	}
	s.count("failed otherwise")
	s.t.Logf("%s %s: %s", time.Now().Format(time.TimeOnly), what, strings.TrimSpace(why))
}

func (s *soak) count(what string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.counts[what]++
}
