//go:build throwaway && agents

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
)

// The mock DNS server gives every name the same address. The server there answers 404 for all names except these.
const (
	aptHost       = "apt.example.com"
	npmHost       = "npm.example.com"
	anthropicHost = "api.anthropic.com"
	openAIHost    = "api.openai.com"
	geminiHost    = "generativelanguage.googleapis.com"
)

// These variables tell the mock where its files are.
const (
	// mockFolderVariable names a folder with authority.crt, authority.key and the npm registry's "latest" folder.
	mockFolderVariable = "HARNESS_TEST_MOCK_FOLDER"
	aptFolderVariable  = "HARNESS_TEST_APT_FOLDER"
	npmFolderVariable  = "HARNESS_TEST_NPM_FOLDER"
)

func init() { helperPrograms["agent-hosts"] = serveAgentHosts }

// serveAgentHosts stands in for all the hosts that building and running an agent needs, and prints each request.
func serveAgentHosts() error {
	folder := os.Getenv(mockFolderVariable)
	hosts := http.NewServeMux()
	hosts.Handle(aptHost+"/", http.FileServer(http.Dir(os.Getenv(aptFolderVariable))))
	hosts.Handle(npmHost+"/", npmRegistry{packages: os.Getenv(npmFolderVariable), latest: filepath.Join(folder, "latest")})
	hosts.HandleFunc("POST "+anthropicHost+"/v1/messages", serveAnthropic)
	hosts.HandleFunc(openAIHost+"/v1/responses", serveOpenAI)
	hosts.HandleFunc("POST "+geminiHost+"/v1beta/models/{call}", serveGemini)
	// Claude Code offers its login only once these two have answered.
	hosts.HandleFunc(anthropicHost+"/api/hello", func(http.ResponseWriter, *http.Request) {})
	hosts.HandleFunc("platform.claude.com/v1/oauth/hello", func(http.ResponseWriter, *http.Request) {})
	logged := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println(r.Method, r.Host+r.URL.Path)
		hosts.ServeHTTP(w, r)
	})

	authority, err := tls.LoadX509KeyPair(filepath.Join(folder, "authority.crt"), filepath.Join(folder, "authority.key"))
	if err != nil {
		return err
	}
	plain, err := net.Listen("tcp", mockPublic+":80")
	if err != nil {
		return err
	}
	secure, err := tls.Listen("tcp", mockPublic+":443", &tls.Config{
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return certificateFor(authority, hello.ServerName)
		},
	})
	if err != nil {
		return err
	}
	go func() { _ = http.Serve(plain, logged) }()
	go func() { _ = http.Serve(secure, logged) }()
	return serveDNS()
}

// certificateFor makes a certificate for any host, so that the log shows what an agent wanted from it.
func certificateFor(authority tls.Certificate, host string) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	signed, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: host}, DNSNames: []string{host},
		NotBefore: authority.Leaf.NotBefore, NotAfter: authority.Leaf.NotAfter,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, authority.Leaf, key.Public(), authority.PrivateKey)
	return &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
}
