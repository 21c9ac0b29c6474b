// Package cli owns the command line: flags, config files, signals and exit statuses.
// Each command only fills an options struct and calls one function.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/rgat/rgat/internal/base/interrupt"
	"github.com/rgat/rgat/internal/base/logging"
	"github.com/rgat/rgat/internal/base/mapfault"
	"github.com/rgat/rgat/internal/base/parallel"
	"github.com/rgat/rgat/internal/base/simd"
	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/base/version"
	"github.com/rgat/rgat/internal/train/settings"
)

// commands lists the constructors of the subcommands, as the help shows them.
var commands = []struct {
	heading      string
	constructors []func() *cobra.Command
}{
	{"Train", []func() *cobra.Command{newDemo, newTrain, newEvaluate, newExplain, newPredict, newServe, newExport, newInfer, newReport, newSubmission}},
	{"Get and prepare a graph", []func() *cobra.Command{
		newDownload, newImport, newGenerate, newSplitSeeds, newVerify, newCompressGraph, newPartition, newBuildPartitionFeature, newSample,
	}},
	{"Check a machine", []func() *cobra.Command{newPlan, newDoctor, newBench}},
}

func init() { cobra.EnableCommandSorting = false }

// errShortfall ends a command that has written and printed all its results, but has missed what was asked of it.
var errShortfall = errors.New("the result falls short")

// Main runs one command and returns its exit status.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, stop := cancelOnSignal()
	defer stop()

	root := newRoot()
	root.SetArgs(args)
	results := &checkedOutput{Writer: stdout}
	root.SetOut(results)
	root.SetErr(stderr)
	root.log = logging.To(stderr)
	if asksForJSON(args) {
		root.log = logging.JSON(stderr)
		root.SetErr(root.log)
	}
	var rewritten atomic.Value // any command fails if its input changed under it
	mapfault.OnRewritten(func(err error) { rewritten.Store(err) })
	cmd, err := root.ExecuteContextC(ctx)
	changed, _ := rewritten.Load().(error)
	err = errors.Join(cmp.Or(err, changed, results.err), root.profiles.finish())

	received := interrupt.Of(context.Cause(ctx))
	onlyInterrupted := received != 0 && (errors.Is(err, context.Canceled) || errors.Is(err, received))
	readerLeft := errors.Is(results.err, syscall.EPIPE) && errors.Is(err, syscall.EPIPE)
	if err != nil && !onlyInterrupted && !readerLeft && !errors.Is(err, errShortfall) {
		root.log.Errorf("%s: %v", cmd.CommandPath(), err)
	}
	switch {
	case err == nil && cmd.Annotations[endsBySignal] != "":
		return 0
	case received != 0:
		root.log.Errorf("%s: %v", cmd.CommandPath(), received)
		return 128 + int(received)
	case interrupt.Of(err) != 0: // on another node
		return 128 + int(interrupt.Of(err))
	case err == nil:
		return 0
	case errors.Is(err, errShortfall):
		return 3
	case readerLeft:
		return 128 + int(syscall.SIGPIPE)
	case !root.started || usage.Is(err):
		root.log.Infof("See '%s --help'.", cmd.CommandPath())
		return 2
	default:
		return 1
	}
}

// asksForJSON reads --log_format ahead of the other flags, so that an error in those is JSON too.
func asksForJSON(args []string) bool {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetNormalizeFunc(withUnderscores)
	flags.SetOutput(io.Discard)
	format := flags.String("log_format", "", "")
	return flags.Parse(args) == nil && settings.OneOf("log_format", format, "json") == nil
}

func withUnderscores(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	return pflag.NormalizedName(strings.ReplaceAll(name, "-", "_"))
}

// checkedOutput keeps a result that could not be written from passing for a success.
type checkedOutput struct {
	io.Writer
	err error
}

func (o *checkedOutput) Write(p []byte) (int, error) {
	n, err := o.Writer.Write(p)
	o.err = cmp.Or(o.err, err)
	return n, err
}

func isTerminal(w io.Writer) bool {
	if checked, ok := w.(*checkedOutput); ok {
		w = checked.Writer
	}
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// rootCommand is the whole command line, for one call.
type rootCommand struct {
	*cobra.Command
	profiles  profiler
	log       *logging.Logger
	logFormat string
	// started tells a command's errors from cobra's own, which all come before it starts.
	started bool
}

func newRoot() *rootCommand {
	root := &rootCommand{Command: &cobra.Command{
		Use:           "rgat",
		Short:         "Train graph neural networks on your own tables, or on the MLPerf graph benchmark",
		Example:       "  rgat demo\n  rgat import --src_path examples/films --dataset films\n  rgat train --dataset films",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}}
	root.SetGlobalNormalizationFunc(withUnderscores)
	root.profiles.addFlags(root.PersistentFlags())
	root.PersistentFlags().StringVar(&root.logFormat, "log_format", "text", "text, or json for one object per line on standard error")
	root.PersistentPreRunE = root.start
	for _, group := range commands {
		root.AddGroup(&cobra.Group{ID: group.heading, Title: group.heading + ":"})
		for _, newCommand := range group.constructors {
			cmd := newCommand()
			cmd.GroupID = group.heading
			root.AddCommand(cmd)
		}
	}
	addHelp(root.Command)
	finishFlags(root.Command)
	return root
}

// finishFlags adds what every command's flags have in common.
func finishFlags(cmd *cobra.Command) {
	addReferenceFlags(cmd)
	addSuggestions(cmd)
	makeIntegersDecimal(cmd)
	for _, child := range cmd.Commands() {
		finishFlags(child)
	}
}

func (r *rootCommand) start(cmd *cobra.Command, args []string) error {
	err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), settings.OneOf("log_format", &r.logFormat, "text", "json"))
	if err != nil {
		return err
	}
	if threads, err := cmd.Flags().GetInt("threads"); err == nil && threads > parallel.MaxThreads {
		return fmt.Errorf("--threads is %d; it must be from 0 to %d", threads, parallel.MaxThreads)
	}
	if simd.ErrKernels != nil {
		return simd.ErrKernels
	}
	r.started = true
	// The second look is for what the file of --config has set.
	if err := cmp.Or(refuseURLs(cmd, args), resolveFlags(cmd), refuseURLs(cmd, args)); err != nil {
		return err
	}
	return r.profiles.start()
}

// takesURL is the annotation of a flag whose value may be one.
const takesURL = "url"

func refuseURLs(cmd *cobra.Command, args []string) (err error) {
	for _, arg := range args {
		err = cmp.Or(err, usage.RefuseURL("an argument", arg))
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations[takesURL] == nil && flag.Value.Type() == "string" {
			err = cmp.Or(err, usage.RefuseURL("--"+flag.Name, flag.Value.String()))
		}
	})
	return err
}

// defaultDataPath is the default of --path, --src_path and --dst_path.
func defaultDataPath() string {
	return cmp.Or(os.Getenv("RGAT_DATA"), "datasets")
}
