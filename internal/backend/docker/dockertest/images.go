package dockertest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Image describes an image for AddImage. Every field is optional.
type Image struct {
	ID string
	// Tags are taken from any image that has them now. A tag without a version gets ":latest".
	Tags    []string
	Digests []string
	// Parent is the ID of the image that this one was committed or built from on the classic store.
	Parent string
	// Created is now by default.
	Created time.Time
	Size    int64
	// Layers are the digests in RootFS. By default the image has one layer of its own.
	Layers []string
	// History has the newest entry first.
	History []image.HistoryResponseItem

	// The image's containers inherit the remaining fields.
	Labels          map[string]string
	Env             []string
	User            string
	WorkingDir      string
	Entrypoint, Cmd []string
	Files           Files
}

// AddImage adds an image and returns its ID.
func (e *Engine) AddImage(spec Image) string {
	defer e.lock()()
	return e.addImage(spec).ID
}

func (e *Engine) addImage(spec Image) *Image {
	added := clone(spec)
	added.ID = cmp.Or(spec.ID, "sha256:"+e.newID())
	added.Created, added.Tags = orNow(spec.Created), nil
	if len(added.Layers) == 0 {
		added.Layers = []string{"sha256:" + e.newID()}
	}
	e.images = append(e.images, &added)
	for _, tag := range spec.Tags {
		e.tag(&added, tag)
	}
	return &added
}

// HasImage reports whether an image with this tag or ID exists.
func (e *Engine) HasImage(ref string) bool {
	defer e.lock()()
	_, err := e.findImage(ref)
	return err == nil
}

// ImageTags returns the tags of all images, sorted.
func (e *Engine) ImageTags() []string {
	defer e.lock()()
	var tags []string
	for _, img := range e.images {
		tags = append(tags, img.Tags...)
	}
	slices.Sort(tags)
	return tags
}

// shortTag returns a tag in the form in which the engine lists it.
func shortTag(ref string) string {
	ref = strings.TrimPrefix(strings.TrimPrefix(ref, "docker.io/"), "library/")
	if !strings.Contains(ref[strings.LastIndex(ref, "/")+1:], ":") {
		return ref + ":latest"
	}
	return ref
}

func (e *Engine) findImage(ref string) (*Image, error) {
	for _, img := range e.images {
		if img.ID == ref || slices.Contains(img.Tags, shortTag(ref)) || slices.Contains(img.Digests, ref) {
			return img, nil
		}
	}
	prefix := strings.TrimPrefix(ref, "sha256:")
	for _, img := range e.images {
		if len(prefix) >= 4 && strings.HasPrefix(img.ID, "sha256:"+prefix) {
			return img, nil
		}
	}
	return nil, NotFound("No such image: " + ref)
}

func (e *Engine) tag(img *Image, ref string) {
	tag := shortTag(ref)
	e.untag(tag)
	img.Tags = append(img.Tags, tag)
	e.emit(events.ImageEventType, events.ActionTag, img.ID, map[string]string{"name": tag})
}

func (e *Engine) untag(tag string) {
	for _, img := range e.images {
		img.Tags = slices.DeleteFunc(img.Tags, func(other string) bool { return other == tag })
	}
}

func (e *Engine) hasChildren(img *Image) bool {
	return slices.ContainsFunc(e.images, func(other *Image) bool { return other.Parent == img.ID })
}

// onImage is request for a method that takes an image.
func onImage[R any](ctx context.Context, e *Engine, method, ref string, body func(*Image) (R, error)) (R, error) {
	return request(ctx, e, method, ref, func() (none R, _ error) {
		img, err := e.findImage(ref)
		if err != nil {
			return none, err
		}
		return body(img)
	})
}

// ImageList implements client.APIClient.
func (e *Engine) ImageList(ctx context.Context, options client.ImageListOptions) (client.ImageListResult, error) {
	return request(ctx, e, "ImageList", "", func() (list client.ImageListResult, _ error) {
		for _, img := range slices.Backward(e.images) {
			intermediate := len(img.Tags) == 0 && e.hasChildren(img)
			if intermediate && !options.All || !matches(options.Filters, img.Labels, nil) {
				continue
			}
			list.Items = append(list.Items, image.Summary{
				ID: img.ID, ParentID: img.Parent, RepoTags: img.Tags, RepoDigests: img.Digests, Labels: img.Labels,
				Created: img.Created.Unix(), Size: img.Size, SharedSize: -1, Containers: -1,
			})
		}
		return clone(list), nil
	})
}

// ImageInspect implements client.APIClient.
func (e *Engine) ImageInspect(
	ctx context.Context, ref string, _ ...client.ImageInspectOption,
) (client.ImageInspectResult, error) {
	return onImage(ctx, e, "ImageInspect", ref, func(img *Image) (client.ImageInspectResult, error) {
		details := image.InspectResponse{
			ID: img.ID, RepoTags: img.Tags, RepoDigests: img.Digests, Created: formatTime(img.Created), Size: img.Size,
			Os: "linux", Architecture: "amd64", RootFS: image.RootFS{Type: "layers", Layers: img.Layers},
		}
		details.Config = newOf(details.Config)
		details.Config.ImageConfig = ocispec.ImageConfig{
			Labels: img.Labels, Env: img.Env, User: img.User, WorkingDir: img.WorkingDir,
			Entrypoint: img.Entrypoint, Cmd: img.Cmd,
		}
		return client.ImageInspectResult{InspectResponse: clone(details)}, nil
	})
}

