package dockertest

import (
	"context"
	"net"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/build"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/api/types/volume"
	"github.com/moby/moby/client"
)

const apiVersion = "1.51"

func defaultInfo() system.Info {
	return system.Info{
		ID: "dockertest", Name: "dockertest", ServerVersion: "28.5.2", KernelVersion: "6.1.0-dockertest",
		OSType: "linux", OperatingSystem: "Debian GNU/Linux 12 (bookworm)", Architecture: "x86_64",
		NCPU: 4, MemTotal: 8 << 30, Driver: "overlay2", DockerRootDir: "/var/lib/docker",
		CgroupDriver: "systemd", CgroupVersion: "2", LoggingDriver: "json-file", DefaultRuntime: "runc",
		MemoryLimit: true, SwapLimit: true, CPUCfsPeriod: true, CPUCfsQuota: true, CPUShares: true, PidsLimit: true,
		IPv4Forwarding:  true,
		SecurityOptions: []string{"name=seccomp,profile=builtin", "name=cgroupns"},
	}
}

// ChangeInfo changes what the engine says about itself, such as its CPUs, memory or cgroup version.
func (e *Engine) ChangeInfo(change func(*system.Info)) {
	defer e.lock()()
	change(&e.info)
}

// UseContainerdStore makes the engine report the containerd image store.
func (e *Engine) UseContainerdStore() {
	e.ChangeInfo(func(info *system.Info) {
		info.Driver = "overlayfs"
		info.DriverStatus = [][2]string{{"driver-type", "io.containerd.snapshotter.v1"}}
	})
}

// ActAsPodman makes the engine call itself Podman, and make a bridge when it is asked for a config-only network.
func (e *Engine) ActAsPodman() {
	defer e.lock()()
	e.podman, e.info.ServerVersion = true, "4.3.1"
}

// SetBuildCache sets the size of the build cache in bytes.
func (e *Engine) SetBuildCache(size int64) {
	defer e.lock()()
	e.buildCache = size
}

// DaemonHost is not a unix socket, so that no code takes the engine for one on this machine.
func (*Engine) DaemonHost() string { return "tcp://dockertest.invalid:2375" }

// ClientVersion implements client.APIClient.
func (*Engine) ClientVersion() string { return apiVersion }

// Close implements client.APIClient.
func (*Engine) Close() error { return nil }

// DialHijack always fails, because the engine has no BuildKit.
func (e *Engine) DialHijack(ctx context.Context, url, _ string, _ map[string][]string) (net.Conn, error) {
	return request(ctx, e, "DialHijack", url, func() (net.Conn, error) {
		return nil, refuse(errdefs.ErrNotImplemented, "this engine has no BuildKit")
	})
}

// Ping implements client.APIClient.
func (e *Engine) Ping(ctx context.Context, _ client.PingOptions) (client.PingResult, error) {
	return request(ctx, e, "Ping", "", func() (client.PingResult, error) {
		return client.PingResult{APIVersion: apiVersion, OSType: e.info.OSType, BuilderVersion: build.BuilderBuildKit}, nil
	})
}

// Info implements client.APIClient. The engine's clock is time.Now, unless ChangeInfo has set SystemTime.
func (e *Engine) Info(ctx context.Context, _ client.InfoOptions) (client.SystemInfoResult, error) {
	return request(ctx, e, "Info", "", func() (client.SystemInfoResult, error) {
		info := clone(e.info)
		info.Containers, info.Images = len(e.containers), len(e.images)
		if info.SystemTime == "" {
			info.SystemTime = formatTime(time.Now())
		}
		return client.SystemInfoResult{Info: info}, nil
	})
}

// ServerVersion implements client.APIClient.
func (e *Engine) ServerVersion(ctx context.Context, _ client.ServerVersionOptions) (client.ServerVersionResult, error) {
	return request(ctx, e, "ServerVersion", "", func() (client.ServerVersionResult, error) {
		components := []system.ComponentVersion{{Name: "Engine", Version: e.info.ServerVersion}}
		if e.podman {
			components = append([]system.ComponentVersion{{Name: "Podman Engine", Version: e.info.ServerVersion}}, components...)
		}
		return client.ServerVersionResult{
			Version: e.info.ServerVersion, APIVersion: apiVersion, Os: e.info.OSType, Arch: "amd64",
			Components: components,
		}, nil
	})
}

// BuildCachePrune empties the build cache, whatever the options.
func (e *Engine) BuildCachePrune(
	ctx context.Context, _ client.BuildCachePruneOptions,
) (client.BuildCachePruneResult, error) {
	return request(ctx, e, "BuildCachePrune", "", func() (client.BuildCachePruneResult, error) {
		report := build.CachePruneReport{SpaceReclaimed: uint64(max(e.buildCache, 0))}
		e.buildCache = 0
		return client.BuildCachePruneResult{Report: report}, nil
	})
}

// DiskUsage reports the volumes and the size of the build cache, whatever the options.
func (e *Engine) DiskUsage(ctx context.Context, _ client.DiskUsageOptions) (client.DiskUsageResult, error) {
	return request(ctx, e, "DiskUsage", "", func() (client.DiskUsageResult, error) {
		var usage client.DiskUsageResult
		usage.BuildCache.TotalSize = e.buildCache
		for _, v := range e.volumes {
			item := v.describe()
			item.UsageData = &volume.UsageData{Size: v.Size, RefCount: int64(len(e.volumeUsers(v.Name)))}
			usage.Volumes.Items = append(usage.Volumes.Items, item)
			usage.Volumes.TotalCount++
			usage.Volumes.TotalSize += v.Size
		}
		return usage, nil
	})
}
