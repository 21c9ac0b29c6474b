package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rgat/rgat/internal/train/settings"
)

// decimal is an integer flag that reads 010 as ten, as the reference does. pflag would read it as
// octal and refuse 08, and job scripts do pad their ranks.
type decimal struct{ pflag.Value }

func (d decimal) Set(text string) error {
	number, err := settings.ParseInt(text)
	if err != nil {
		return err
	}
	return d.Value.Set(strconv.FormatInt(number, 10))
}

func makeIntegersDecimal(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if _, parsesItself := f.Value.(funcValue); !parsesItself && strings.HasPrefix(f.Value.Type(), "int") {
			f.Value = decimal{f.Value}
		}
	})
}