// newOf allocates a value without naming its type, whose module would otherwise become a direct dependency.
func newOf[T any](*T) *T { return new(T) }

// ImageHistory implements client.APIClient.
func (e *Engine) ImageHistory(
	ctx context.Context, ref string, _ ...client.ImageHistoryOption,
) (client.ImageHistoryResult, error) {
	return onImage(ctx, e, "ImageHistory", ref, func(img *Image) (client.ImageHistoryResult, error) {
		return client.ImageHistoryResult{Items: clone(img.History)}, nil
	})
}

// ImageTag implements client.APIClient. The target that a hook sees is the source image.
func (e *Engine) ImageTag(ctx context.Context, options client.ImageTagOptions) (client.ImageTagResult, error) {
	return onImage(ctx, e, "ImageTag", options.Source, func(img *Image) (client.ImageTagResult, error) {
		e.tag(img, options.Target)
		return client.ImageTagResult{}, nil
	})
}

// ImagePull always fails, because the engine has no registry.
func (e *Engine) ImagePull(ctx context.Context, ref string, _ client.ImagePullOptions) (client.ImagePullResponse, error) {
	return request(ctx, e, "ImagePull", ref, func() (client.ImagePullResponse, error) {
		return nil, NotFound("pull access denied for " + ref + ", repository does not exist")
	})
}

// ImageRemove implements client.APIClient. As on a real engine, a tag can be removed while a container uses
// the image, as long as the image has another tag.
func (e *Engine) ImageRemove(
	ctx context.Context, ref string, options client.ImageRemoveOptions,
) (client.ImageRemoveResult, error) {
	return onImage(ctx, e, "ImageRemove", ref, func(img *Image) (result client.ImageRemoveResult, _ error) {
		tag := shortTag(ref)
		byTag := slices.Contains(img.Tags, tag)
		if byTag && (len(img.Tags) > 1 || e.hasChildren(img) && e.checkUnused(img, options.Force) == nil) {
			e.untag(tag)
			result.Items = []image.DeleteResponse{{Untagged: tag}}
			return result, nil
		}
		if err := e.checkUnused(img, options.Force); err != nil {
			return result, err
		}
		if e.hasChildren(img) {
			return result, imageConflict(img, "cannot be forced", "image has dependent child images")
		}
		if repositories(img) > 1 && !options.Force {
			return result, imageConflict(img, "must be forced", "image is referenced in multiple repositories")
		}
		for _, tag := range img.Tags {
			result.Items = append(result.Items, image.DeleteResponse{Untagged: tag})
		}
		result.Items = append(result.Items, image.DeleteResponse{Deleted: img.ID})
		e.images = slices.DeleteFunc(e.images, func(other *Image) bool { return other == img })
		e.emit(events.ImageEventType, events.ActionDelete, img.ID, nil)
		return result, nil
	})
}

func (e *Engine) checkUnused(img *Image, force bool) error {
	for _, c := range e.containers {
		switch {
		case c.Image != img.ID:
		case c.State.Running:
			return imageConflict(img, "cannot be forced", "image is being used by running container "+c.ID[:12])
		case !force:
			return imageConflict(img, "must be forced", "image is being used by stopped container "+c.ID[:12])
		}
	}
	return nil
}

func repositories(img *Image) int {
	names := map[string]bool{}
	for _, tag := range img.Tags {
		names[tag[:strings.LastIndex(tag, ":")]] = true
	}
	return len(names)
}

func imageConflict(img *Image, force, reason string) error {
	id := strings.TrimPrefix(img.ID, "sha256:")
	return refuse(errdefs.ErrConflict, "conflict: unable to delete %.12s (%s) - %s", id, force, reason)
}

func (e *Engine) commit(c *containerRecord, parent *Image, options client.ContainerCommitOptions) *Image {
	config := clone(c.Config)
	if options.Config != nil {
		maps.Copy(config.Labels, options.Config.Labels)
	}
	entry := image.HistoryResponseItem{Comment: options.Comment, Created: time.Now().Unix()}
	spec := Image{
		Parent: parent.ID, Size: parent.Size, Files: c.files,
		Layers:  append(slices.Clone(parent.Layers), "sha256:"+e.newID()),
		History: append([]image.HistoryResponseItem{entry}, parent.History...),
		Labels:  config.Labels, Env: config.Env, User: config.User, WorkingDir: config.WorkingDir,
		Entrypoint: config.Entrypoint, Cmd: config.Cmd,
	}
	if options.Reference != "" {
		spec.Tags = []string{options.Reference}
	}
	return e.addImage(spec)
}
