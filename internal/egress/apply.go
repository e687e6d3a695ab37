package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
	"github.com/docker-harness/docker-harness/internal/egress/apikey"
	"github.com/docker-harness/docker-harness/internal/egress/refusal"
	"github.com/docker-harness/docker-harness/internal/egress/squid"
)

// Change is a sandbox that has a proxy, with what that proxy is to do from now on.
type Change struct {
	Sandbox containers.Sandbox
	// Want may have keys without a value. The sandbox keeps the value that it has for those.
	Want backend.Proxy
}

// Applied is the result of a Change.
type Applied struct {
	// Notes say what the sandbox has lost, and what it could not be given. Each can be followed by the names of sandboxes.
	Notes []string
	Err   error
}

// Apply gives sandboxes new settings. They keep running, and keep the open connections that are still allowed.
// It returns a result for each change, and any error from removing the proxies that are no longer needed.
//
// A proxy is changed in place. A sandbox moves to another one, and loses its connections, only if its proxy is gone,
// is of the first release, or has to go on serving other sandboxes in a different way.
func (s State) Apply(ctx context.Context, changes []Change, store refusal.Store) ([]Applied, error) {
	sandboxes := make([]containers.Sandbox, len(changes))
	for i, change := range changes {
		sandboxes[i] = change.Sandbox
	}
	// The refusals are stored first, because their reasons depend on the allowlist, and a log goes with its proxy.
	s.Refusals(ctx, sandboxes, store)

	results := make([]Applied, len(changes))
	staying := map[string][]int{}
	var moving []int
	// The sandboxes whose role has no settings of its own have the first right to stay.
	order := make([]int, len(changes))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(changes[a].Want.Role, changes[b].Want.Role) })
	for _, i := range order {
		change := changes[i]
		proxy, served := s.proxyOf(s.NetworkOf(change.Sandbox.Labels).Name)
		others := staying[proxy.ID]
		if served && proxy.first != nil && (others == nil || proxy.after(changes[others[0]]).proxyName() == proxy.after(change).proxyName()) {
			staying[proxy.ID] = append(others, i)
		} else {
			moving = append(moving, i)
		}
	}
	// Those that move go first, so that they never have what is meant for the others.
	stuck := map[string]error{}
	for _, i := range moving {
		if results[i] = s.move(ctx, changes[i]); results[i].Err != nil {
			proxy, _ := s.proxyOf(s.NetworkOf(changes[i].Sandbox.Labels).Name)
			stuck[proxy.ID] = fmt.Errorf("it shares its proxy with %s, which could not be moved to another", changes[i].Sandbox.Name)
		}
	}
	for _, proxy := range s.Proxies {
		if indexes := staying[proxy.ID]; indexes != nil {
			result := Applied{Err: stuck[proxy.ID]}
			if result.Err == nil {
				result = s.changeInPlace(ctx, proxy, changes[indexes[0]])
			}
			for _, i := range indexes {
				results[i] = result
			}
		}
	}
	for i, failure := range engine.Map(s.api, changes, func(change Change) error { return s.equipForSSH(ctx, change) }) {
		results[i].Err = cmp.Or(results[i].Err, failure)
	}
	var err error
	for _, proxy := range s.Proxies {
		if staying[proxy.ID] == nil {
			err = errors.Join(err, s.Dismiss(ctx, proxy.Name))
		}
	}
	return results, err
}

// equipForSSH is for a sandbox whose allowlist gets its first rule with a port.
func (s State) equipForSSH(ctx context.Context, change Change) error {
	n := s.NetworkOf(change.Sandbox.Labels)
	if old, _ := s.proxyOf(n.Name); !n.closed || !hasOtherPorts(change.Want.Allow) || old.first != nil && hasOtherPorts(old.Allow) {
		return nil
	}
	return engine.WriteFiles(ctx, s.api, change.Sandbox.ID, n.sshFiles(change.Sandbox.Services)...)
}

// after returns as much of a change as the proxy can take on.
func (p Proxy) after(change Change) Gate {
	next := Gate{Project: p.Project, Proxy: change.Want}
	next.ImageID, next.Subnet, next.Keys = p.ImageID, p.Subnet, nil
	// A network cannot be opened or closed once it exists.
	if p.Allow == nil || next.Allow == nil {
		next.Allow = p.Allow
	}
	certified := p.first.KeyHosts()
	for _, key := range change.Want.Keys {
		first, hasPlaceholder := p.first.Key(key.Name)
		current, hasValue := p.Key(key.Name)
		if key.Value == "" {
			key.Fingerprint = current.Fingerprint
		}
		key.Forms = first.Forms
		key.Hosts = slices.DeleteFunc(slices.Clone(key.Hosts), func(host allowlist.Rule) bool { return !slices.Contains(certified, host.Host) })
		if hasPlaceholder && len(key.Hosts) > 0 && (hasValue || key.Value != "") {
			next.Keys = append(next.Keys, key)
		}
	}
	return next
}

