package connect

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	control "github.com/moby/buildkit/api/services/control"
	"github.com/moby/moby/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// idleBuildKit answers only the request for its workers.
type idleBuildKit struct {
	control.UnimplementedControlServer
}

func (idleBuildKit) ListWorkers(context.Context, *control.ListWorkersRequest) (*control.ListWorkersResponse, error) {
	return &control.ListWorkersResponse{}, nil
}

func newBuildKit(t *testing.T) *grpc.Server {
	server := grpc.NewServer()
	control.RegisterControlServer(server, idleBuildKit{})
	t.Cleanup(server.Stop)
	return server
}

// engineWithBuildKit connects the path /grpc to a BuildKit in memory, and refuses any other.
type engineWithBuildKit struct {
	client.APIClient

	buildKit *bufconn.Listener
}

func (e engineWithBuildKit) DialHijack(ctx context.Context, path, _ string, _ map[string][]string) (net.Conn, error) {
	if path != "/grpc" {
		return nil, &os.PathError{Op: "hijack", Path: path, Err: os.ErrNotExist}
	}
	return e.buildKit.DialContext(ctx)
}

func TestTheEnginesBuildKitIsReachedThroughItsAPI(t *testing.T) {
	server, listener := newBuildKit(t), bufconn.Listen(1<<16)
	go func() { _ = server.Serve(listener) }()
	c, err := Engine(t.Context(), engineWithBuildKit{buildKit: listener})
	assert.NilError(t, err)
	defer c.Close()

	_, err = c.ListWorkers(t.Context())
	assert.NilError(t, err)
}

// serveWithTLS starts a BuildKit that demands a client certificate, and returns settings that it accepts.
func serveWithTLS(t *testing.T) Builder {
	server := httptest.NewUnstartedServer(newBuildKit(t))
	server.EnableHTTP2, server.TLS = true, &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)

	write := func(kind string, content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		assert.NilError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
		return path
	}
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	assert.NilError(t, err)
	// The server's self-signed certificate serves as the CA and as the client's certificate too.
	certificate := write("CERTIFICATE", server.Certificate().Raw)
	return Builder{
		Address: "tcp://" + server.Listener.Addr().String(), CA: certificate, Cert: certificate, Key: write("PRIVATE KEY", key),
	}
}

func TestARemoteBuilderIsCheckedWithTLS(t *testing.T) {
	valid := serveWithTLS(t)
	c, err := valid.Connect(t.Context())
	assert.NilError(t, err)
	assert.NilError(t, c.Close())

	for name, change := range map[string]func(*Builder){
		"another server name":   func(b *Builder) { b.ServerName = "other.invalid" },
		"the system's CAs":      func(b *Builder) { b.CA = "" },
		"no client certificate": func(b *Builder) { b.Cert, b.Key = "", "" },
		"no TLS":                func(b *Builder) { *b = Builder{Address: b.Address} },
	} {
		invalid := valid
		change(&invalid)
		_, err := invalid.Connect(t.Context())
		assert.Check(t, is.ErrorContains(err, "the builder at "+valid.Address+" does not answer"), name)
	}
}
