package buildflag

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func inProject(path string) string { return "/shop/" + path }

func unchanged(path string) string { return path }

// checkParser takes the result for each valid value, and a part of the error for each invalid one.
func checkParser(t *testing.T, parse func(string) (string, error), valid, invalid map[string]string) {
	t.Helper()
	for written, want := range valid {
		got, err := parse(written)
		assert.Check(t, err, written)
		assert.Check(t, is.Equal(got, want), written)
	}
	for written, cause := range invalid {
		_, err := parse(written)
		assert.Check(t, is.ErrorContains(err, cause), written)
	}
}

func TestContext(t *testing.T) {
	checkParser(t, func(source string) (string, error) { return Context("assets", source, inProject) },
		map[string]string{
			" ../assets ":                     "/shop/../assets",
			"oci-layout://out:v1":             "oci-layout:///shop/out:v1",
			"docker-image://debian:12":        "docker-image://debian:12",
			"https://example.com/a.git#main":  "https://example.com/a.git#main",
			"git@example.com:shop/assets.git": "git@example.com:shop/assets.git",
		},
		map[string]string{" ": "needs a directory", "ftp://example.com/a": "cannot start with ftp://"})

	for _, name := range []string{"", "Assets", "two words"} {
		_, err := Context(name, ".", inProject)
		assert.Check(t, is.ErrorContains(err, "cannot name a context"), name)
	}
}

func TestSSH(t *testing.T) {
	parse := func(written string) (string, error) {
		id, paths, err := SSH(written, inProject)
		return strings.Join(append([]string{id}, paths...), " "), err
	}
	checkParser(t, parse,
		map[string]string{"default": "default", " work = a , b": "work /shop/a /shop/b", "id=a=b": "id /shop/a=b"},
		map[string]string{"": "ID=PATH", "=key": "ID=PATH", "~/.ssh/key": "ID=PATH", "id=": "empty path", "id=a,,b": "empty path"})
}

func TestNetwork(t *testing.T) {
	checkParser(t, Network,
		map[string]string{"default": "default", " Host ": "host", "NONE": "none"},
		map[string]string{"": "is not one of", "bridge": "is not one of"})
}

func TestExtraHost(t *testing.T) {
	const refused = "is not HOST:ADDRESS"
	checkParser(t, ExtraHost,
		map[string]string{
			"db:192.0.2.1":     "db:192.0.2.1",
			" db=192.0.2.1 ":   "db:192.0.2.1",
			"db=[2001:db8::1]": "db:2001:db8::1",
			"db:host-gateway":  "db:host-gateway",
		},
		map[string]string{"": refused, "db": refused, "db:example.com": refused, "a,b:192.0.2.1": refused, "a b:192.0.2.1": refused})
}

func TestAttestation(t *testing.T) {
	const refused = "is not true, false, or options"
	checkParser(t, Attestation,
		map[string]string{"true": "true", "1": "true", "false": "", "mode=max": "mode=max", "mode=min,a=b": "mode=min,a=b"},
		map[string]string{"": refused, "yes": refused, "max": refused, `mode="max`: refused})
}

// A parser's result is stored and may be parsed again, so it has to be valid and to mean the same.
func FuzzResultsParseToThemselves(f *testing.F) {
	for _, seed := range []string{" Host", "db=[::1]", "a:b=192.0.2.1", "mode=max", "T", " dir ", "oci-layout://a", "git@a:b"} {
		f.Add(seed)
	}
	context := func(source string) (string, error) { return Context("assets", source, unchanged) }
	f.Fuzz(func(t *testing.T, written string) {
		for _, parse := range []func(string) (string, error){Network, ExtraHost, Attestation, context} {
			result, err := parse(written)
			if err != nil || result == "" {
				assert.Equal(t, result, "")
				continue
			}
			again, err := parse(result)
			assert.NilError(t, err)
			assert.Equal(t, again, result)
		}
	})
}

func FuzzSSH(f *testing.F) {
	f.Add("default")
	f.Add(" work = a, b")
	f.Fuzz(func(t *testing.T, written string) {
		id, paths, err := SSH(written, inProject)
		if err != nil {
			return
		}
		assert.Assert(t, id != "" && !strings.ContainsAny(id, "=,/"))
		assert.Equal(t, len(paths) > 0, strings.Contains(written, "="))
		for _, path := range paths {
			assert.Assert(t, strings.HasPrefix(path, "/shop/") && path != "/shop/")
		}
	})
}
