//go:build throwaway

package e2e

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestRunAndBuildDoNotReadWhatIsLeftOver(t *testing.T) {
	_, p := alone(t)
	p.writeDockerfile()
	left := p.inspect(p.created("left", base), "{{.Id}}")
	p.must("sandboxes", "release", left)
	watched := p.withRelayHandler(func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		if r.Method != http.MethodGet {
			engine.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		engine.ServeHTTP(answer, r)
		assert.Check(t, !strings.Contains(answer.Body.String(), left), r.URL)
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	})
	watched.build()
	watched.must("run", "true")
}
