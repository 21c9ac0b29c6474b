package cli

import (
	"errors"
	"math"
	"reflect"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rgat/rgat/internal/train/settings"
	"github.com/rgat/rgat/train"
)

// A flag that several commands have reads as it does in train.
var (
	pathHelp    = trainHelp("Path")
	sizeHelp    = trainHelp("DatasetSize")
	targetHelp  = trainHelp("TargetType")
	classesHelp = trainHelp("NumClasses")
	reverseHelp = trainHelp("AddReverse")
	threadsHelp = trainHelp("Threads")
)

func trainHelp(option string) string {
	field, _ := reflect.TypeFor[train.Options]().FieldByName(option)
	return field.Tag.Get("help")
}

// byteSize is a flag such as 512MB or 2GiB.
type byteSize struct{ bytes *int64 }

func (b byteSize) Type() string   { return "size" }
func (b byteSize) String() string { return humanize.Bytes(uint64(*b.bytes)) }

func (b byteSize) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes == 0 || bytes > math.MaxInt64 {
		return errors.New("give a size above 0, such as 512MB or 2GiB")
	}
	*b.bytes = int64(bytes)
	return nil
}

// unless is a flag that takes 0 or 1, for an option that says the opposite.
type unless struct{ off *bool }

func (u unless) Type() string { return "0|1" }

func (u unless) String() string {
	if *u.off {
		return "0"
	}
	return "1"
}

func (u unless) Set(text string) error {
	var on bool
	err := settings.Field{Value: reflect.ValueOf(&on).Elem()}.Set(text)
	*u.off = !on
	return err
}

// addLimitFlags adds what every streaming command takes.
func addLimitFlags(cmd *cobra.Command, memory *int64, threads *int) {
	*memory = 512_000_000
	cmd.Flags().Var(byteSize{memory}, "memory_limit", "the most memory to use, whatever the size of the graph")
	cmd.Flags().IntVar(threads, "threads", 0, threadsHelp)
}
