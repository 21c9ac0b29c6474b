package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rgat/rgat/internal/testkit"
)

// TestScripts runs each file in testdata/script in an empty folder. The golden graph is the default data,
// and $REPO is the checkout. Beside testscript's own commands there are "status N COMMAND..." and "copy FROM TO", for folders.
func TestScripts(t *testing.T) {
	bin := t.TempDir()
	testkit.Check(t, os.Symlink(testkit.Must(os.Executable()), filepath.Join(bin, "rgat")))
	testscript.Run(t, testscript.Params{
		Dir: testkit.Path("internal", "cli", "testdata", "script"), RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Vars = append(env.Vars, "RGAT_TEST_AS_RGAT=1", "RGAT_MIRROR=none", "RGAT_DATA="+testkit.Golden(), "REPO="+testkit.Path())
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": func(script *testscript.TestScript, _ bool, args []string) {
				if err := script.Exec(args[1], args[2:]...); fmt.Sprint(err) != "exit status "+args[0] {
					script.Fatalf("it ended with %v", err)
				}
			},
			"copy": func(script *testscript.TestScript, _ bool, args []string) {
				script.Check(os.CopyFS(script.MkAbs(args[1]), os.DirFS(script.MkAbs(args[0]))))
			},
		},
	})
}
