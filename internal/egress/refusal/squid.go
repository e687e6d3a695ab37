package refusal

import (
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// SquidFormat is the logformat that ParseSquid reads. The # makes Squid escape the fields that the client chose.
const SquidFormat = `%Ss %>a %#>rd %>rP %#{User-Agent}>h`

// Request is one request that Squid refused.
type Request struct {
	At      time.Time
	Client  netip.Addr
	Program string
	Host    string
	Port    int
}

// ParseSquid reads a line of the proxy's log, which must start with the engine's timestamp.
func ParseSquid(line string) (Request, bool) {
	fields := strings.Fields(line)
	if len(fields) < 6 || !strings.HasPrefix(fields[1], "TCP_DENIED") {
		return Request{}, false
	}
	at, timeErr := time.Parse(time.RFC3339Nano, fields[0])
	client, addressErr := netip.ParseAddr(fields[2])
	port, _ := strconv.ParseUint(fields[4], 10, 16)
	agent := unescape(fields[5])
	// Most programs start their User-Agent with their own name.
	program := agent[:strings.IndexAny(agent+" ", "/ ")]
	host := strings.ToLower(strings.Trim(unescape(fields[3]), "[]"))
	request := Request{At: at, Client: client, Program: strings.TrimPrefix(program, "-"), Host: host, Port: int(port)}
	return request, timeErr == nil && addressErr == nil
}

func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}
