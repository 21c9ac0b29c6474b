package cli

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rgat/rgat/dist"
	"github.com/rgat/rgat/internal/mlperf/reference"
	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/train"
)

// sectionNote is the annotation that holds a flag's heading in the help.
const sectionNote = "section"

const referenceSection = "The Python reference's flags"

// addOptionFlags makes a flag of each field that a command takes, with the field's value as its default. So a setting is
// declared once for Go, the command line and config files. The options are a pointer to train.Options, or to a struct
// that embeds the one that shared points to.
func addOptionFlags(cmd *cobra.Command, command string, options any, shared *train.Options) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.String("config", "", "a YAML file of settings, with the flags' names as keys; flags override it")
	section := ""
	for field := range settings.Fields(options) {
		_, isShared := settings.Lookup(shared, field.Name)
		section = cmp.Or(field.Tag.Get("section"), section)
		switch {
		case !isShared && (field.Tag.Get("for") == "" || field.IsFor(command)):
			flags.AddFlag(flagOf(field, field.Set))
		case isShared && field.IsFor(command):
			flag := flagOf(field, func(text string) error { return cmp.Or(field.Set(text), shared.Set(field.Name, text)) })
			flag.Annotations = map[string][]string{sectionNote: {section}}
			flags.AddFlag(flag)
		}
	}
}

// addLaunchFlags gives a command that trains nothing the flags with which train's nodes meet.
func addLaunchFlags(cmd *cobra.Command, launch *dist.Launch) {
	launch.RPCTimeout = settings.Defaults().RPCTimeout
	for field := range settings.Fields(launch) {
		asInTrain, _ := settings.Lookup(train.Options{}, field.Name)
		field.Tag = asInTrain.Tag
		cmd.Flags().AddFlag(flagOf(field, field.Set))
	}
}

func flagOf(field settings.Field, set func(string) error) *pflag.Flag {
	kind := field.Value.Kind()
	if kind == reflect.Pointer {
		kind = field.Value.Type().Elem().Kind()
	}
	name := map[reflect.Kind]string{reflect.Int64: "int", reflect.Float64: "float", reflect.Slice: "list"}[kind]
	if kind == reflect.Bool && (field.Value.Kind() == reflect.Pointer || field.Tag.Get("flag") == "0|1") {
		name = "0|1"
	}
	flag := newFlag(field.Name, cmp.Or(name, kind.String()), field.Tag.Get("help"), field.String, set)
	if !field.Value.IsZero() {
		flag.Usage, _, _ = strings.Cut(flag.Usage, " (default ") // that is what a zero stands for
	}
	return flag
}

func newFlag(name, kind, help string, get func() string, set func(string) error) *pflag.Flag {
	flag := &pflag.Flag{Name: name, Usage: help, Value: funcValue{kind, get, set}, DefValue: get()}
	if kind == "bool" {
		flag.NoOptDefVal = "true"
	}
	return flag
}

// funcValue is a flag's value behind two functions.
type funcValue struct {
	kind string
	get  func() string
	set  func(text string) error
}

func (v funcValue) Type() string          { return v.kind }
func (v funcValue) String() string        { return v.get() }
func (v funcValue) Set(text string) error { return v.set(text) }

// referenceFlags lists the Python reference's flags that a command takes.
func referenceFlags(cmd *cobra.Command) []reference.Flag {
	return reference.Flags(strings.TrimPrefix(cmd.CommandPath(), "rgat "), func(own string) bool { return cmd.Flags().Lookup(own) != nil })
}

// addReferenceFlags only collects their values, which resolveFlags translates.
func addReferenceFlags(cmd *cobra.Command) {
	for _, theirs := range referenceFlags(cmd) {
		var text string
		flag := newFlag(theirs.Name, theirs.Kind, theirs.Help, func() string { return text }, func(value string) error {
			text = value
			return nil
		})
		flag.Annotations = map[string][]string{sectionNote: {referenceSection}}
		if own := cmd.Flags().Lookup(theirs.Means); theirs.Name == "dataset" { // it is the plain name, so it gets the help
			flag.Usage, own.Usage = own.Usage, "the reference's spelling of --dataset"
			flag.Annotations, own.Annotations = own.Annotations, flag.Annotations
			flag.DefValue = own.DefValue
		}
		cmd.Flags().AddFlag(flag)
	}
}
