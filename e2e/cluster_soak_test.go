//go:build throwaway && cluster

package e2e

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/kubeapi"
)

// clusterSoak has several users and prunes share one namespace, while the API server is killed and nodes are lost.
// A command may fail meanwhile. But what a user needs must stay, and each file that an agent wrote must come back.
type clusterSoak struct {
	tenant

	admin            *kubeapi.Client
	operations, pods atomic.Int64
	mutex            sync.Mutex
	counts           map[string]int
	// files has the names of the files that each sandbox is known to have written.
	files map[string][]string
}

// soakPod is what one user knows about their sandbox.
type soakPod struct {
	short string
	// owner is nil once it has been killed.
	owner *process
	// kept is set only while a keep is sure to be in force, and held while the owner is sure to hold it in use.
	kept, held bool
}

func soakCluster(t *testing.T, n tenant) {
	allowLongRun(t)
	n.project = n.newRepository().with("TMPDIR=" + t.TempDir())
	admin, err := kubeapi.Connect("", n.name)
	assert.NilError(t, err)
	s := &clusterSoak{tenant: n, admin: admin, counts: map[string]int{}, files: map[string][]string{}}
	total, seed := int64(intFromEnv(t, "HARNESS_SOAK_OPERATIONS", 40)), uint64(intFromEnv(t, "HARNESS_SOAK_SEED", 1))
	busy := func() bool { return s.operations.Load() < total && !t.Failed() }
	var actors sync.WaitGroup
	for i := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, i))
		actors.Go(func() {
			for busy() && i < 2 {
				s.pruneOnce(random)
			}
			for busy() {
				s.live(random, busy)
			}
		})
	}
	// A short soak has no outage, since those take minutes and have their own test.
	const outageEvery = 300
	for outages := int64(0); busy(); time.Sleep(100 * time.Millisecond) {
		if s.operations.Load() > (outages+1)*outageEvery {
			outages++
			s.outage(outages)
		}
	}
	actors.Wait()

	until(t, "a prune has removed all that is left", func() bool {
		n.harness("prune", "-f", "--include-kept")
		return n.kubectl("get", "pods", "-o", "name") == ""
	})
	n.checkIsEmpty()
	s.checkWork()
	t.Logf("seed %d, %d operations: %v", seed, s.operations.Load(), s.counts)
}

func (s *clusterSoak) outage(number int64) {
	if number%2 == 1 {
		s.count("API restarts")
		s.hack("cluster", "restart-api", s.cluster.name)
		return
	}
	node := strconv.FormatInt(1+number/2%2, 10)
	s.count("lost nodes")
	s.hack("cluster", "stop-node", s.cluster.name, node)
	until(s.t, "the node is known to be lost", func() bool { return strings.Contains(s.kubectl("get", "node", "node"+node), "NotReady") })
	time.Sleep(10 * time.Second)
	s.hack("cluster", "start-node", s.cluster.name, node)
}

func (s *clusterSoak) count(what string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.counts[what]++
}

// do runs one command, and reports whether it succeeded.
func (s *clusterSoak) do(what string, args ...string) bool {
	s.operations.Add(1)
	r := s.harness(args...)
	if r.code != 0 {
		what += " failed"
		s.t.Logf("%s %s: %s", time.Now().Format(time.TimeOnly), what, strings.TrimSpace(r.stderr))
		time.Sleep(time.Second)
	}
	s.count(what)
	return r.code == 0
}

func (s *clusterSoak) pruneOnce(random *rand.Rand) {
	s.operations.Add(1)
	prune := s.start(s.command(plugin, "prune", "-f"))
	if random.IntN(3) == 0 {
		defer time.AfterFunc(time.Duration(random.IntN(1200))*time.Millisecond, prune.kill).Stop()
	}
	s.count(map[int]string{-1: "prune killed", 0: "prune", 1: "prune failed", 2: "prune failed"}[prune.wait().code])
	time.Sleep(time.Duration(random.IntN(5000)) * time.Millisecond)
}

func (s *clusterSoak) wrote(pod *soakPod, file string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.files[pod.short] = append(s.files[pod.short], file)
}

// live takes one sandbox from its start to the moment when its user gives it up.
func (s *clusterSoak) live(random *rand.Rand, busy func() bool) {
	pod := s.begin(random)
	name := s.container(pod.short)
	for step := 0; (pod.kept || pod.held) && busy(); step++ {
		switch choice := random.IntN(12); {
		case choice < 3 && pod.held:
			file := fmt.Sprint("file-", step)
			if s.do("exec", "exec", name, "sh", "-ec", commitFunction+[]string{"commit ", "echo x >"}[random.IntN(2)]+file) {
				s.wrote(pod, file)
			}
		case choice < 5 && !pod.kept:
			pod.kept = s.do("keep", "sandboxes", "keep", name)
		case choice < 6 && pod.kept:
			pod.kept = false
			s.do("unkeep", "sandboxes", "unkeep", name)
		case choice < 7:
			s.do("fetch", "work", "fetch", name)
		case choice < 8 && pod.held:
			pod.held = false
			s.do("stop", "sandboxes", "stop", name)
		case choice < 10 && pod.held:
			s.killOwner(pod)
			// The keep races with the prunes, and its answer must be true either way.
			pod.kept = s.do("late keep", "sandboxes", "keep", name) || pod.kept
		default:
			s.do("ls", "sandboxes", "ls")
		}
		if pod.kept || pod.held {
			s.checkExists(pod)
		}
	}
	s.killOwner(pod)
}

// begin sometimes kills the command that creates the sandbox, and its user then does not need it.
func (s *clusterSoak) begin(random *rand.Rand) *soakPod {
	pod := &soakPod{short: fmt.Sprint("s", s.pods.Add(1)), owner: s.owner()}
	args := s.runArgs(pod.short, "trap exit TERM; sleep 3600 & wait", "-d", "--clone", "-e", "KEY=made-up", "--owner", pod.owner.pid())
	if random.IntN(6) > 0 {
		pod.held = s.do("run", args...)
		return pod
	}
	s.operations.Add(1)
	s.count("run killed")
	run := s.start(s.command(plugin, args...))
	time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
	run.kill()
	return pod
}

func (s *clusterSoak) killOwner(pod *soakPod) {
	if pod.held = false; pod.owner != nil {
		s.operations.Add(1)
		s.count("owner killed")
		pod.owner.kill()
		pod.owner = nil
	}
}

// checkExists asks the cluster itself. While that does not answer, the next check will tell.
func (s *clusterSoak) checkExists(pod *soakPod) {
	err := s.admin.Get(s.t.Context(), kubeapi.Pods, s.container(pod.short), nil)
	assert.Check(s.t, !apierrors.IsNotFound(err), "%s was removed while it was needed: %+v", pod.short, *pod)
}

// checkWork accepts a file on any of the sandbox's branches, since a later fetch never overwrites an earlier one.
func (s *clusterSoak) checkWork() {
	for short, files := range s.files {
		branches := "--glob=refs/heads/" + s.branch(short) + "[^0-9]*"
		history := s.try("git", "log", "--format=", "--name-only", "--ignore-missing", s.branch(short), branches).exits(0).lines()
		for _, file := range files {
			assert.Check(s.t, is.Contains(history, file), "the work of %s is lost", short)
			s.count("files that came back")
		}
	}
}
