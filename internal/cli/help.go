package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/rgat/rgat/internal/train/settings"
)

func init() { cobra.AddTemplateFunc("describeFlags", describeFlags) }

func addHelp(root *cobra.Command) {
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), "{{.LocalFlags.FlagUsages", "{{describeFlags .", 1))
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" && cmd.HasParent() {
			return fmt.Errorf("%w; the nearest is --%s", err, nearestFlag(cmd.Flags(), unknown.GetSpecifiedName()))
		}
		return err
	})
}

// describeFlags lists a command's own flags, and then by section those that it shares with train.
func describeFlags(cmd *cobra.Command) (text string) {
	width, _, _ := term.GetSize(int(os.Stdout.Fd())) // 0 without a terminal, which wraps nothing
	sections, headings := map[string]*pflag.FlagSet{"": {}}, []string{""}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		heading := strings.Join(flag.Annotations[sectionNote], "")
		if sections[heading] == nil {
			sections[heading] = new(pflag.FlagSet)
		}
		if heading != referenceSection { // that one comes last
			headings = append(headings, heading)
		}
		shown := *flag
		if shown.DefValue == "" || shown.DefValue == "0" || shown.DefValue == "false" {
			shown.Value = funcValue{kind: flag.Value.Type(), get: func() string { return "" }} // pflag then prints no default
		}
		sections[heading].AddFlag(&shown)
	})
	for _, heading := range append(headings, referenceSection) {
		if flags := sections[heading]; flags != nil && heading != "" {
			text += "\n" + heading + ":\n" + flags.FlagUsagesWrapped(width)
			delete(sections, heading)
		}
	}
	return sections[""].FlagUsagesWrapped(width) + text
}

// addSuggestions has the shell offer the values of flags that take one of a few.
func addSuggestions(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		words := settings.Words(flag.Name)
		if flag.Name == "dataset" || flag.Name == "dataset_size" {
			words = []string{"tiny", "small", "medium", "large", "full"}
		}
		if len(words) > 0 {
			// It fails only for a flag that is missing, or has suggestions already.
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
		}
	})
}

// onlyFlags is cobra.NoArgs, which would call a stray value an unknown command.
func onlyFlags(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return fmt.Errorf("%q belongs to no flag; put its flag before it, or give a switch its value with =", args[0])
}
