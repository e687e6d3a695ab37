package images

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	buildkit "github.com/moby/buildkit/client"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// addTags gives each image its references. A bare tag is for every image, and a full reference for the one that is named.
func (b *builder) addTags(names []string) error {
	for _, t := range b.targets {
		t.tags = []string{t.reference}
		for _, tag := range b.options.Tags {
			switch full := strings.ContainsAny(tag, ":/"); {
			case !full:
				tag = t.Repository + ":" + Tag(tag)
			case len(names) > 1:
				return fmt.Errorf("--tag %s is a whole reference, which suits one image: name that image, or give only the tag", tag)
			case t.Name != names[0]:
				continue
			}
			named, err := reference.ParseNormalizedNamed(tag)
			if _, hasDigest := named.(reference.Digested); err != nil || hasDigest {
				return fmt.Errorf("--tag %s is not a tag, or a repository with one", tag)
			}
			if tag = reference.FamiliarString(reference.TagNameOnly(named)); !slices.Contains(t.tags, tag) {
				t.tags = append(t.tags, tag)
			}
		}
	}
	return nil
}

// checkEngine refuses at once what the engine would fail on only after the whole build.
func (b *builder) checkEngine(ctx context.Context) error {
	if b.remote() && b.options.Push {
		return nil
	}
	exportsCache := !b.remote() && slices.ContainsFunc(b.options.CacheTo, func(c buildkit.CacheOptionsEntry) bool { return c.Type != "inline" })
	ping, err := engine.Call(ctx, b.api.Ping, client.PingOptions{})
	if err != nil {
		return err
	}
	for _, t := range b.targets {
		// Its frontend would ignore them, and look in a registry for images with their names.
		if len(t.Contexts) > 0 && !b.remote() && versions.LessThan(ping.APIVersion, "1.42") && !t.file.NamesItsFrontend() {
			return fmt.Errorf(`image %s: named contexts need Docker Engine 23, or "# syntax=docker/dockerfile:1" as the Dockerfile's first line`, t.Name)
		}
	}
	attests := len(b.options.attestations()) > 0
	readsLayout := !b.remote() && slices.ContainsFunc(b.targets, func(t *target) bool { return len(t.layouts()) > 0 })
	if !exportsCache && !attests && !readsLayout && len(b.options.Platforms) < 2 {
		return nil
	}
	host, err := engine.ReadHost(ctx, b.api)
	switch {
	case err != nil, host.ContainerdStore():
		return err
	case readsLayout:
		return errors.New("the engine's classic image store cannot read an oci-layout:// context: turn on the containerd image store, or give --builder")
	case attests:
		return errors.New("the engine's classic image store cannot hold an SBOM or provenance: turn on the containerd image store, or give --builder with --push")
	case exportsCache:
		return errors.New("the engine's classic image store exports only an inline cache: use --cache-to type=inline, turn on the containerd image store, or give --builder")
	}
	return errors.New("the engine's classic image store holds one platform of an image: turn on the containerd image store, or give --builder with --push")
}

// checkRequires looks into the result before it is exported, so it needs neither a shell nor the image's platform.
func checkRequires(ctx context.Context, t *target, result *gateway.Result) error {
	all, err := variantsOf(result)
	if err != nil || len(t.Requires) == 0 {
		return err
	}
	for _, v := range all {
		var image ocispec.Image
		if err := json.Unmarshal(v.config, &image); err != nil {
			return err
		}
		if v.files != nil {
			// A step that fails must be reported as that, and not as a missing program.
			if _, err := v.files.StatFile(ctx, gateway.StatRequest{Path: "/"}); err != nil {
				return err
			}
		}
		missing := slices.DeleteFunc(slices.Clone(t.Requires), func(program string) bool {
			return v.files != nil && slices.ContainsFunc(engine.Candidates(image.Config.Env, program), func(path string) bool {
				stat, err := v.files.StatFile(ctx, gateway.StatRequest{Path: path})
				return err == nil && fs.FileMode(stat.Mode).IsRegular() && stat.Mode&0o111 != 0
			})
		})
		if len(missing) > 0 {
			return fmt.Errorf("it lacks %s, which it requires, so it is not pushed", strings.Join(missing, ", "))
		}
	}
	return nil
}

// push sends a tag from the engine, as a step of the build's progress. It returns the digest.
func (b *builder) push(ctx context.Context, ref string) (pushed string, err error) {
	step := buildkit.Vertex{Digest: digest.FromString("push " + ref), Name: "pushing " + ref, Started: new(time.Now())}
	b.report(&buildkit.SolveStatus{Vertexes: []*buildkit.Vertex{new(step)}})
	defer func() {
		if step.Completed = new(time.Now()); err != nil {
			step.Error, err = err.Error(), fmt.Errorf("pushing %s: %w", ref, err)
		}
		b.report(&buildkit.SolveStatus{Vertexes: []*buildkit.Vertex{&step}})
	}()
	var options client.ImagePushOptions
	if b.options.RegistryAuth != nil {
		if options.RegistryAuth, err = b.options.RegistryAuth(ref); err != nil {
			return "", err
		}
	}
	// Some engines take a missing header for a broken request. This one is an empty JSON object.
	options.RegistryAuth = cmp.Or(options.RegistryAuth, "e30=")
	ctx, stream := engine.NewStream(ctx)
	defer func() { err = stream.End(err) }()
	response, err := b.api.ImagePush(ctx, ref, options)
	if err != nil {
		return "", err
	}
	defer response.Close()
	for message, err := range response.JSONMessages(ctx) {
		if err != nil {
			return "", err
		}
		if stream.Alive(); message.Error != nil {
			return "", message.Error
		}
		if _, rest, final := strings.Cut(message.Status, ": digest: "); final {
			pushed, _, _ = strings.Cut(rest, " ")
		} else if p := message.Progress; p != nil && p.Total > 0 {
			b.report(&buildkit.SolveStatus{Statuses: []*buildkit.VertexStatus{{
				ID: message.ID, Vertex: step.Digest, Current: p.Current, Total: p.Total, Started: step.Started, Timestamp: time.Now(),
			}}})
		}
	}
	if pushed == "" {
		return "", cmp.Or(context.Cause(ctx), errors.New("the engine's answer ended before the push did"))
	}
	return pushed, nil
}
