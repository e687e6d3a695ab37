package refusal

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func readOpenShell(log string) []Refusal {
	counter := NewOpenShell()
	lines := Lines(counter.Add)
	_, _ = lines.Write([]byte(log))
	_ = lines.Close()
	return counter.List("")
}

func TestOpenShellLog(t *testing.T) {
	log, err := os.ReadFile("testdata/openshell.log")
	assert.NilError(t, err)
	for _, newline := range []string{"\n", "\r\n"} {
		var got []string
		for _, r := range readOpenShell(strings.ReplaceAll(string(log), "\n", newline)) {
			assert.Assert(t, r.LastAt.Year() == 2026, r)
			got = append(got, fmt.Sprint(r.Count, " ", r.Program, " ", r.Host, ":", r.Port, " ", r.Reason[max(len(r.Reason)-20, 0):]))
		}
		assert.DeepEqual(t, got, []string{
			"2 /usr/bin/curl cdn.example.com:443 nt_tcp_policy_denied",
			"1 /usr/local/bin/python3.13 203.0.113.7:8443 nt_tcp_policy_denied",
			"1  api.example.com:443  permitted by policy",
			"1 /usr/bin/wget api.example.com:443 usr/local/bin/node])",
			"1 /usr/bin/git git.example.org:443 llowed by any policy",
			"1 /usr/bin/curl mirror.example.net:80 llowed by any policy",
			"1  stats.example.net:0 olicy_dns_ineligible",
			"1 /usr/bin/curl www.example.com:443 no policy allows it",
		})
	}
}

func TestAMillionHostsTakeBoundedMemory(t *testing.T) {
	tally := Tally{}
	for i := range 1_000_000 {
		tally.Add(Refusal{Host: fmt.Sprint("host", i), Count: 1})
	}
	again := NewTally(tally.List(""))
	assert.Assert(t, len(again) <= maxKinds+1)
	total := 0
	for _, r := range again {
		total += r.Count
	}
	assert.Equal(t, total, 1_000_000)
}

func FuzzOpenShell(f *testing.F) {
	f.Add("[1.000] OCSF NET:OPEN [MED] DENIED /bin/x(1) -> [2001:db8::1]:443 [reason:a] -> b]")
	f.Fuzz(func(t *testing.T, log string) {
		for _, r := range readOpenShell(log) {
			assert.Assert(t, r.Host != "" && len(r.Host) <= maxFieldBytes && r.Count > 0 && r.Port >= 0 && r.Port < 1<<16)
		}
	})
}

func FuzzSquid(f *testing.F) {
	f.Add("2026-01-01T00:00:00.5Z TCP_DENIED 10.213.0.2 example.com 443 curl/8%20x")
	f.Fuzz(func(t *testing.T, line string) {
		request, ok := ParseSquid(line)
		assert.Assert(t, !ok || request.Client.IsValid() && request.Port >= 0 && request.Port < 1<<16)
	})
}
