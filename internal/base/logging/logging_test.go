package logging

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestPlainLinesMarkOnlyWarnings(t *testing.T) {
	var out strings.Builder
	log := To(&out)
	log.Infof("%d%% done", 50)
	fmt.Fprintln(log, "written")
	To(log).Warning("careful")
	if want := "50% done\nwritten\nwarning: careful\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestJSONKeepsAMessageOnOneLine(t *testing.T) {
	var out strings.Builder
	To(JSON(&out).Display()).Warning("a \"b\"\nc")
	var line struct {
		Level, Msg string
		TS         float64
	}
	if err := json.Unmarshal([]byte(out.String()), &line); err != nil || strings.Count(out.String(), "\n") != 1 {
		t.Fatalf("%q: %v", out.String(), err)
	}
	if line.Level != "warn" || line.Msg != "a \"b\"\nc" || line.TS == 0 {
		t.Errorf("got %+v", line)
	}
}
