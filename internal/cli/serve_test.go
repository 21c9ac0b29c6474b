package cli_test

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/rgat/rgat/internal/testkit"
)

func TestServeTakesItsTokenFromTheEnvironmentAndEndsCleanlyOnASignal(t *testing.T) {
	inScratchFolder(t)
	requireStatus(t, 0, "train"+miniFlags+"--epochs 1 --out_dir run")
	p := startRgat(t, "export RGAT_SERVE_TOKEN=secret", "serve run --listen 127.0.0.1:0")
	url, isReady := "", false
	for !isReady {
		url, isReady = strings.CutPrefix(strings.TrimSpace(testkit.Must(p.messages.ReadString('\n'))), "Listening on ")
	}
	for token, want := range map[string]int{"secret": http.StatusOK, "other": http.StatusUnauthorized} {
		request := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/predict", strings.NewReader(`{"ids": [3]}`)))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		testkit.Check(t, err)
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("the token %q gets %s, want %d", token, response.Status, want)
		}
	}
	testkit.Check(t, p.Process.Signal(syscall.SIGTERM))
	p.requireEnd(t, 0, "Stopped.")
}