// describe returns the notes about a sandbox that has placeholders for some keys.
func describe(before, after, want squid.Settings, placeholders []string) (notes []string) {
	if withdrawn := after.Allow.Lacks(before.Allow); len(withdrawn) > 0 {
		notes = append(notes, "Took "+text.ShortList(withdrawn.Rules())+" from")
	}
	for _, old := range before.Keys {
		if key, stays := after.Key(old.Name); !stays {
			notes = append(notes, "Took the key "+old.Name+" from")
		} else if key.Fingerprint != old.Fingerprint {
			notes = append(notes, "Loaded the new value of "+key.Name+" for")
		}
	}
	for _, wanted := range want.Keys {
		key, has := after.Key(wanted.Name)
		switch hasPlaceholder := slices.Contains(placeholders, wanted.Name); {
		case has && slices.Equal(key.Hosts, wanted.Hosts) && slices.Equal(key.Forms, wanted.Forms):
		case !has && hasPlaceholder && wanted.Value == "":
			notes = append(notes, wanted.Name+" is not set here, so it could not be given back to")
		case hasPlaceholder:
			notes = append(notes, "Only new sandboxes get the new hosts or the new header of "+wanted.Name+", and not")
		case wanted.Value != "":
			notes = append(notes, "Only new sandboxes get "+wanted.Name+", and not those that were started without it:")
		}
	}
	return notes
}

func (s State) changeInPlace(ctx context.Context, p Proxy, change Change) Applied {
	next := p.after(change)
	result := Applied{Notes: describe(p.Settings, next.Settings, change.Want.Settings, p.first.KeyNames())}
	// An interruption must not leave files that the proxy has not loaded.
	result.Err = s.load(context.WithoutCancel(ctx), p, next)
	return result
}

func (s State) load(ctx context.Context, p Proxy, next Gate) error {
	details, err := engine.Inspect(ctx, s.api, p.ID)
	if err != nil {
		return err
	}
	name := next.proxyName()
	if p.Name == name {
		return startProxy(ctx, s.api, details)
	}
	// Its record of its settings is written last, so that a change which fails halfway does not count as made.
	files := next.Files()
	record := squid.Files{squid.SettingsFile: files[squid.SettingsFile]}
	delete(files, squid.SettingsFile)
	for _, key := range p.Keys {
		if _, stays := next.Key(key.Name); !stays {
			files.Erase(key)
		}
	}
	if err := rename(ctx, s.api, p.ID, withSuffix(name)); err != nil {
		return fmt.Errorf("changing the proxy: %w", err)
	}
	if err := writeFiles(ctx, s.api, p.ID, files); err != nil {
		return fmt.Errorf("changing the proxy: %w", err)
	}
	switch {
	case !details.State.Running:
		err = startProxy(ctx, s.api, details)
	case next.NeedsRestartAfter(p.Settings):
		err = p.restart(ctx, s.api)
	default:
		if err = reloadProxy(ctx, s.api, details); err == nil {
			err = p.closeRefused(ctx, s.api, next.Allow)
		}
	}
	if err == nil {
		err = writeFiles(ctx, s.api, p.ID, record)
	}
	// New sandboxes may join it only if its certificate is no wider than theirs would be.
	if err != nil || len(next.Keys) > 0 && !slices.Equal(next.KeyHosts(), p.first.KeyHosts()) {
		return err
	}
	// If another proxy has these settings already, this one keeps its suffix, and goes with its last sandbox.
	if err := rename(ctx, s.api, p.ID, name); !isNameTaken(err) {
		return err
	}
	return nil
}

// move attaches a sandbox to the proxy that a new sandbox would get.
func (s State) move(ctx context.Context, change Change) Applied {
	box, next := change.Sandbox, Gate{Project: s.project, Proxy: change.Want}
	n := s.NetworkOf(box.Labels)
	if n.ID == "" {
		return Applied{Err: errors.New("its network is gone")}
	}
	old, served := s.proxyOf(n.Name)
	if next.ImageID = cmp.Or(next.ImageID, old.ImageID); next.ImageID == "" {
		return Applied{Err: errors.New("its proxy is gone, and harness.yaml no longer has an allowlist or keys to make one from")}
	}
	if !n.closed {
		next.Allow = nil
	} else if next.Allow == nil {
		next.Allow = append(allowlist.List{}, old.Allow...)
	}
	if !next.Subnet.Contains(n.Subnet.Addr()) {
		next.Subnet = cmp.Or(old.Subnet, n.Subnet)
	}
	placeholders := map[string]string{}
	for _, name := range box.KeyNames() {
		if value := backend.Getenv(box.Env, name); apikey.IsPlaceholder(value) {
			placeholders[name] = value
		}
	}
	next.Keys = slices.DeleteFunc(slices.Clone(next.Keys), func(key squid.Key) bool { return placeholders[key.Name] == "" })
	for _, key := range next.Keys {
		if key.Value == "" {
			return Applied{Err: fmt.Errorf("it needs another proxy, and that needs the key %s, which is not set here", key.Name)}
		}
	}
	result := Applied{Notes: describe(old.Settings, next.Settings, change.Want.Settings, box.KeyNames())}

	// The new proxy is started first, so that the sandbox is cut off only for a moment.
	proxy, err := next.ensureProxy(ctx, s.api)
	if err != nil || proxy.ID == old.ID {
		result.Err = err
		return result
	}
	if served && box.Running() {
		// Otherwise its programs would wait for a minute on connections that lead nowhere.
		err = old.closeConnections(ctx, s.api, []string{n.SandboxAddress().String()})
	}
	if err == nil {
		err = s.detachProxy(ctx, n)
	}
	if err == nil {
		n.placeholders = placeholders
		err = next.attachProxy(ctx, s.api, &n)
	}
	if err == nil && n.authority != "" {
		err = trustAnother(ctx, s.api, box.ID, n.authority)
		result.Notes = append(result.Notes, "A program that was already running may not trust the new proxy, so start the agent again in")
	}
	result.Err = err
	return result
}
