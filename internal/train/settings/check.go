package settings

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/dataset"
	"github.com/rgat/rgat/internal/model"
)

// checkEach refuses a value that is wrong whatever the others are, and gives words their usual spelling.
func (s *Settings) checkEach() error {
	_, trainSize := parseSize("train_channel_size", s.TrainChannelSize)
	_, validationSize := parseSize("val_channel_size", s.ValChannelSize)
	errs := []error{
		CheckFields(s), OneOf("model", &s.Model, model.KindNames()...), trainSize, validationSize,
		Within("num_classes", max(s.NumClasses, 0), 0, dataset.MaxClasses),
	}
	if strings.TrimSpace(s.SubmissionOrg) == "" || s.DatasetSize == "" {
		errs = append(errs, errors.New("--submission_org and --dataset_size must not be empty"))
	}
	if frac := s.ValidationFracWithinEpoch; !(frac > 0 && frac <= 1) {
		errs = append(errs, fmt.Errorf("--validation_frac_within_epoch is %v; it must be above 0 and at most 1", frac))
	}
	if slices.ContainsFunc(s.FanOut, func(count int) bool { return count < -1 || count > math.MaxInt32 }) {
		errs = append(errs, fmt.Errorf("--fan_out is %v; each hop takes a count of neighbours, or -1 for all", s.FanOut))
	}
	if s.CPUMode && s.GPUs > 0 {
		errs = append(errs, errors.New("--gpus contradicts --cpu_mode; leave one out"))
	}
	for field := range Fields(s) {
		if field.is(rolePath) {
			errs = append(errs, usage.RefuseURL("--"+field.Name, field.String()))
		}
	}
	if s.Resume && s.OutDir == "" {
		errs = append(errs, errors.New("--resume needs the --out_dir of the run to continue"))
	}
	return errors.Join(errs...)
}

// checkTogether refuses settings that contradict each other.
func (s *Settings) checkTogether(onGPU bool) error {
	switch {
	case len(s.FanOut) != s.NumLayers:
		return fmt.Errorf("--fan_out has %d hops but --num_layers is %d; give one number for each layer", len(s.FanOut), s.NumLayers)
	case model.Kinds[s.Model].Attends && s.HiddenChannels%s.NumHeads != 0:
		return fmt.Errorf("--hidden_channels %d is not a multiple of --num_heads %d", s.HiddenChannels, s.NumHeads)
	case s.LearningRate*s.WeightDecay >= 1:
		return fmt.Errorf("--weight_decay %v times --learning_rate %v is not below 1, so each step would erase the weights",
			s.WeightDecay, s.LearningRate)
	case !onGPU && s.Precision == "tf32":
		return errors.New("--precision tf32 needs a GPU; a CPU computes in fp32 or bf16")
	case onGPU && s.Precision == "int8":
		return errors.New("--precision int8 runs only on a CPU; add --cpu_mode")
	case s.CPUMode && s.FeatureMemory == "gpu":
		return errors.New("--feature_memory gpu contradicts --cpu_mode; leave one out")
	case s.CPUMode && s.GraphMemory == "gpu":
		return errors.New("--graph_memory gpu contradicts --cpu_mode; leave one out")
	case s.Directed && !s.AddReverse:
		return errors.New("--directed contradicts --add_reverse=0, which already takes the edges as stored; leave one out")
	case s.InitWeights != "" && s.CkptPath != "":
		return errors.New("--init_weights contradicts --ckpt_path, which has weights of its own; leave one out")
	}
	return nil
}

// CheckFields holds each field of a struct, given as a pointer, to its tags range and oneof.
func CheckFields(group any) (err error) {
	for field := range Fields(group) {
		if words, isChoice := field.Tag.Lookup("oneof"); isChoice {
			err = errors.Join(err, OneOf(field.Name, field.Value.Addr().Interface().(*string), strings.Split(words, "|")...))
		}
		if value := reflect.Indirect(field.Value); value.IsValid() && field.Tag.Get("range") != "" {
			err = errors.Join(err, checkRange(field.Name, value, field.Tag.Get("range")))
		}
	}
	return err
}

// checkRange takes bounds such as "1..32", or "0.." for anything that 32 bits hold.
func checkRange(flag string, value reflect.Value, bounds string) error {
	low, high, _ := strings.Cut(bounds, "..")
	least, _ := strconv.ParseFloat(low, 64)
	most, err := strconv.ParseFloat(high, 64)
	switch {
	case value.CanFloat() && err != nil:
		return Within(flag, value.Float(), least, math.MaxFloat32)
	case value.CanFloat():
		return Within(flag, value.Float(), least, most)
	case err != nil:
		most = math.MaxInt32
	}
	return Within(flag, int(value.Int()), int(least), int(most))
}

// Within refuses a flag's value outside a range.
func Within[T int | float64](flag string, value, least, most T) error {
	if value >= least && value <= most {
		return nil
	}
	if most >= math.MaxInt32 && value <= most {
		return fmt.Errorf("--%s is %v; it must be at least %v", flag, value, least)
	}
	return fmt.Errorf("--%s is %v; it must be from %v to %v", flag, value, least, most)
}

// OneOf accepts a choice in any case, and gives it the spelling of the list. The empty text and "auto" stand for each other.
func OneOf(flag string, value *string, choices ...string) error {
	isOpen := func(text string) bool { return text == "" || strings.EqualFold(text, "auto") }
	text := strings.TrimSpace(*value)
	for _, choice := range choices {
		if strings.EqualFold(text, choice) || isOpen(text) && isOpen(choice) {
			*value = choice
			return nil
		}
	}
	return fmt.Errorf("--%s is %q; it must be one of %s", flag, *value, strings.TrimPrefix(strings.Join(choices, ", "), ", "))
}

// Words lists the values of a flag that takes one of a few, for a shell to offer.
func Words(flag string) []string {
	if flag == "model" {
		return model.KindNames()
	}
	field, _ := Lookup(Settings{}, flag)
	return strings.FieldsFunc(field.Tag.Get("oneof"), func(r rune) bool { return r == '|' })
}

func parseSize(flag, text string) (int64, error) {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes == 0 || bytes > math.MaxInt64 {
		return 0, fmt.Errorf("--%s is %q; give a size above 0, such as 16GB", flag, text)
	}
	return int64(bytes), nil
}
