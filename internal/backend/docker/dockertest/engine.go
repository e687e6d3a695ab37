// Package dockertest is a Docker engine in memory, for unit tests.
//
// An [Engine] is a client.APIClient. It uses no sockets, so it works inside testing/synctest if it is created there.
//
//	api := dockertest.New()
//	id := api.AddContainer(dockertest.Container{Name: "box", Labels: labels}) // Seed some state.
//	api.Exit(id, 1)
//	api.Fail("ContainerRemove", errors.New("device or resource busy"))        // Inject a failure. See also Before.
//	...                                                                       // Run the code under test.
//	assert.DeepEqual(t, api.ContainerNames(), []string{"box"})                // Look at what is left.
//
// The methods that seed state panic when they are given an object that does not exist, because that is a mistake
// in the test. So do client methods that the engine does not implement.
package dockertest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
)

// Engine is a Docker engine in memory. It is safe for concurrent use.
type Engine struct {
	client.APIClient

	mutex sync.Mutex
	// changed is closed and replaced whenever something happens that a caller may be waiting for.
	changed chan struct{}
	lastID  int
	hooks   map[string]Hook
	calls   map[string][]string

	info       system.Info
	podman     bool
	containers []*containerRecord
	execs      map[string]*execRecord
	images     []*Image
	networks   []*networkRecord
	volumes    []*Volume
	buildCache int64
	events     []events.Message
	// disconnects counts the calls of DropEventStreams.
	disconnects int

	onStart func(id string)
	onExec  func(Exec) int
}

// New returns an empty engine with 4 CPUs, 8 GiB of memory, cgroup v2 and the classic image store.
func New() *Engine {
	return &Engine{
		changed: make(chan struct{}),
		hooks:   map[string]Hook{},
		calls:   map[string][]string{},
		execs:   map[string]*execRecord{},
		info:    defaultInfo(),
	}
}

// Hook runs before a client method. If it returns an error, the method returns that error and does nothing.
// The target is the name or ID that the method was given, or "" if it takes none.
// A hook may block, and may call the engine, for example to change something at the worst moment.
type Hook func(ctx context.Context, target string) error

// Before sets the hook of a client method such as "ContainerRemove". A nil hook removes it.
func (e *Engine) Before(method string, hook Hook) {
	defer e.lock()()
	e.hooks[method] = hook
}

// Fail makes every call of a client method fail with err.
func (e *Engine) Fail(method string, err error) {
	e.Before(method, func(context.Context, string) error { return err })
}

// Hang is a hook that never answers, like an engine that is stuck.
// Under synctest, time stands still while any goroutine waits for a mutex or a sync.Once, so make sure that
// the request that hangs holds none that another goroutine wants.
func Hang(ctx context.Context, _ string) error {
	<-ctx.Done()
	return ctx.Err()
}

// Calls returns the target of each call of a client method so far, including the calls that failed.
func (e *Engine) Calls(method string) []string {
	defer e.lock()()
	return slices.Clone(e.calls[method])
}

// lock locks the engine and returns the function that unlocks it.
func (e *Engine) lock() func() {
	e.mutex.Lock()
	return e.mutex.Unlock
}

// request runs a method's hook, and then the method's body with the engine locked.
func request[R any](ctx context.Context, e *Engine, method, target string, body func() (R, error)) (R, error) {
	var none R
	e.mutex.Lock()
	e.calls[method] = append(e.calls[method], target)
	hook := e.hooks[method]
	e.mutex.Unlock()
	if hook != nil && ctx.Err() == nil {
		if err := hook(ctx, target); err != nil {
			return none, err
		}
	}
	if err := ctx.Err(); err != nil {
		return none, err
	}
	defer e.lock()()
	return body()
}

// notify wakes the callers of waitUntil. The engine must be locked.
func (e *Engine) notify() {
	close(e.changed)
	e.changed = make(chan struct{})
}

// waitUntil returns when done reports true, or when ctx ends. It calls done with the engine locked.
func (e *Engine) waitUntil(ctx context.Context, done func() bool) error {
	for {
		e.mutex.Lock()
		finished, changed := done(), e.changed
		e.mutex.Unlock()
		if finished {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// newID returns 64 hexadecimal digits. The sequence is the same in every run.
func (e *Engine) newID() string {
	e.lastID++
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strconv.Itoa(e.lastID))))
}

// clone copies a value through JSON, as a real request does, so that the engine shares no memory with its callers.
func clone[T any](value T) T {
	var copied T
	check(json.Unmarshal(must(json.Marshal(value)), &copied))
	return copied
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic("dockertest: " + err.Error())
	}
}
